"""Runs programs on the same input, again and again, and tells whether two runs differ."""

import hashlib
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from rvhd.costs.report import Report
from rvhd.errors import RvhdError
from rvhd.experiments.comparison.streams import Capture, Replay
from rvhd.files import reading
from rvhd.program import Program
from rvhd.simulator import Host, Machine, Outcome
from rvhd.system import System
from rvhd.tools import temporary_folder

#: A run of fewer instructions is over before the translator has paid for itself.
_WORTH_COMPILING = 100_000_000


class Run(NamedTuple):
    outcome: Outcome
    report: Report
    #: All that shows from outside, by what a message would call it.
    behaviour: dict[str, object]
    #: The jumps through registers, as address and target.
    jumps: set[tuple[int, int]]
    #: Of the whole run, whatever is measured.
    instructions: int

    def difference(self, other: "Run") -> str | None:
        return next((k for k, v in self.behaviour.items() if v != other.behaviour[k]), None)


class Runner:
    """Each run gets a copy of `folder`, so that none sees what an earlier one has written."""

    def __init__(
        self,
        stdin: BinaryIO | None,
        arguments: Iterable[str],
        folder: str | Path | None,
        measure: str | None,
    ) -> None:
        self._stdin = Replay(stdin or getattr(sys.stdin, "buffer", None))
        self._arguments, self._folder, self._measure = list(arguments), folder, measure

    def run(self, program: Program, system: System, max_instructions: int | None) -> Run:
        is_short = max_instructions is not None and max_instructions < _WORTH_COMPILING
        self._stdin.rewind()
        stdout, stderr = Capture(), Capture()
        streams = (cast(BinaryIO, stream) for stream in (self._stdin, stdout, stderr))
        with temporary_folder() as scratch:
            folder = self._folder and scratch / "files"
            if self._folder and folder:
                with reading(self._folder):
                    shutil.copytree(self._folder, folder, symlinks=True)
            host = Host(next(streams), next(streams), next(streams), self._arguments, folder)
            machine = Machine(
                program,
                system=system,
                host=host,
                measure=self._measure,
                engine="interpreter" if is_short else "auto",
            )
            outcome = machine.run(max_instructions)
            files = {p.relative_to(scratch): _digest(p) for p in scratch.rglob("*")}
        if outcome.reason == "interrupt":
            raise KeyboardInterrupt
        behaviour: dict[str, object] = {
            "way of ending": outcome.reason,
            "exit status": outcome.exit_code,
            "output": stdout.hash.digest(),
            "error output": stderr.hash.digest(),
            "files": files,
        }
        jumps = machine.indirect_jumps()
        return Run(outcome, machine.report(), behaviour, jumps, machine.instructions)

    def profile(self, program: Program, system: System, max_instructions: int | None) -> Run:
        """A run that must come to its end, since later ones are held to it."""
        run = self.run(program, system, max_instructions)
        if run.outcome.reason != "exit":
            raise RvhdError(f"{program.name}: must run to its end first\n{run.outcome.message}")
        run.report.require_calls()
        return run


def _digest(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
