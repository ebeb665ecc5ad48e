"""Turn the files that a user names into a `Program`: one ELF executable, or assembly source."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from rvhd.assembler import Options, assemble
from rvhd.elf.reader import ELF_MAGIC, read_elf
from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.isa import STANDARD_ISA
from rvhd.isa.stamps import check_stamps
from rvhd.program import Program
from rvhd.system import System


def load_program(
    *paths: str | Path, system: System | None = None, **options: Unpack[Options]
) -> Program:
    """Content decides what a file is, never its name. The options are those of `assemble`.

    Source is built for `system`, which gives `isa`, `march` and `origin` unless they are given.
    """
    if system:
        options.setdefault("isa", system.isa)
        options.setdefault("march", system.march)
        options.setdefault("origin", system.ram_start)
    isa, include_dirs = options.get("isa", STANDARD_ISA), options.get("include_dirs", ())
    for path in paths:
        if _is_elf(Path(path)):
            if len(paths) > 1:
                raise RvhdError(f"{path}: is an ELF file, which cannot be linked with other files")
            program = read_elf(Path(path))
            check_stamps(program.name, program.stamps, isa)
            folders = [Path(path).parent, *include_dirs]
            if not options.get("confined"):
                folders.append(Path.cwd())
            return replace(program, inputs=[*program.inputs, *isa.inputs], source_dirs=folders)
    return assemble(*paths, **options)


def _is_elf(path: Path) -> bool:
    with reading(path):
        if not path.is_file():  # looking into a pipe would consume it
            return False
        with path.open("rb") as stream:
            return stream.read(len(ELF_MAGIC)) == ELF_MAGIC
