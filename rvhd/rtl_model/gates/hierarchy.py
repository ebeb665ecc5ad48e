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
    #: What each port is called now.
    ports: dict[str, str]
    children: dict[str, Module]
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
    """Takes Amaranth's output, in which the top module comes first."""
    bodies = dict(_MODULE.findall(rtlil))
    return _anonymous(next(iter(bodies)), bodies)


def _anonymous(name: str, bodies: dict[str, str]) -> Module:
    body = bodies[name]
    declared = set(_DECLARED.findall(body))
    names: dict[str, str] = {}

    def renamed(words: list[str]) -> list[str]:
        return [names.setdefault(w, f"\\w{len(names)}") if w in declared else w for w in words]

    lines, stubs, children, child = [], list[str](), dict[str, Module](), None
    in_cell = False
    for words in map(str.split, body.splitlines()):
        if not words or words[0] in ("wire", "attribute"):
            continue
        kept = 1
        if words[0] == "cell":
            in_cell, kept, child = True, 3, None
            if words[1][1:] in bodies:
                child = children[words[2][1:]] = _anonymous(words[1][1:], bodies)
                words[1:] = f"\\stub{len(stubs)}", f"\\child{len(stubs)}"
                stubs.append(
                    f"attribute \\blackbox 1\nmodule {words[1]}\n{child.declarations}end\n"
                )
        elif words[0] == "end":
            in_cell = False
        elif words[:2] == ["parameter", "\\MEMID"]:
            words[2] = '"\\' + renamed([words[2][2:-1]])[0] + '"'
        elif in_cell:
            kept = 2
            if child:
                words[1] = "\\" + child.ports[words[1][1:]]
        lines.append(" ".join(words[:kept] + renamed(words[kept:])) + "\n")

    ports = {line.split()[-1] for line in _PORT.findall(body)}
    renamed(sorted(ports - names.keys()))
    found = {
        words[-1]: words for words in map(str.split, body.splitlines()) if words[:1] == ["wire"]
    }
    wires, declarations = [], list[str]()
    for old, new in names.items():
        if old in found:
            direction = [f"{w} {len(declarations)}" for w in found[old] if w in ("input", "output")]
            wires.append(" ".join([*found[old][:3], *direction, new]) + "\n")
            if direction:
                declarations.append(wires[-1])
    text = f"{''.join(stubs)}module \\top\n{''.join(wires + lines)}end\n"
    return Module(text, {old[1:]: names[old][1:] for old in ports}, children, "".join(declarations))
