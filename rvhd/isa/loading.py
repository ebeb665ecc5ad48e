"""Loads users' extensions: Python files, and those that installed packages offer by name.

A file is run as a module, and every `Extension` among its globals is taken. Whatever it raises is
reported at the innermost line that is the user's own. Installed extensions are looked up only when
one is asked for, so results never depend on what happens to be installed.
"""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.isa.declaration import Extension, InstructionSet
from rvhd.isa.errors import DeclarationError, Place
from rvhd.isa.importing import Importer
from rvhd.isa.standard import STANDARD_ISA

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "rvhd.extensions"
_IN_A_FOLDER = "extension.py"
_PACKAGE = str(Path(__file__).parents[1]) + os.sep


def load_isa(*sources: str | Path | Extension) -> InstructionSet:
    """The standard instructions and those of the given extensions.

    Each is a Python file, a folder that has `extension.py`, the name of an installed extension, or
    an `Extension`. A file is run, so load only what you trust.
    """
    if not sources:
        return STANDARD_ISA
    found: dict[object, list[Extension]] = {}
    with Importer() as importer:
        for source in sources:
            if isinstance(source, Extension):
                found[source] = [source]
                continue
            path = Path(source, _IN_A_FOLDER) if os.path.isdir(source) else Path(source)
            if not os.path.exists(path) and _is_a_name(source):
                found[source] = _installed(str(source))
            elif (key := os.path.realpath(path)) not in found:
                found[key] = _run_file(path, importer)
    extensions = dict.fromkeys(
        e for group in (STANDARD_ISA.extensions, *found.values()) for e in group
    )
    isa = InstructionSet(extensions, importer.files)
    isa.sources = sources
    _check_states(isa)
    return isa


def _check_states(isa: InstructionSet) -> None:
    for instruction in isa:
        if not instruction.is_user_defined:
            continue
        for state in instruction.effects.states():
            if state not in isa.states:
                raise DeclarationError(
                    f"{instruction.mnemonic} uses the state '{state.name}', which no loaded "
                    "extension declares",
                    instruction.place,
                )


def installed_extensions() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def _is_a_name(source: str | Path) -> bool:
    return (
        isinstance(source, str)
        and os.path.basename(source) == source
        and not source.endswith(".py")
    )


def _installed(name: str) -> list[Extension]:
    offered = installed_extensions()
    if name not in offered:
        hint = f"; installed: {', '.join(sorted(offered))}" if offered else ""
        if os.path.exists(f"{name}.py"):
            hint = f"; did you mean {name}.py?"
        raise RvhdError(f"{name}: is neither an extension's file nor an installed extension{hint}")
    with _users_code(f"the installed extension {name}"):
        loaded = offered[name].load()
    return _extensions_in(vars(loaded) if isinstance(loaded, ModuleType) else {"": loaded}, name)


def _run_file(path: Path, importer: Importer) -> list[Extension]:
    with reading(path):
        source = path.read_bytes()
    if path.suffix.lower() in (".s", ".asm", ".elf", ".c"):
        raise RvhdError(f"{path}: is a program, and an extension is a Python file")
    module = ModuleType(f"rvhd_extension_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    linecache.cache.pop(str(path), None)
    importer.files.append(str(path))
    with _users_code(str(path)), importer.beside(path.resolve().parent):
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return _extensions_in(vars(module), str(path))


def _extensions_in(names: dict[str, object], origin: str) -> list[Extension]:
    found = [e for e in names.values() if isinstance(e, Extension) and e.is_user_defined]
    if not found:
        raise DeclarationError(
            f"{origin}: declares no extension; start with\n"
            "    from rvhd.isa import Extension\n"
            '    mine = Extension("Xmine")'
        )
    return found


@contextmanager
def _users_code(origin: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # stdout is the guest's, or an exported file
            yield
    except (Exception, SystemExit) as error:
        place = _place_of(error)
        if isinstance(error, DeclarationError):
            message = error.message
            place = error.place or place
        elif isinstance(error, SyntaxError):
            message = f"{type(error).__name__}: {error.msg}"
            if error.filename and error.lineno:
                place = Place(error.filename, error.lineno)
        else:
            message = f"{type(error).__name__}: {error}"
        message += _hint(error)
        raise DeclarationError(message if place else f"{origin}: {message}", place) from error


def _hint(error: BaseException) -> str:
    """What Python's own message leaves a newcomer to guess."""
    missing = re.match(r"(?:cannot import )?name '(\w+)' (?:from 'rvhd'|is not)", str(error))
    if missing and missing[1] in sys.modules["rvhd.isa"].__all__:
        return f"; add: from rvhd.isa import {missing[1]}"
    if isinstance(error, UnboundLocalError) or re.search(r"'State'|not State\(", str(error)):
        return "; a private register is read and set through x, as in x[total] = x[total] + 1"
    return ""


def _place_of(error: BaseException) -> Place | None:
    """The innermost line outside rvhd. One in an installed package is the last resort."""
    import sysconfig
    from traceback import extract_tb

    library, packages = (sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib"))
    # Where importlib's backport is installed, it is what loads an entry point.
    machinery = _PACKAGE, "<", f"{packages}importlib_metadata{os.sep}"
    frames = [f for f in extract_tb(error.__traceback__) if not f.filename.startswith(machinery)]
    own = [frame for frame in frames if not frame.filename.startswith((library, packages))]
    own = own or [frame for frame in frames if frame.filename.startswith(packages)]
    if not own:
        return None
    frame = own[-1]
    start, end = frame.colno, frame.end_colno
    if start is None or end is None or frame.end_lineno != frame.lineno:
        return Place(frame.filename, frame.lineno or 1)
    return Place(frame.filename, frame.lineno or 1, (start, end))
