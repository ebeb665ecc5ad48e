"""`rvhd asm` and `rvhd disasm`, and what other tools make of their files."""

import subprocess
from pathlib import Path

import pytest
from assembler.helpers import run
from click.testing import CliRunner

from rvhd.assembler import assemble_text, elf_bytes
from rvhd.cli import main
from rvhd.elf.note import note_bytes, read_note
from rvhd.errors import RvhdError
from rvhd.simulator import load_program

HELLO = """\
    .section .rodata
text: .ascii "hello\\n"
    .bss
count: .skip 8192
    .text
    .globl _start
    .type say, @function
say:
    li a0, 1
    la a1, text
    li a2, 6
    li a7, 64
    ecall
    ret
    .size say, . - say
_start:
    call say
    lw a0, count + 8188
    addi a0, a0, STATUS
    li a7, 93
    ecall
"""


@pytest.fixture
def rvhd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hello.s").write_text(HELLO)

    def rvhd(command, status=0):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return rvhd


def test_qemu_runs_the_elf_file(rvhd, tool):
    rvhd("asm hello.s -D STATUS=7")
    done = subprocess.run([tool("qemu-riscv32"), "hello.elf"], capture_output=True)
    assert (done.stdout, done.returncode) == (b"hello\n", 7)


def test_binutils_reads_symbols_and_lines(rvhd, binutils):
    rvhd("asm hello.s -DSTATUS")
    assert binutils.call("readelf", "-a", "-w", "hello.elf").stderr == ""
    symbols = binutils.call("nm", "-S", "hello.elf").stdout
    assert "00010000 0000001c t say" in symbols
    assert "0001001c T _start" in symbols
    assert "00011006 b count" in symbols
    places = binutils.call("addr2line", "-se", "hello.elf", "0x10008", "0x10024").stdout
    assert places.split() == ["hello.s:10", "hello.s:18"]
    binutils.call("objcopy", "-Obinary", "-j.text", "hello.elf", "theirs.bin")
    rvhd("asm hello.s -DSTATUS --format bin")
    assert Path("hello.bin").read_bytes() == Path("theirs.bin").read_bytes()
    assert binutils.call("strip", "hello.elf").stderr == ""
    assert run(load_program("hello.elf")) == ("hello\n", 1)


def test_gdb_finds_lines_and_symbols(rvhd, tool):
    rvhd("asm hello.s -DSTATUS")
    commands = ["-ex", "break hello.s:12", "-ex", "list 19,19", "-ex", "x/s &text"]
    gdb = [tool("gdb-multiarch"), "-nx", "-batch", *commands, "hello.elf"]
    done = subprocess.run(gdb, capture_output=True, text=True)
    assert "Breakpoint 1 at 0x10010: file hello.s, line 12." in done.stdout
    assert "addi a0, a0, STATUS" in done.stdout
    assert '"hello\\n"' in done.stdout


def test_an_elf_file_keeps_what_its_source_decided(tmp_path):
    source = '.data\ns: .asciiz "venus"\n.text\nli a0 4\nla a1 s\necall\n' + "\n" * 300 + "nop"
    program = assemble_text(source, "lab.s")
    (tmp_path / "lab.elf").write_bytes(elf_bytes(program))
    loaded = load_program(tmp_path / "lab.elf")
    assert (loaded.dialect.name, loaded.foreign) == ("venus", False)
    assert list(loaded.code_ends) == program.code_ends
    assert [line.number for line in loaded.lines] == [4, 5, 6, 307]
    assert run(loaded) == ("venus", 4)
    (tmp_path / "again.elf").write_bytes(elf_bytes(loaded))
    assert run(load_program(tmp_path / "again.elf")) == ("venus", 4)


def test_a_damaged_or_newer_note_is_refused():
    note = note_bytes(assemble_text("nop"))
    for size in range(len(note)):
        with pytest.raises(RvhdError, match="damaged"):
            read_note(note[:size])
    with pytest.raises(RvhdError, match="version 3"):
        read_note(note[:20] + b"\3" + note[21:])


def test_hex_listing_and_disassembly(rvhd):
    listing = rvhd("asm hello.s -DSTATUS -o a.hex --listing")
    assert Path("a.hex").read_text().startswith("00100513\n00001597\n")
    rows = [row.split() for row in listing.splitlines()]
    assert ["00010004", "00001597", "auipc", "a1,", "0x1", "10", "la", "a1,", "text"] in rows
    assert ["00010000", "28", "function", "local", "say"] in rows
    assert "68 65 6c 6c 6f 0a" in listing
    rvhd("asm hello.s -DSTATUS -o a.bin")
    rvhd("asm hello.s -DSTATUS -o a.elf")
    for name in ("a.hex", "a.bin", "a.elf", "hello.s -DSTATUS"):
        Path("again.s").write_text(rvhd(f"disasm {name}"))
        assert rvhd("asm again.s --format hex -o -") == Path("a.hex").read_text()


def test_nothing_is_written_on_an_error_or_over_an_input(rvhd):
    assert "hello.s:19: error: undefined symbol 'STATUS'" in rvhd("asm hello.s", status=1)
    assert "is an input" in rvhd("asm hello.s -DSTATUS -o hello.s", status=1)
    assert "not a valid name" in rvhd("asm hello.s -D 1x", status=1)
    assert [path.name for path in Path().iterdir()] == ["hello.s"]
    assert Path("hello.s").read_text() == HELLO


def test_an_extension_from_a_file(rvhd):
    Path("mine.py").write_text(
        "from rvhd.isa import Extension\n"
        "MINE = Extension('Xmine')\n"
        "@MINE.instruction('twice rd, rs1')\n"
        "def twice(x): x.rd = x.rs1 + x.rs1\n"
    )
    Path("a.s").write_text("TWICE a0, a1")
    assert "twice a0, a1" in rvhd("asm a.s --ext mine.py --listing")
    assert "twice a0, a1" in rvhd("disasm a.elf --ext mine.py")
    assert ".word" in rvhd("disasm a.elf")
