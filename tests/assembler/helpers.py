import subprocess
from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile

from rvhd.assembler import AssemblyError, assemble, assemble_text

TARGET = ["-march=rv32im_zicsr_zifencei", "-mabi=ilp32"]


def read(program, address, size):
    if isinstance(address, str):
        address = program.symbol(address).address
    (segment,) = [s for s in program.segments if s.address <= address < s.address + s.size]
    return segment.data[address - segment.address :][:size].ljust(size, b"\0")


def code(source, **options):
    return assemble_text(source, **options).segments[0].data


def data(source, **options):
    return assemble_text(source, **options).segments[-1].data


def words(*values):
    return b"".join((value % 2**32).to_bytes(4, "little") for value in values)


def error(source, name="t.s", **options):
    with pytest.raises(AssemblyError) as raised:
        assemble_text(source, name, **options)
    return str(raised.value)


def run(program, stdin=b""):
    """What the program prints, and its exit status."""
    from rvhd.simulator import Host, Machine

    if isinstance(program, str):
        program = assemble_text(program)
    stdout = BytesIO()
    host = Host(BytesIO(stdin), stdout, BytesIO())
    outcome = Machine(program, engine="interpreter", host=host).run(10_000_000)
    assert outcome.reason == "exit", outcome.message
    return stdout.getvalue().decode(), outcome.exit_code


class Binutils:
    """GNU as and ld without relaxation, told only where each output section starts."""

    def __init__(self, tool, folder, march=None):
        self.march = march
        self.tool = lambda name: tool(f"riscv64-unknown-elf-{name}")
        self.folder = folder

    def call(self, name, *arguments):
        done = subprocess.run([self.tool(name), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def link(self, paths, starts, *flags):
        objects = [self.folder / f"{index}.o" for index in range(len(paths))]
        for path, output in zip(paths, objects, strict=True):
            march = [f"-march={self.march}_zicsr_zifencei"] if self.march else []
            self.call("as", *TARGET, *march, "-mno-relax", path, "-o", output)
        elf = self.folder / "gnu.elf"
        placed = [f"--section-start={name}={address:#x}" for name, address in starts.items()]
        self.call("ld", "-melf32lriscv", "--no-relax", *placed, *flags, *objects, "-o", elf)
        return ELFFile(BytesIO(elf.read_bytes()))

    def agrees(self, *sources, dialect=None):
        paths = [self.folder / f"{index}.s" for index in range(len(sources))]
        for path, source in zip(paths, sources, strict=True):
            path.write_text(source + "\n")
        program = assemble(*paths, dialect=dialect, march=self.march)
        elf = self.link(paths, {section.name: section.address for section in program.sections})
        theirs = {
            section.name: section.data()
            for section in elf.iter_sections()
            if section["sh_flags"] & 2 and section["sh_size"] and section["sh_type"] != "SHT_NOBITS"
        }
        stored = [section for section in program.sections if section.kind != "zero"]
        assert {s.name: s.size for s in stored} == {name: len(d) for name, d in theirs.items()}
        for name, _, address, size, _ in stored:
            ours = read(program, address, size)
            for at in range(0, size, 4):
                word = slice(at, at + 4)
                assert ours[word] == theirs[name][word], (name, at, program.line_at(address + at))
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        known = {(symbol.name, symbol["st_value"], symbol["st_size"]) for symbol in symbols}
        assert {symbol[:3] for symbol in program.symbols} <= known
        return program
