"""Runs programs repeatedly on the same input, and tells whether two runs differ."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rvhd.costs.report import Report
from rvhd.errors import RvhdError
from rvhd.experiments.comparison.streams import Capture, Replay, host_with
from rvhd.files import reading
from rvhd.flow import Code
from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import BASE_SIZE, word_bytes
from rvhd.program import Program
from rvhd.simulator import Machine, Outcome
from rvhd.system import System
from rvhd.system.tally import Site
from rvhd.tools import temporary_folder

#: It is called with a task's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]
#: A run of fewer instructions is over before the translator has paid for itself.
_WORTH_COMPILING = 100_000_000
_COUNTERS = {csr.number for csr in CSRS.values() if csr.counter}


class Run(NamedTuple):
    outcome: Outcome
    report: Report
    #: Everything that can be observed from outside, under the name that a message gives it.
    behaviour: dict[str, object]
    #: The jumps through registers, as address and target.
    jumps: set[tuple[int, int]]
    #: The instructions of the whole run, even if only one function is measured.
    instructions: int

    @property
    def executed(self) -> Iterable[Site]:
        """What the whole run executed, even if only one function is measured."""
        measurement = self.report.measurement
        return measurement.executed if measurement else self.report.tally

    def difference(self, other: "Run") -> str | None:
        """The name of the first behaviour in which the two differ, if there is one."""
        return next((k for k, v in self.behaviour.items() if v != other.behaviour[k]), None)

    @property
    def limit(self) -> int:
        """The most instructions to allow a like run, in which a wait for a timer may be longer."""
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
        self._stdin = Replay(stdin)
        self._arguments = list(arguments)
        self._folder = folder
        self._measure = measure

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
        with temporary_folder() as scratch:
            folder = None
            if self._folder:
                folder = scratch / "files"
                with reading(self._folder):
                    shutil.copytree(self._folder, folder, symlinks=True)
            host = host_with(self._stdin, stdout, stderr, self._arguments, folder)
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
        return self.run(_without_counters(run), system, run.limit, _TimelessMachine)

    def profile(self, program: Program, system: System, max_instructions: int | None) -> Run:
        """Make the first run. It must finish, since later ones are compared with it."""
        run = self.run(program, system, max_instructions)
        if run.outcome.reason != "exit":
            raise RvhdError(f"{program.name}: must run to its end first\n{run.outcome.message}")
        run.report.require_calls()
        return run


def _without_counters(run: Run) -> Program:
    """The program with `li rd, 0` for each read of a counter that it executed."""
    program, isa = run.report.program, run.report.isa
    code = Code.of(program.segments, isa)
    zeros = {}
    for pc, _ in run.executed:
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
