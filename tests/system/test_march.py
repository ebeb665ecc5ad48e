"""The switch for standard extensions: its strings, and what settles it."""

import subprocess
from dataclasses import replace

import pytest
from assembler.helpers import code, error

from rvhd.assembler import assemble_text, elf_bytes
from rvhd.assembler.disassembler import disassemble
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, Extension, load_isa
from rvhd.isa.encoding import ORDERINGS
from rvhd.isa.march import march_name, parse_march, widened
from rvhd.simulator import Machine, load_program
from rvhd.system import load_system
from rvhd.system.core import load_core


def march_run(program, **fields):
    machine = Machine(program, system=load_system(**fields), engine="interpreter")
    return machine.run(), machine.report().description["march"]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("rv32i", "rv32i"),
        (" RV32IMAC ", "rv32imac"),
        ("rv32imc_zicsr_zifencei", "rv32imc"),
        ("RV32IMCZicsr_Zbb", "rv32imc_zbb"),
        ("rv32i2p1_m2p0_a2p1_c2_zmmul1p0_zca1p0", "rv32imac"),
        ("rv32imb", "rv32im_zba_zbb_zbs"),
        ("rv32i_zmmul_zca_zaamo", "rv32ic_zmmul_zaamo"),
        ("rv32i_zalrsc_zaamo_zicond", "rv32ia_zicond"),
    ],
)
def test_strings_that_people_type(typed, name):
    assert march_name(parse_march(typed)) == name


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("rv32imafc", r"no floating point \(F\); use rv32imac"),
        ("rv32gc", "no floating point"),
        ("rv64imac", "write rv32 for rv64"),
        ("rv32im_zbc", "lacks the Zbc extension"),
        ("rv32ec", "lacks the E extension"),
        ("rv32mc", "begins with rv32i"),
        ("zbb", "write one such as"),
    ],
)
def test_other_strings_are_refused(typed, message):
    with pytest.raises(RvhdError, match=message):
        parse_march(typed)


def test_only_what_the_code_uses_is_switched_on(tmp_path):
    source = '.attribute arch, "rv32ima_zba_zbb"\nclz a0, zero; csrr a1, misa; ret'
    program = assemble_text(source)
    (tmp_path / "a.elf").write_bytes(elf_bytes(program))
    for each in (program, load_program(tmp_path / "a.elf")):
        outcome, march = march_run(each)
        assert (outcome.exit_code, march) == (32, "rv32im_zbb")
    machine = Machine(program, system=load_system(march="rv32imab"))
    assert machine.csrs["misa"] == 0x40801103


@pytest.mark.parametrize("removal", ["--strip-all", "--remove-section=.riscv.attributes"])
def test_stripped_files(tool, tmp_path, removal):
    source, elf = tmp_path / "a.s", tmp_path / "a.elf"
    source.write_text(".globl _start\n_start: bseti a0, zero, 3; li a7, 93; ecall\n")
    flags = ["-march=rv32ima_zbs", "-mabi=ilp32", "-nostdlib"]
    subprocess.run([tool("riscv64-unknown-elf-gcc"), *flags, source, "-o", elf], check=True)
    subprocess.run([tool("riscv64-unknown-elf-objcopy"), removal, elf], check=True)
    outcome, march = march_run(load_program(elf))
    assert (outcome.exit_code, march) == (8, "rv32im_zbs")


def test_what_a_system_lacks_is_refused_only_if_it_runs():
    core = replace(load_core("pipeline"), name="mine", march=parse_march("rv32im"))
    source = "li a0, {}\nbnez a0, 1f\namoadd.w a0, a0, (sp)\n1: ret"
    assert march_run(assemble_text(source.format(5)), core=core)[0].exit_code == 5
    program = assemble_text(source.format(0), "a.s")
    message = march_run(program, core=core)[0].message
    assert message.startswith("a.s:3: ") and "-march=rv32im" in message
    assert "amoadd.w needs the A extension, which the mine core lacks" in message
    assert "give --march rv32ima," in march_run(program, march="rv32im")[0].message
    with pytest.raises(RvhdError, match="the mine core lacks the A extension"):
        load_system(core=core, march="rv32ima")


def test_a_handler_that_starts_the_program_again_is_no_endless_run():
    source = """_start: la t0, _start; csrw mtvec, t0; la t0, 1f; csrw mepc, t0; mret
        1: clz a0, a0; bseti a0, a0, 1"""
    machine = Machine(assemble_text(source), system=load_system(march="rv32im"))
    outcome = machine.run(100_000)
    assert outcome.reason == "fault" and "give --march rv32im_zbb_zbs," in outcome.message


def test_a_system_file_has_it(tmp_path):
    (tmp_path / "chip.toml").write_text('format = 1\nmarch = "rv32i_zmmul"')
    isa = load_system(tmp_path / "chip.toml").isa
    assert "mul" in isa.by_mnemonic and "div" not in isa.by_mnemonic


def test_the_assembler_keeps_to_what_is_on():
    assert "'clz' needs the Zbb extension" in error("clz a0, a0", march="rv32im")
    assert "'mul' needs the M extension" in error("mul a0, a0, a0", march="rv32i")
    assert "needs the Zbb" in error(".option arch, -zbb\nclz a0, a0")
    assert "without an offset" in error("lr.w a0, 4(a1)")
    real, expanded = code("sext.b a0, a1", march="rv32i_zbb"), code("sext.b a0, a1")
    assert (len(real), len(expanded)) == (4, 8)
    both = ".option push; .option arch, +zbb; sext.b a0, a1; .option pop; sext.b a0, a1"
    assert code(both) == real + expanded
    assert code("sext.b a0, a1; clz a0, a0").startswith(real)


def test_a_users_instruction_takes_the_place_of_a_standard_one():
    mine = Extension("Xmine")
    mine.instruction("clz rd, rs1")(lambda x: setattr(x, "rd", x.rs1 + 1))
    mine.instruction("nand rd, rs1, rs2", 0x40007033)(lambda x: setattr(x, "rd", x.rs1 + x.rs2))
    isa = load_isa(mine)
    source = "clz a0, zero; nand a0, a0, a0; {}; ret"
    for more, status, march in (("nop", 2, "rv32im"), ("ctz a0, a0", 1, "rv32im_zbb")):
        outcome, settled = march_run(assemble_text(source.format(more), isa=isa), isa=isa)
        assert (outcome.exit_code, settled) == (status, march)


@pytest.mark.parametrize(
    ("assembler", "march"),
    [("riscv64-unknown-elf-gcc", "rv32ima_zba_zbb_zbs"), ("clang-19", "rv32im_zicond")],
)
def test_bytes_are_those_of_other_assemblers(tool, tmp_path, assembler, march):
    lines = ["ror a0, a1, 7", "bclr t0, t6, 31", "bext s1, a1, 0", "amoor.w t1, t2, 0(t3)"]
    lines = lines if "zbb" in march else []
    for instruction in widened(STANDARD_ISA, parse_march(march)):
        if instruction.mnemonic not in STANDARD_ISA.by_mnemonic:
            text = instruction.syntax.replace("rd", "s11").replace("rs1", "a5")
            text = text.replace("rs2", "t3").replace("shamt", "21")
            endings = ORDERINGS if instruction.is_atomic else [""]
            lines += [f"{instruction.mnemonic}{ending} {text}" for ending in endings]
    source, built = tmp_path / "a.s", tmp_path / "a.o"
    source.write_text("\n".join(lines) + "\n")
    target = ["--target=riscv32"] if "clang" in assembler else []
    flags = [*target, f"-march={march}", "-mabi=ilp32", "-c"]
    subprocess.run([tool(assembler), *flags, source, "-o", built], check=True)
    subprocess.run([tool("riscv64-unknown-elf-objcopy"), "-Obinary", built], check=True)
    program = assemble_text(source.read_text())
    assert program.segments[0].data == built.read_bytes()
    listing = "\n".join(disassemble(program))
    assert ".word" not in listing and code(listing) == built.read_bytes()
