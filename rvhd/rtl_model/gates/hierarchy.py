"""Splits a design into its modules, as RTLIL from which every name is gone.

Equal hardware then has equal text. So all slices are synthesised once, as is a module that two
cores share, and renaming a signal or moving code leaves the shipped tables valid.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

_MODULE = re.compile(r"^module \\(\S+)\n(.*?)^end$", re.DOTALL | re.MULTILINE)
_PORT = re.compile(r"^ *wire .*\b(?:input|output) \d+ .*", re.MULTILINE)
_DECLARED = re.compile(r"^ *(?:wire|memory) .* (\S+)$", re.MULTILINE)


@dataclass(frozen=True)
class Module:
    #: The module `top`, with an empty one for each child. Child n is the cell `child<n>`.
    text: str
    #: The anonymous name of each port, by its name in the RTL.
    ports: dict[str, str]
    children: dict[str, Module]
    #: The lines that declare its ports, from which its parent makes that empty module.
    declarations: str

    def walk(self, *path: str) -> Iterator[tuple[Module, tuple[str, ...]]]:
        """Every instance from this one down, with the names that lead to it."""
        yield self, path
        for name, child in self.children.items():
            yield from child.walk(*path, name)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256("".join(m.text for m, _ in self.walk()).encode()).hexdigest()[:16]


def split(rtlil: str) -> Module:
    """The top module of Amaranth's output, in which it comes first."""
    bodies = dict(_MODULE.findall(rtlil))
    return _anonymous(next(iter(bodies)), bodies)


class _Renamer:
    """Calls a module's wires and memories w0, w1 and so on, in the order of their first use."""

    def __init__(self, body: str) -> None:
        self._declared = set(_DECLARED.findall(body))
        self.names: dict[str, str] = {}

    def rename(self, word: str) -> str:
        if word not in self._declared:
            return word
        return self.names.setdefault(word, f"\\w{len(self.names)}")


def _anonymous(name: str, bodies: dict[str, str]) -> Module:
    body = bodies[name]
    renamer = _Renamer(body)
    statements, children = _statements(body, bodies, renamer)
    ports = {line.split()[-1] for line in _PORT.findall(body)}
    for port in sorted(ports):  # no statement has named a port that is unused
        renamer.rename(port)
    wires, declarations = _wires(body, renamer.names)
    stubs = "".join(
        f"attribute \\blackbox 1\nmodule \\stub{number}\n{child.declarations}end\n"
        for number, child in enumerate(children.values())
    )
    text = f"{stubs}module \\top\n{wires}{statements}end\n"
    port_names = {port[1:]: renamer.names[port][1:] for port in ports}  # without the backslash
    return Module(text, port_names, children, declarations)


def _statements(
    body: str, bodies: dict[str, str], renamer: _Renamer
) -> tuple[str, dict[str, Module]]:
    """All of a module but its wires, renamed, and the modules that it instantiates."""
    lines = []
    children: dict[str, Module] = {}
    child = None
    in_cell = False
    for words in map(str.split, body.splitlines()):
        if not words or words[0] in ("wire", "attribute"):
            continue
        kept = 1  # this many words at the start are not the names of wires
        if words[0] == "cell":
            in_cell = True
            kept = 3
            child = None
            kind, instance = words[1][1:], words[2][1:]
            if kind in bodies:
                words[1:] = f"\\stub{len(children)}", f"\\child{len(children)}"
                child = children[instance] = _anonymous(kind, bodies)
        elif words[0] == "end":
            in_cell = False
        elif words[:2] == ["parameter", "\\MEMID"]:
            words[2] = '"\\' + renamer.rename(words[2][2:-1]) + '"'
        elif in_cell:
            kept = 2
            if child:
                words[1] = "\\" + child.ports[words[1][1:]]
        lines.append(" ".join([*words[:kept], *map(renamer.rename, words[kept:])]) + "\n")
    return "".join(lines), children


def _wires(body: str, names: dict[str, str]) -> tuple[str, str]:
    """The declarations of all the wires in `names`, and those of the ports alone."""
    lines = map(str.split, body.splitlines())
    declared = {words[-1]: words for words in lines if words[:1] == ["wire"]}
    wires: list[str] = []
    ports: list[str] = []
    for old, new in names.items():
        if words := declared.get(old):
            direction = [f"{word} {len(ports)}" for word in words if word in ("input", "output")]
            wires.append(" ".join([*words[:3], *direction, new]) + "\n")
            if direction:
                ports.append(wires[-1])
    return "".join(wires), "".join(ports)
