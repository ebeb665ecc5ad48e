import struct
import subprocess
from contextlib import suppress
from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.assembler import assemble_text, elf_bytes
from rvhd.errors import RvhdError
from rvhd.simulator import Host, Machine, load_program

EXIT = ".globl _start\n_start: li a0, 5; li a7, 93; ecall\n"
C = "float half(float x) { return x / 2; }\nint main(int n) {\n return half(n * 6);\n}\n"


@pytest.fixture(scope="module")
def small(build):
    source = "int counter = 4;\nvoid _start(void) {\n    counter++;\n    __builtin_trap();\n}\n"
    return build(source, "-g", "-Wl,-N,--no-warn-rwx-segments", suffix=".c")


def test_symbols_are_pyelftools(semihosted):
    elf = semihosted(C)
    table = ELFFile(BytesIO(elf.read_bytes())).get_section_by_name(".symtab")
    expected = {
        (s.name, s["st_value"], s["st_size"], s["st_info"]["bind"] != "STB_LOCAL")
        for s in table.iter_symbols()
        if s["st_info"]["type"] == "STT_FUNC"
    }
    symbols = load_program(elf).symbols
    assert {(*s[:3], s.is_global) for s in symbols if s.kind == "function"} == expected
    assert not [s for s in symbols if s.name.startswith("$")]


@pytest.mark.parametrize("flag", ["-gdwarf-3", "-gdwarf-5", "-gz"])
def test_lines_are_addr2lines(flag, build, tool):
    elf = build(C, "-g", flag, "-e", "main", "-lgcc", suffix=".c")
    program = load_program(elf)
    main = program.symbol("main")
    addresses = range(main.address, main.address + main.size, 4)
    command = [tool("riscv64-unknown-elf-addr2line"), "-e", elf, *map(hex, addresses)]
    expected = subprocess.run(command, capture_output=True, text=True).stdout.split()
    lines = map(program.line_at, addresses)
    assert [f"{line.file}:{line.number}" for line in lines] == expected


def test_a_fault_names_its_line(small, run):
    assert run(small).message.startswith(f"{small.with_suffix('.c')}:4: fault: ebreak")


@pytest.mark.parametrize("symbol", ["value", "image"], ids=["used in place", "copied"])
def test_data_is_at_its_run_and_its_load_address(symbol, build, run, tmp_path):
    (script := tmp_path / "rom.ld").write_text("""SECTIONS {
        .text 0x1000 : { *(.text) }
        .data 0x90000000 : AT(0x400000) { *(.data) }
        image = LOADADDR(.data);
    }""")
    source = f".globl _start\n_start: lw a0, {symbol}; li a7, 93; ecall\n.data\nvalue: .word 21\n"
    assert run(build(source, f"-T{script}")).status == 21


@pytest.mark.parametrize("address", [0, 0x7FFFE000, 0x7FFFFF00, 0x80000000, 0xFFFFF000])
def test_any_address(address, build, run):
    assert run(build(EXIT, f"-Wl,-Ttext={address:#x},-N,--no-warn-rwx-segments")).status == 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-march=rv64im", "-mabi=lp64"), "64-bit"),
        (("-c",), "relocatable object file"),
        (("-mbig-endian",), "big-endian"),
        (("-Wl,-e,0x444",), "no code at its entry point, 0x00000444"),
    ],
)
def test_refusals(flags, message, build):
    with pytest.raises(RvhdError, match=message):
        load_program(build(EXIT, *flags))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-march=rv32imafc", "-mabi=ilp32f", "-s"), "floating-point"),
        (("-march=rv32imf", "-mabi=ilp32f"), "floating-point"),
    ],
)
def test_c_for_other_cores(flags, message, semihosted):
    with pytest.raises(RvhdError, match=f"uses {message}.* -march=rv32im -mabi=ilp32"):
        load_program(semihosted(C, *flags))


def test_flags_alone_refuse_nothing(build, run):
    source = f'.option norvc\n{EXIT}.ascii "text after the code"\n'
    assert run(build(source, "-march=rv32gc", "-mabi=ilp32d")).status == 5


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (18, 62, "for x86-64, not RISC-V"),
        (16, 3, "dynamically linked"),
        (44, 9999, "more segments"),
    ],
)
def test_edited_headers(offset, value, message, small, tmp_path):
    content = bytearray(small.read_bytes())
    struct.pack_into("<H", content, offset, value)
    (path := tmp_path / "edited").write_bytes(content)
    with pytest.raises(RvhdError, match=message):
        load_program(path)


def test_every_truncation(small, tmp_path):
    content, path = small.read_bytes(), tmp_path / "cut"
    for size in range(4, len(content), 7):
        path.write_bytes(content[:size])
        with pytest.raises(RvhdError, match="is truncated"):
            load_program(path)


def test_elf_files_are_not_linked(small):
    with pytest.raises(RvhdError, match="cannot be linked"):
        load_program(small, small)


def test_our_own_elf_runs_as_its_source_does(run, tmp_path):
    program = assemble_text("li a0, 1\nli a1, 42\necall\n")
    (path := tmp_path / "named.s").write_bytes(elf_bytes(program))
    loaded, ran = load_program(path), run(path)
    assert (loaded.foreign, loaded.dialect.name, ran.status, ran.stdout) == (
        False,
        "venus",
        1,
        b"42",
    )
    assert loaded.line_at(loaded.entry + 4).number == 2


WORDS = st.sampled_from([0, 1, 2, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFF0, 0xFFFFFFFF]) | st.integers(
    0, 0xFFFFFFFF
)
#: Program headers lie at the start of the file, and symbols and section headers at its end.
PLACES = st.integers(1, 40) | st.integers(-250, -1) | st.integers(1, 400)


@settings(max_examples=300)
@given(edits=st.lists(st.tuples(PLACES, WORDS), min_size=1, max_size=4))
def test_damage_gives_a_message_or_a_run(edits, small):
    content = bytearray(small.read_bytes())
    for place, word in edits:
        struct.pack_into("<I", content, 4 * place, word)
    (path := small.with_name("damaged")).write_bytes(content)
    with suppress(RvhdError):
        program = load_program(path)
        assert list(program.lines) == sorted(program.lines)
        machine = Machine(program, engine="interpreter", host=Host(*(BytesIO() for _ in range(3))))
        assert machine.run(100).reason in ("exit", "limit", "fault")
