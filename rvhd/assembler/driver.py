"""From source files to a program: read each, link them, and settle the dialect on the way."""

import gc
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType

from rvhd.assembler import entry as entries
from rvhd.assembler import image
from rvhd.assembler.architecture import Architecture
from rvhd.assembler.choice import Choice
from rvhd.assembler.diagnostics import Abort, Problem
from rvhd.assembler.directives import checked_name
from rvhd.assembler.expressions import Symbol
from rvhd.assembler.host_calls import find_host_calls
from rvhd.assembler.includes import IncludePath
from rvhd.assembler.layout import aligned
from rvhd.assembler.linker import Linker, resolve_symbols
from rvhd.assembler.merging import merge_constants
from rvhd.assembler.object_file import Context, ObjectFile
from rvhd.assembler.preprocessor import plain_defines, preprocess, wants_preprocessing
from rvhd.assembler.reader import Reader
from rvhd.assembler.recognition import Linked, memory_of, recognise, refuse_jupiter
from rvhd.assembler.source import SourceFile, read_source
from rvhd.assembler.support import SUPPORT_SOURCE, missing_routines
from rvhd.dialects import GNU, DialectName, MemoryMap, dialect_named
from rvhd.errors import RvhdError
from rvhd.flow import Code
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.march import March, known_extensions, parse_march, widened
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.stamps import stamps_for
from rvhd.program import Program

Defines = Mapping[str, int | str]


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Nearly all that is allocated here lives to the end, so looking for garbage is wasted time."""
    if was_enabled := gc.isenabled():  # else another thread may be about to enable it
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_gc_paused()
def build(
    sources: Sequence[str | SourceFile],
    include_dirs: Iterable[str | Path] = (),
    defines: Defines = MappingProxyType({}),
    dialect: DialectName | None = None,
    isa: InstructionSet = STANDARD_ISA,
    confined: bool = False,
    march: str | March | None = None,
    origin: int | None = None,
    entry: str | None = None,
    folder: str | Path | None = None,
) -> Program:
    names = [source if isinstance(source, str) else source.name for source in sources]
    include_path = IncludePath(names, include_dirs, confined, folder)
    files = [include_path.read_main(s) if isinstance(s, str) else s for s in sources]
    architecture = Architecture()
    if march is not None:
        architecture = Architecture(parse_march(march), parse_march(march))

    def read(choice: Choice, memory: MemoryMap, alignment: int) -> tuple[Context, Linked | None]:
        context = Context(isa, architecture, choice, include_path, alignment)
        return context, _read_and_link(context, files, defines, memory)

    def first_choice() -> Choice:
        return Choice(dialect_named(dialect), "as asked", stated=True) if dialect else Choice()

    memory = first_choice().dialect.memory
    if origin:
        memory = GNU.memory._replace(code=origin)
    context, linked = read(first_choice(), memory, BASE_SIZE)
    # An extension that turns up late may change what came before it.
    has_late_zbb = context.emulates_zbb and "zbb" in context.implied
    if has_late_zbb or (context.has_realigned_code and "c" in context.march):
        architecture = architecture.with_option("+zbb") if has_late_zbb else architecture
        context, linked = read(first_choice(), memory, context.alignment)
    if not dialect:
        guess = context.choice
        verdict = context.choice = recognise(guess.marks, linked, bool(origin))
        if not origin:
            memory = memory_of(verdict.dialect, linked)
        if guess.needs_verdict or (guess.mattered and verdict.dialect is not GNU):
            context, linked = read(verdict, memory, context.alignment)
        elif linked and verdict.dialect is not GNU:  # only the addresses differ
            linked = _link(context, linked.linker.objects, linked.shared, memory)
    with suppress(Abort):
        for line, problem in linked.linker.problems if linked else ():
            context.diagnostics.add(line, problem)
    for file in files:
        if context.diagnostics and file.name.endswith((".c", ".cc", ".cpp")):
            raise RvhdError(
                f"{file.name}: is not assembly. `rvhd run` builds C; to assemble it, first run\n"
                f"  riscv64-unknown-elf-gcc -S -march=rv32im -mabi=ilp32 {file.name}"
            )
    context.diagnostics.check()
    assert linked
    program = _program(context, files[0].name, linked, entry)
    for obj in linked.linker.objects:
        obj.release()
    return program


def _read_and_link(
    context: Context, files: Sequence[SourceFile], defines: Defines, memory: MemoryMap
) -> Linked | None:
    with suppress(Abort):
        objects = [_read(context, file, defines) for file in files]
        seen = {Path(file.name).resolve() for file in files} if context.imports else set()
        for path in context.imports:  # grows while it is read
            if path.resolve() not in seen:
                seen.add(path.resolve())
                objects.append(_read(context, read_source(path), defines))
        shared = resolve_symbols(context, objects)
        if missing := missing_routines(objects, shared):
            context.remarks[f"note: linked rvhd's own simple {', '.join(missing)}"] = None
            needs = {f"NEED_{name}": 1 for name in missing}
            objects.append(_read(context, read_source(SUPPORT_SOURCE), needs))
            shared = resolve_symbols(context, objects)
        merge_constants(section for obj in objects for section in obj.sections.values())
        return _link(context, objects, shared, memory)
    return None


def _read(context: Context, file: SourceFile, defines: Defines) -> ObjectFile:
    if hooks := {name: str(value) for name, value in defines.items() if name.startswith("#")}:
        text = re.sub(r"(?<!\S)#\S+", lambda word: hooks.get(word[0], word[0]), file.text)
        file = SourceFile(file.name, text)
        defines = {name: value for name, value in defines.items() if name not in hooks}
    obj = ObjectFile(context, file)
    reader = Reader(obj)
    context.inputs.append(file.name)
    if wants_preprocessing(file):
        context.choice.marks.add("gnu")
        reader.read(preprocess(context, file, defines))
        return obj
    for name, value in {**plain_defines(file), **defines}.items():
        try:
            reader.define(checked_name(name), str(value))
        except Problem as problem:
            raise RvhdError(f"-D {name}: {problem.message}") from None
    reader.read(reader.statements_of(file))
    return obj


def _link(
    context: Context, objects: Sequence[ObjectFile], shared: Mapping[str, Symbol], memory: MemoryMap
) -> Linked:
    linker = Linker(context, objects, memory)
    segments = image.segments_of(linker, image.placed_sections(linker))
    code = Code.of(segments, widened(context.isa, _march(context)))
    return Linked(linker, shared, segments, code, find_host_calls(segments, code))


def _march(context: Context) -> March:
    return known_extensions(context.march | context.implied)


def _program(context: Context, name: str, linked: Linked, entry_label: str | None) -> Program:
    linker = linked.linker
    choice = context.choice
    if entry_label:
        start: Symbol | None = entries.named_entry(linker, linked.shared, entry_label)
    elif choice.stated:
        start = entries.labelled_entry(linker, linked.shared, choice.dialect.entry_labels)
    else:
        start = entries.recognised_entry(linker, linked.shared, linked.code, linked.calls)
    if not choice.stated:
        refuse_jupiter(linked)
    try:
        entry = entries.entry_address(linker, start)
    except Problem as problem:
        assert start and start.line
        context.diagnostics.add(start.line, problem)
    context.diagnostics.check()
    symbols = image.symbols_of(linker)
    if not linked.segments and not symbols:
        raise RvhdError(f"{name}: holds no instructions and no data")
    code = [output for output in linker.outputs if output.kind == "code"]
    data = [output for output in linker.outputs if output.kind != "code"]
    executable = [segment for segment in linked.segments if segment.executable]
    ends = [aligned(s.address + s.size, context.alignment) for s in executable]
    lines_of = _gc_paused()(image.lines_of)
    return Program(
        name=name,
        segments=linked.segments,
        entry=entry,
        symbols=symbols,
        read_lines=lambda: lines_of(code),
        dialect=choice.dialect,
        dialect_reason=choice.reason,
        code_ends=ends or [entry],
        inputs=list(dict.fromkeys([*context.inputs, *context.isa.inputs])),
        stamps=stamps_for((s.data for s in executable), widened(context.isa, _march(context))),
        march=_march(context),
        sections=image.placed_sections(linker),
        data_in_code=image.data_in(code),
        handwritten=image.handwritten_code(linker),
        read_data_lines=lambda: lines_of(data),
        remarks=list(context.remarks),
    )
