"""Builds a program for one system from C files, and any assembly files beside them."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rvhd.compiler.confinement import checked_assembly, headers_of
from rvhd.compiler.toolchains import Picolibc, Toolchain, find_toolchain
from rvhd.elf.reader import read_elf
from rvhd.errors import RvhdError
from rvhd.isa import InstructionSet
from rvhd.isa.exports.c_header import c_header
from rvhd.isa.exports.gnu_macros import gnu_macros
from rvhd.isa.march import March, parse_march
from rvhd.program import Program
from rvhd.text import printable
from rvhd.tools import run_tool, temporary_folder

_START = Path(__file__).with_name("start.c")
_LAYOUT = Path(__file__).with_name("layout.ld")
_SUFFIXES = (".c", ".s", ".S", ".sx")
#: The files that a source may include without having written them, and their formats.
_EXPORTS = {"intrinsics.h": c_header, "intrinsics.inc": gnu_macros}
#: These keep clear of QEMU's devices, so that a stray access to one is noticed.
_CODE_START = 0x20000000
_DATA_START = 0x40000000
_CODE_SIZE = 16 << 20
_DATA_SIZE = 496 << 20


@dataclass(frozen=True)
class Build:
    isa: InstructionSet
    march: March
    #: Where the system's memory starts, if that is fixed.
    origin: int | None
    include_dirs: Sequence[str | Path]
    defines: Mapping[str, int | str]
    confined: bool
    compiler: str | None
    cflags: Sequence[str]

    def program(self, paths: Sequence[str | Path]) -> Program:
        sources = [_as_argument(path) for path in paths]
        for source in sources:
            if not source.endswith(_SUFFIXES):
                raise RvhdError(f"{source}: beside C, a file's name must end in .c, .s or .S")
        chosen = [flag.partition("=")[2] for flag in self.cflags if flag.startswith("-march=")]
        toolchain = find_toolchain(parse_march(chosen[-1]) if chosen else self.march, self.compiler)
        library = toolchain.library()
        compiling = self._compiling(toolchain, library)
        linking = self._linking(toolchain, library)
        name = Path(sources[0]).with_suffix(".elf").name
        files = [*sources, str(_START)] if library else sources
        shown = printable(shlex.join([*compiling, *files, *linking, "-o", _as_argument(name)]))

        with temporary_folder() as folder:
            for file, export in _EXPORTS.items():
                (folder / file).write_text(export(list(self.isa)), "utf-8", newline="\n")
            compiling += ["-idirafter", str(folder), f"-Wa,-I{folder}"]
            warnings = ""
            if self.confined:
                files, warnings = self._checked(files, compiling, toolchain, library, folder)
            done = run_tool([*compiling, *files, *linking, "-o", str(folder / "program.elf")])
            lines = (warnings + done.stderr).splitlines()
            messages = [printable(line.expandtabs()) for line in lines]
            if done.returncode or not (folder / "program.elf").exists():
                raise RvhdError("\n".join([shown, *messages, f"{paths[0]}: the build has failed"]))
            program = read_elf(folder / "program.elf", str(paths[0]))
            headers = headers_of(compiling, sources) or []
        inputs = [*map(str, paths), *filter(os.path.exists, headers)]
        return replace(program, inputs=inputs, remarks=[shown, *messages])

    def _checked(
        self,
        files: list[str],
        command: list[str],
        toolchain: Toolchain,
        library: Picolibc | None,
        folder: Path,
    ) -> tuple[list[str], str]:
        """Turn the files into assembly that reads nothing forbidden, and collect the warnings."""
        allowed = [*(Path(file).parent for file in files), *self.include_dirs, folder]
        allowed += toolchain.header_folders()
        if library:
            allowed.append(library.headers)
        checked = [
            checked_assembly(command, file, allowed, toolchain.is_clang, folder / str(number))
            for number, file in enumerate(files)
        ]
        return [assembly for assembly, _ in checked], "".join(warnings for _, warnings in checked)

    def _compiling(self, toolchain: Toolchain, library: Picolibc | None) -> list[str]:
        command = [*toolchain.command, "-O2", "-g"]
        if library:
            command += ["-isystem", str(library.headers), "-ftls-model=local-exec"]
        if self.confined:  # with `#line`, the lines that a message quotes could be any file's
            quoting = "caret-diagnostics" if toolchain.is_clang else "diagnostics-show-caret"
            command.append(f"-fno-{quoting}")
        command += [f"-I{_as_argument(folder)}" for folder in self.include_dirs]
        command += [f"-D{name}={value}" for name, value in self.defines.items()]
        return command + [flag for flag in self.cflags if not _is_for_linking(flag)]

    def _linking(self, toolchain: Toolchain, library: Picolibc | None) -> list[str]:
        own = list(filter(_is_for_linking, self.cflags))
        if library is None:
            placed = [] if self.origin is None else [f"-Wl,-Ttext-segment={self.origin:#x}"]
            return [*placed, *own, "-lm"]
        code, data = _CODE_START, _DATA_START
        if self.origin is not None:
            code, data = self.origin, self.origin + _CODE_SIZE
        places = {"code": code, "data": data, "heap_end": data + _DATA_SIZE}
        symbols = ",".join(f"--defsym=__{name}={value:#x}" for name, value in places.items())
        command = ["-nostdlib", f"-Wl,--gc-sections,{symbols}"]
        if toolchain.is_clang:
            command.append("-fuse-ld=lld")
        if toolchain.is_clang and self.confined:  # a section can name a file for lld to read
            command += ["-Wl,--no-dependent-libraries", "-Wno-unused-command-line-argument"]
        if not any(flag.startswith(("-T", "-Wl,-T", "-Wl,--script")) for flag in self.cflags):
            command.append(f"-T{_LAYOUT}")
        command += [f"-L{folder}" for folder in library.libraries]
        return [*command, *own, "-Wl,--start-group,-lc,-lsemihost,-lgcc,--end-group"]


def _is_for_linking(flag: str) -> bool:
    """Whether a flag must come after the sources."""
    return flag.startswith(("-l", "-Wl,")) or flag.endswith((".a", ".o"))


def _as_argument(path: str | Path) -> str:
    """Spell a path so that the compiler takes it for neither an option nor a file of options."""
    return f"./{path}" if str(path).startswith(("-", "@")) else str(path)
