"""The C workloads, and how they are built with GCC and Debian's picolibc."""

import hashlib
import subprocess
from pathlib import Path
from typing import Literal, NamedTuple

SOURCES = Path(__file__).parent / "workloads"
SUPPORT = SOURCES / "support"
BUILD = Path(__file__).parents[1] / "build" / "benchmarks"
GCC = "riscv64-unknown-elf-gcc"
TARGET = ["-march=rv32im", "-mabi=ilp32"]
_COMPILE = [GCC, *TARGET, "-O2", "-Wall", "--specs=picolibc.specs", f"-I{SUPPORT}"]

#: How a build calls out: by Linux's `ecall` for QEMU and Unicorn, or `tohost` for Spike.
Calls = Literal["linux", "tohost"]


class Workload(NamedTuple):
    name: str
    #: How many rounds take qemu-riscv32 about three seconds.
    rounds: int
    #: Never looked at while tuning the simulator.
    held_out: bool = False
    folder: Path = SOURCES
    #: What it is compiled for. Its library is the one for the single letters.
    march: str = "rv32im"

    def scaled(self, share: float) -> str:
        """The argument for this share of the full length."""
        return str(max(1, round(self.rounds * share)))


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("recursion", 2_400),
        Workload("callbacks", 2_900),
        Workload("bytecode", 8_900),
        Workload("soft_float", 9_600),
        Workload("bytes", 9_900),
        Workload("pointers", 5_800),
        Workload("arithmetic", 10_000),
        Workload("flat", 170_000),
        Workload("arrays", 130_000),
        Workload("wide", 3_000_000),
        Workload("tables", 260_000),
        Workload("states", 770_000),
        Workload("formatting", 3_100, held_out=True),
        Workload("game", 5_300, held_out=True),
        Workload("signals", 5_400, held_out=True),
        Workload("images", 32_000, held_out=True),
        Workload("records", 88_000, held_out=True),
    )
}


def executable(workload: Workload, calls: Calls = "linux", stripped: bool = False) -> Path:
    """An ELF file that takes its number of rounds as an argument, and prints a checksum."""
    source = workload.folder / f"{workload.name}.c"
    code = made(f"{workload.name}.o", [*_COMPILE, f"-march={workload.march}", "-c", str(source)])
    command = [*_COMPILE, f"-march={workload.march.partition('_')[0]}"]
    command += ["-nostartfiles", f"-T{SUPPORT / 'layout.ld'}"]
    command += [str(code), str(SUPPORT / "runtime.c"), "-lm", f"-DROUNDS={workload.rounds}"]
    if calls == "tohost":
        command += ["-Wl,--defsym=__base=0x80000000", "-DTOHOST"]
    else:
        command.append("-Wl,--defsym=__base=0x10000")
    if stripped:
        command.append("-s")
    return made(f"{workload.name}.elf", command)


def compiler_output(doubled: bool) -> Path:
    """The flat workload as assembly: some 55,000 lines, or twice as many."""
    defines = ["-DDOUBLED"] if doubled else []
    return made("flat.s", [*_COMPILE, *defines, "-S", str(SOURCES / "flat.c")])


def made(name: str, command: list[str]) -> Path:
    """The output of a command, kept for as long as the command and its inputs stay the same."""
    digest = hashlib.sha256(repr(command).encode())
    for source in [*sorted(SUPPORT.iterdir()), *(Path(w) for w in command if w.endswith(".c"))]:
        digest.update(source.read_bytes())
    path = BUILD / digest.hexdigest()[:12] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        subprocess.run([*command, "-o", draft], check=True)
        draft.replace(path)
    return path
