"""Turns the files that a user names into a `Program`: one ELF executable, assembly source, or C."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from rvhd.dialects import dialect_named
from rvhd.elf.format import ELF_MAGIC
from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.isa import STANDARD_ISA
from rvhd.isa.march import DEFAULT_MARCH, parse_march
from rvhd.isa.stamps import check_stamps
from rvhd.program import Program
from rvhd.system import System

if TYPE_CHECKING:
    from rvhd.assembler import Options


def load_program(
    *paths: str | Path,
    system: System | None = None,
    compiler: str | None = None,
    cflags: str | Sequence[str] = (),
    **options: "Unpack[Options]",
) -> Program:
    """An ELF file is known by its content, and C by `.c`. The options are those of `assemble`.

    Source is built for `system`, which gives `isa`, `march` and `origin` unless they are given.
    With any C file, all go to `compiler`, with `cflags`. The program's `remarks` show the command.
    """
    if system:
        options.setdefault("isa", system.isa)
        options.setdefault("march", system.march)
        options.setdefault("origin", system.ram_start)
    isa, include_dirs = options.get("isa", STANDARD_ISA), [*options.get("include_dirs", ())]
    options["include_dirs"] = include_dirs
    if elf_files := [path for path in paths if _is_elf(Path(path))]:
        if len(paths) > 1:
            raise RvhdError(
                f"{elf_files[0]}: is an ELF file, which cannot be linked with other files"
            )
        from rvhd.elf.reader import read_elf

        program = read_elf(Path(paths[0]))
    elif any(str(path).endswith(".c") for path in paths):
        import shlex

        from rvhd.compiler.driver import Build

        march = options.get("march")
        if march is None:
            march = system.core.march if system else None
        build = Build(
            isa,
            DEFAULT_MARCH if march is None else parse_march(march),
            options.get("origin"),
            include_dirs,
            options.get("defines", {}),
            options.get("confined", False),
            compiler,
            shlex.split(cflags) if isinstance(cflags, str) else cflags,
        )
        program = build.program(paths)
    else:
        from rvhd.assembler import assemble

        return assemble(*paths, **options)
    if label := options.get("entry"):
        program = replace(program, entry=program.symbol(label).address)
    if name := options.get("dialect"):
        program = replace(program, dialect=dialect_named(name), dialect_reason="as asked")
    check_stamps(program.name, program.stamps, isa)
    folders = [*(Path(path).parent for path in paths), *include_dirs]
    if not options.get("confined"):
        folders.append(Path.cwd())
    return replace(program, inputs=[*program.inputs, *isa.inputs], source_dirs=folders)


def _is_elf(path: Path) -> bool:
    with reading(path):
        if not path.is_file():  # looking into a pipe would consume it
            return False
        with path.open("rb") as stream:
            return stream.read(len(ELF_MAGIC)) == ELF_MAGIC
