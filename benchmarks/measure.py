"""Find the tools, time whole processes, and state each result against its target."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.programs import Workload

Command = Sequence[str | Path]


class Absent(Exception):
    """Something that a row needs is not installed, so the row is skipped."""


class Failure(Exception):
    """A tool failed or gave a wrong answer, so its time means nothing."""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


class Result(NamedTuple):
    """`ratio` is how many times better rvhd is than `against`, and `goal` what it should reach."""

    name: str
    unit: str
    ours: float
    against: str
    theirs: float
    goal: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours if self.ours else float("inf")


@dataclass
class Bench:
    workloads: Sequence[Workload]
    scale: float
    repeat: int
    cpu_time: bool
    stripped: bool
    data: Path | None
    #: Virtual environments to look in, after this one.
    environments: Sequence[Path]
    scratch: Path

    def tool(self, name: str) -> str:
        folders = [*(str(python.parent) for python in self._pythons()), os.environ["PATH"]]
        if found := shutil.which(name, path=os.pathsep.join(folders)):
            return found
        raise Absent(name)

    def python_with(self, module: str) -> Path:
        probe = f"import importlib.util as u; exit(not u.find_spec({module!r}))"
        for python in self._pythons():
            if subprocess.run([python, "-c", probe], cwd=self.scratch).returncode == 0:
                return python
        raise Absent(module)

    def spike(self) -> Command:
        """The binary inside the wheel if there is one: its launcher would add Python's start-up."""
        launcher = Path(self.tool("spike"))
        inside = launcher.parents[1].glob("lib/*/site-packages/riscv/data/bin/spike")
        return [next(inside, launcher), "--isa=rv32im"]

    def once(self, command: Command, cache: Path | None = None) -> Run:
        environment = os.environ | {
            "RVHD_CACHE_DIR": str(cache or self.scratch / "cache"),
            # onlinehd builds an extension with the ninja that is installed beside its Python.
            "PATH": f"{Path(command[0]).parent}{os.pathsep}{os.environ['PATH']}",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                words, said = " ".join(map(str, command)), errors.read()[-800:].decode("latin-1")
                raise Failure(f"{words} exited with {process.returncode}\n{said}")
            if self.cpu_time:
                seconds = usage.ru_utime + usage.ru_stime
            return Run(seconds, usage.ru_maxrss * 1024 / 1e6, output.read())

    def best(self, command: Command, cache: Callable[[], Path | None] = lambda: None) -> Run:
        return min(self.once(command, cache()) for _ in range(self.repeat))

    def warm(self, command: Command) -> Run:
        """After one run that fills the code cache."""
        self.once(command)
        return self.best(command)

    def empty_cache(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _pythons(self) -> list[Path]:
        others = (folder.absolute() / "bin" / "python" for folder in self.environments)
        return [Path(sys.executable), *others]


def require_same(what: str, ours: Run, theirs: Run) -> None:
    if ours.output != theirs.output or not ours.output:
        raise Failure(f"{what}: rvhd printed {ours.output!r}, and its peer {theirs.output!r}")
