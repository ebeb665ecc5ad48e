import subprocess
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from rvhd.assembler import assemble_text
from rvhd.simulator import Host, Machine, load_program

PROGRAMS = Path(__file__).parent / "programs"


class Ran(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    message: str
    machine: Machine


@pytest.fixture(scope="session")
def build(tool, tmp_path_factory):
    """Build an ELF file with GCC from text, or from the name of a file in programs/."""
    gcc, folder, numbers = tool("riscv64-unknown-elf-gcc"), tmp_path_factory.mktemp("elf"), count()

    def build(source, *flags, suffix=".S"):
        elf = folder / f"program{next(numbers)}.elf"
        path = PROGRAMS / source
        if "\n" in source:
            path = elf.with_suffix(suffix)
            path.write_text(source)
        target = ["-march=rv32im", "-misa-spec=2.2", "-mabi=ilp32", "-O1", f"-I{PROGRAMS}"]
        libc = [] if "--specs=picolibc.specs" in flags else ["-nostdlib", "-ffreestanding"]
        subprocess.run([gcc, *target, *libc, path, *flags, "-o", elf], check=True)
        return elf

    return build


@pytest.fixture(scope="session")
def semihosted(build):
    flags = ("--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost")
    return lambda source, *more: build(source, *flags, *more, suffix=".c")


@pytest.fixture(scope="session")
def bare(build):
    """Build for the address where Spike has memory."""
    flags = ("-mcmodel=medany", "-Wl,-Ttext=0x80000000,-N,--no-relax,--no-warn-rwx-segments")
    return lambda source, *more, **options: build(source, *flags, *more, **options)


@pytest.fixture(scope="session")
def run():
    """Run an ELF file, or assembly text."""

    def run(program, stdin=b"", engine="interpreter", **options):
        if isinstance(program, str):
            program = assemble_text(program + "\n", "test.s")
        else:
            program = load_program(program)
        stdout, stderr = BytesIO(), BytesIO()
        host = Host(BytesIO(stdin), stdout, stderr, **options)
        machine = Machine(program, engine=engine, host=host)
        outcome = machine.run(20_000_000)
        return Ran(
            outcome.exit_code, stdout.getvalue(), stderr.getvalue(), outcome.message, machine
        )

    return run


@pytest.fixture(scope="session")
def spike(tool):
    """Run Spike as a core with rvhd's features."""
    binary = tool("spike")
    core = ["--isa=rv32im_zicsr_zifencei_zicntr_zicclsm", "--priv=m", "-m16"]

    def spike(*words):
        return subprocess.run([binary, *core, *words], input=b"", capture_output=True, timeout=20)

    return spike
