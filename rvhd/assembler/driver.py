"""From source files to a program: read each, link them, and settle the dialect on the way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rvhd.assembler import image
from rvhd.assembler.course_memory import DataPlan, plan_data
from rvhd.assembler.diagnostics import Problem, Stop
from rvhd.assembler.dialects import Dialect, DialectName
from rvhd.assembler.directives import checked_name
from rvhd.assembler.host_calls import HostCalls, find_host_calls
from rvhd.assembler.layout import aligned
from rvhd.assembler.linker import Linker, resolve_symbols
from rvhd.assembler.preprocessor import preprocess, wants_preprocessing
from rvhd.assembler.reader import Reader
from rvhd.assembler.source import SourceFile, read_source
from rvhd.assembler.unit import Job, Unit
from rvhd.errors import RvhdError
from rvhd.isa import InstructionSet

Defines = Mapping[str, int | str]


def build(
    files: Sequence[SourceFile],
    include_dirs: Iterable[str | Path],
    defines: Defines,
    stated: DialectName | None,
    isa: InstructionSet,
) -> image.AssembledProgram:
    folders = [Path(folder) for folder in include_dirs]
    dialect = Dialect(stated, stated=stated is not None)
    attempt = _Attempt(Job(isa, dialect, folders), files, defines)
    if not stated:
        verdict = dialect.verdict(attempt.calls.tool)
        if (verdict.is_course and dialect.mattered) or (verdict.settled and dialect.left_open):
            attempt = _Attempt(Job(isa, verdict, folders), files, defines)
        elif verdict.is_course:
            dialect.name = verdict.name
            attempt.link()
    return attempt.program()


class _Attempt:
    """The program as read in one dialect."""

    def __init__(self, job: Job, files: Sequence[SourceFile], defines: Defines) -> None:
        self.job = job
        self.name = files[0].name
        self.units: list[Unit] = []
        self.linker: Linker | None = None
        self.plan = DataPlan()
        self.calls = HostCalls("a7")
        with suppress(Stop):
            for file in files:
                self._read(file, defines)
            seen = {Path(file.name).resolve() for file in files} if job.imports else set()
            for path in job.imports:  # grows while it is read
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    self._read(read_source(path), defines)
            self.shared = resolve_symbols(job, self.units)
            self.link()

    def _read(self, file: SourceFile, defines: Defines) -> None:
        unit = Unit(self.job, file)
        reader = Reader(unit)
        self.job.inputs.append(file.name)
        if wants_preprocessing(file):
            self.job.dialect.marks.add("gnu")
            reader.read(preprocess(self.job, file, defines))
        else:
            for name, value in defines.items():
                try:
                    reader.define(checked_name(name), str(value))
                except Problem as problem:
                    raise RvhdError(f"-D {name}: {problem.message}") from None
            reader.read(reader.statements_of(file))
        unit.finish()
        self.units.append(unit)

    def link(self) -> None:
        if not hasattr(self, "shared"):
            return
        job = self.job
        plan = plan_data(job.dialect, self.units)
        if self.linker and plan == self.plan:
            return
        self.plan, self.linker = plan, Linker(job, self.units, plan.address)
        self.sections = image.placed_sections(self.linker, plan.spare)
        self.segments = image.segments_of(self.linker, self.sections)
        if job.dialect.stated:
            self.calls = HostCalls("venus" if job.dialect.name == "venus" else "a7")
        else:
            self.calls = find_host_calls(self.segments, job.isa)

    def program(self) -> image.AssembledProgram:
        job, linker = self.job, self.linker
        with suppress(Stop):
            for line, problem in linker.problems if linker else ():
                job.diagnostics.add(line, problem)
        job.diagnostics.check()
        assert linker
        start = image.entry_symbol(linker, self.shared)
        try:
            entry = image.entry_address(linker, start)
        except Problem as problem:
            assert start and start.line
            job.diagnostics.add(start.line, problem)
        job.diagnostics.check()
        symbols = image.symbols_of(linker)
        if not self.segments and not symbols:
            raise RvhdError(f"{self.name}: holds no instructions and no data")
        code = [output for output in linker.outputs if output.kind == "code"]
        data = [output for output in linker.outputs if output.kind != "code"]
        ends = [aligned(s.address + s.size, 4) for s in self.segments if s.executable]
        return image.AssembledProgram(
            name=self.name,
            segments=self.segments,
            entry=entry,
            symbols=symbols,
            read_lines=lambda: image.lines_of(code),
            calls=self.calls.registers,
            code_ends=ends or [entry],
            inputs=list(dict.fromkeys(job.inputs)),
            sections=self.sections,
            read_data_lines=lambda: image.lines_of(data),
            remarks=list(job.remarks),
        )
