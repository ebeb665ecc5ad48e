"""Runs programs on the same input, again and again, and tells whether two runs differ."""

import hashlib
import shutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from rvhd.costs.report import Report
from rvhd.errors import RvhdError
from rvhd.experiments.comparison.streams import Capture, Replay
from rvhd.files import reading
from rvhd.flow import Code
from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import BASE_SIZE, word_bytes
from rvhd.program import Program
from rvhd.simulator import Host, Machine, Outcome
from rvhd.system import System
from rvhd.tools import temporary_folder

#: A run of fewer instructions is over before the translator has paid for itself.
_WORTH_COMPILING = 100_000_000
_COUNTERS = {csr.number for csr in CSRS.values() if csr.counter}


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

    @property
    def limit(self) -> int:
        """For a run that should be like this one. A wait for a timer may take more rounds."""
        return 2 * self.instructions + 1_000_000


class _TimelessMachine(Machine):
    @property
    def seconds(self) -> float:
        return 0.0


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

    def run(
        self,
        program: Program,
        system: System,
        max_instructions: int | None,
        machine_class: type[Machine] = Machine,
    ) -> Run:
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
            machine = machine_class(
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

    def timeless(self, run: Run, system: System) -> Run:
        """The same run again, in which the counters and the host's clock read as zero."""
        return self.run(_without_counters(run.report), system, run.limit, _TimelessMachine)

    def profile(self, program: Program, system: System, max_instructions: int | None) -> Run:
        """A run that must come to its end, since later ones are held to it."""
        run = self.run(program, system, max_instructions)
        if run.outcome.reason != "exit":
            raise RvhdError(f"{program.name}: must run to its end first\n{run.outcome.message}")
        run.report.require_calls()
        return run


def _without_counters(report: Report) -> Program:
    program, isa = report.program, report.isa
    code, zeros = Code.of(program.segments, isa), {}
    for pc, _ in report.measurement.executed if report.measurement else report.tally:
        if (decoded := code.at(pc)) and decoded.fields.get("csr") in _COUNTERS:
            zeros[pc] = word_bytes(isa["addi"].encode(rd=decoded.fields["rd"], rs1=0, imm12=0))
    segments = []
    for segment in program.segments:
        data = bytearray(segment.data)
        for pc, word in zeros.items():
            if 0 <= (offset := pc - segment.address) < len(data):
                data[offset : offset + BASE_SIZE] = word
        segments.append(segment._replace(data=bytes(data)))
    return replace(program, segments=segments)


def _digest(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
