"""Runs one cell of a table in a worker, and gives the key under which its result is stored.

The key is a hash of the program as it was built and of the system as it was loaded, not of their
files' names. So no change to a source, a header, a compiler or an extension can go unnoticed.
"""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from rvhd.cache import package_digest
from rvhd.costs.sampling import EnergyLevel
from rvhd.costs.summary import Caveat, caveats
from rvhd.errors import RvhdError
from rvhd.experiments.comparison.comparing import Run, finished_run
from rvhd.experiments.comparison.streams import Capture, host_with
from rvhd.experiments.portable import extension_sources, fingerprint, load_once
from rvhd.experiments.workers import one_at_a_time
from rvhd.files import reading
from rvhd.isa.march import march_of, with_march
from rvhd.isa.stamps import describe_isa
from rvhd.program import Program
from rvhd.simulator import Machine
from rvhd.system import System
from rvhd.tools import temporary_folder

#: The result of a run that was stopped because it wanted standard input.
WANTS_INPUT = "wants input"
MAX_INPUT_BYTES = 256 << 20
#: The fields of a `Program` that no figure depends on.
_UNHASHED_FIELDS = ("read_lines", "read_data_lines", "inputs", "source_dirs", "remarks", "elf")
#: This much of the output is stored, to show where two outputs differ.
_STORED_BYTES = 4096


class Inputs(NamedTuple):
    """The input that every run of a table gets."""

    #: None until a program has asked for it, since reading it could wait for ever.
    stdin: bytes | None
    #: The contents of the guest's folder by path, with None for a folder within it.
    files: Mapping[str, bytes | None] | None


@dataclass(frozen=True)
class RunOptions:
    measure: str | None
    arguments: tuple[str, ...]
    max_instructions: int | None
    energy: EnergyLevel


class CellJob:
    """A job that can be pickled. The worker reads only the extensions' files again."""

    def __init__(
        self, program: Program, system: System, built_in: list[str], options: RunOptions
    ) -> None:
        """The extensions named in `built_in` are paid for even if the program does not use them."""
        self._program = _portable(program)
        self._fields = {f.name: getattr(system, f.name) for f in fields(system) if f.name != "isa"}
        if isinstance(system.cost_table, Path):
            self._fields["cost_table"] = system.cost_table.absolute()
        self._sources = extension_sources(system.isa)
        self._march = march_of(system.isa)
        self._system_digest = _system_digest(system)
        self._built_in = built_in
        self._options = options

    @cached_property
    def digest(self) -> str:
        program = self._program
        image = [
            getattr(program, f.name) for f in fields(program) if f.name not in _UNHASHED_FIELDS
        ]
        return fingerprint(image, self._system_digest, self._built_in, self._options)

    def __call__(self, inputs: Inputs) -> dict[str, Any] | str | RvhdError:
        try:
            with one_at_a_time:
                return self._run(inputs)
        except _InputWanted:
            return WANTS_INPUT
        except RvhdError as error:
            return RvhdError(str(error))

    def _run(self, inputs: Inputs) -> dict[str, Any]:
        isa = with_march(load_once(self._sources, self._system_digest), self._march)
        system = System(isa=isa, **self._fields)
        options = self._options
        if _system_digest(system) != self._system_digest:
            raise RvhdError("a worker's rvhd, extensions or cost tables differ from this table's")
        stdin = _AbsentInput() if inputs.stdin is None else io.BytesIO(inputs.stdin)
        output = Capture()
        with _copy_of(inputs.files) as folder:
            host = host_with(stdin, output, Capture(), options.arguments, folder)
            machine = Machine(
                self._program,
                system=system,
                host=host,
                energy=options.energy,
                measure=options.measure,
            )
            run = finished_run(machine, output, options.max_instructions, self._built_in)
            files = fingerprint(read_folder(folder) if folder else None)
        if run.outcome.reason != "exit":
            raise RvhdError(run.outcome.message)
        if not run.report.cycles:
            raise RvhdError("it runs no instruction")
        return {
            "figures": run.totals,
            "description": run.report.description,
            "caveats": _caveats(run),
            "exit_code": run.outcome.exit_code,
            "output_start": run.output[:_STORED_BYTES].decode(errors="replace"),
            "output_sha256": run.output_hash,
            "files_digest": files,
        }


def read_folder(folder: Path, without: Path | None = None) -> dict[str, bytes | None]:
    """Read everything in it that a guest could reach, which excludes links that lead outside."""
    root = folder.resolve()
    size = 0
    contents: dict[str, bytes | None] = {}
    for path in sorted(root.rglob("*")):
        is_left_out = without is not None and path.is_relative_to(without.resolve())
        with reading(path):
            if is_left_out or not path.exists() or not path.resolve().is_relative_to(root):
                continue
            if path.is_dir():
                contents[str(path.relative_to(root))] = None
            elif path.is_file():
                size += path.stat().st_size
                if size > MAX_INPUT_BYTES:
                    raise RvhdError(
                        f"{folder}: each run gets a copy of this folder, so it may hold at most "
                        f"{MAX_INPUT_BYTES >> 20} MiB"
                    )
                contents[str(path.relative_to(root))] = path.read_bytes()
    return contents


@contextmanager
def _copy_of(files: Mapping[str, bytes | None] | None) -> Iterator[Path | None]:
    if files is None:
        yield None
        return
    with temporary_folder() as folder:
        for name, content in files.items():
            if content is None:
                (folder / name).mkdir()
            else:
                (folder / name).write_bytes(content)
        yield folder


def _portable(program: Program) -> Program:
    """A copy that can be pickled, without the assembler's state behind its line readers."""
    if program.elf:
        return replace(program)
    return replace(program, read_lines=partial(tuple, program.lines), read_data_lines=tuple)


def _system_digest(system: System) -> str:
    described = {f.name: getattr(system, f.name) for f in fields(system)}
    own = [(i.extension, i.stated) for i in system.isa if i.is_user_defined]
    described["isa"] = describe_isa(system.isa), own
    described["file"] = system.file and system.file.stem
    if isinstance(system.cost_table, Path):
        with reading(system.cost_table):
            tables = system.cost_table.glob("*.toml")
            described["cost_table"] = {
                path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in tables
            }
    return fingerprint(package_digest(), described)


def _caveats(run: Run) -> list[Caveat]:
    """The report's caveats, and those about instructions that take up area but never ran."""
    report = run.report
    unmeasured = [i for i in report.isa if i.is_user_defined and not report.pricing.is_measured(i)]
    stated = [i.mnemonic for i in unmeasured if set(i.stated) != {None}]
    found = caveats(report.description | {"stated": stated})
    if unknown := run.without_area:
        found.append(Caveat("area and clock leave out", unknown))
    return found


class _InputWanted(Exception):
    pass


class _AbsentInput(io.RawIOBase):
    def read(self, size: int = -1) -> bytes:
        raise _InputWanted
