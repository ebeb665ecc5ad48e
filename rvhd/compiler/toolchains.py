"""Finds a compiler for an instruction set, and the build of the C library that goes with it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa.march import March, extension_names, known_extensions, march_name, wholes
from rvhd.tools import run_tool

_GCC_NAMES = (
    "riscv64-unknown-elf-gcc",
    "riscv32-unknown-elf-gcc",
    "riscv-none-elf-gcc",
    "riscv64-elf-gcc",
    "riscv32-elf-gcc",
)
#: Debian and Ubuntu install the libraries in these folders.
_PICOLIBC = Path("/usr/lib/picolibc/riscv64-unknown-elf")
_LIBGCC = Path("/usr/lib/gcc/riscv64-unknown-elf")
#: GCC has had these since version 12. For any other, each compiler is tried.
_LONG_SUPPORTED = {"m", "a", "c", "zba", "zbb", "zbs"}
_PACKAGES = "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf"


class Toolchain(NamedTuple):
    #: The compiler, with the options that choose the target.
    command: list[str]
    is_clang: bool
    march: March

    def library(self) -> "Picolibc | None":
        """The picolibc to link, or None for a GCC with its own C library, such as newlib."""
        if not self.is_clang and os.path.isabs(self._ask("-print-file-name=libnosys.a")):
            return None
        root = self._picolibc_root()
        builds = [folder.parent.name for folder in root.glob("lib/rv32i*/ilp32")]
        suitable = {name: known_extensions(extension_names(name)) for name in builds}
        suitable = {name: march for name, march in suitable.items() if march <= self.march}
        if not suitable:
            raise RvhdError(
                f"{self.command[0]} has no C library; on Debian or Ubuntu, run\n"
                f"  sudo apt install {_PACKAGES}"
            )
        # A library without M would multiply in software, which costs more than long instructions.
        best = max(suitable, key=lambda name: ("m" in suitable[name], len(suitable[name])))
        folders = [root / "lib" / best / "ilp32"]
        if self.is_clang:
            folders += sorted(_LIBGCC.glob(f"*/{best}/ilp32"))[-1:]
        else:
            folders.append(Path(self._ask(f"-march={best}", "-print-libgcc-file-name")).parent)
        return Picolibc(root / "include", folders)

    def _picolibc_root(self) -> Path:
        """Installing picolibc gives GCC a specs file, which names the folder of its headers."""
        specs = Path("" if self.is_clang else self._ask("-print-file-name=picolibc.specs"))
        text = specs.read_text("utf-8", "replace") if specs.is_absolute() else ""
        found = re.search(r"[ :](/[^\s%;:]+)/include[\s}]", text)
        return Path(found[1]) if found else _PICOLIBC

    def header_folders(self) -> list[str]:
        """The folders that the compiler searches for headers by itself."""
        listing = run_tool([*self.command, "-E", "-Wp,-v", "-x", "c", os.devnull]).stderr
        return re.findall(r"(?m)^ (/.*|\w:[\\/].*)$", listing)

    def works(self) -> bool:
        done = run_tool([*self.command, "-c", "-x", "c", os.devnull, "-o", os.devnull])
        return done.returncode == 0

    def _ask(self, *options: str) -> str:
        return run_tool([*self.command, *options]).stdout.strip()


class Picolibc(NamedTuple):
    """Picolibc's folders. They are given explicitly, since GCC would often pick 64-bit ones."""

    headers: Path
    libraries: list[Path]


def find_toolchain(march: March, compiler: str | None) -> Toolchain:
    if compiler and not shutil.which(compiler):
        raise RvhdError(f"cannot find the compiler {compiler!a}")
    names = [compiler] if compiler else list(_installed())
    if not names:
        raise RvhdError(
            "building C needs a RISC-V GCC or clang; on Debian or Ubuntu, run\n"
            f"  sudo apt install {_PACKAGES}"
        )
    for name in names:
        is_clang = "clang" in Path(name).name
        target = ["--target=riscv32-unknown-elf"] if is_clang else []
        options = [f"-march={march_name(march)}_zicsr_zifencei", "-mabi=ilp32"]
        toolchain = Toolchain([name, *target, *options], is_clang, march)
        is_sure = not compiler and not is_clang and _LONG_SUPPORTED.issuperset(wholes(march))
        if is_sure or toolchain.works():
            return toolchain
    raise RvhdError(
        f"{' and '.join(names)} cannot build for {march_name(march)}; install a later RISC-V GCC "
        "or clang. On Debian or Ubuntu, run\n"
        f"  sudo apt install clang-19 lld-19 {_PACKAGES}"
    )


def _installed() -> Iterator[str]:
    """The compilers on the path: each GCC first, and then clang from the newest down."""
    yield from filter(shutil.which, _GCC_NAMES)
    found = (
        path.name for folder in os.get_exec_path() for path in Path(folder).glob("clang-[1-9]*")
    )
    numbered = {name for name in found if name[len("clang-") :].isdecimal()}
    yield from sorted(numbered, key=lambda name: (len(name), name), reverse=True)
    yield from filter(shutil.which, ["clang"])
