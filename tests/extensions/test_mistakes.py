"""Every mistake in an extension's file is a message at the line marked `# here`."""

import pytest

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, DeclarationError, load_isa
from rvhd.isa.checks import checked_effects, natural_cost

HEAD = """\
from rvhd.isa import CUSTOM_0, Extension, choose, concat, lookup, minimum, quotient
mine = Extension("Xmine")
kept = mine.state("kept", 8)
"""

STATEMENTS = {
    "x.rd = x.rs1 + x.rs2[:8]": "the widths differ: 32 and 8 bits",
    "x.rd = x.rs1[:8]": "rd takes 32 bits, not 8; use .zext(32) or .sext(32)",
    "x.rd = x.rs1 if x.rs2 else 0": "Python's if, and, or, not, min and max cannot test it",
    "x.rd = max(x.rs1, x.rs2)": "minimum or maximum",
    "x.rd = x.rs1[:8] + 256": "256 does not fit in 8 bits",
    "x.rd = x.rs1 / 2": "use quotient(a, b)",
    "x.rd = 100 % x.rs1": "use quotient(a, b)",
    "x.rd = x.rs1 * 0.5": "expected a value or an integer, not 0.5",
    "x.rd = x.rs1 ** 2": "TypeError: unsupported operand",
    "x.rd = x.rs1[7:0]": "the low bit comes first: [0:8]",
    "x.rd = x.rs1[x.rs2]": "shift instead",
    "x.rd = x.rs1[::-1]": "a slice takes no step",
    "x.rd[0:8] = 1": "join the parts with concat",
    "x.rd = [1, 2][x.rs1[0]]": "use lookup(index, numbers, width)",
    "x.rd = lookup(x.rs1[:2], [1, 2, 3], 32)": "a 2-bit index needs 4 entries, not 3",
    "x.rd = lookup(x.rs1[0], [1, 256], 8)": "256 does not fit in 8 bits",
    "x.rd = choose(x.rs1, [x.rs1])": "an index is a value of at most 12 bits",
    "x.rd = concat(x.rs1.split(8))": "concat(*parts)",
    "x.rd = x.rs1.split(5)[0]": "32 bits do not split into parts of 5",
    "x.rd = abs(x.rs1 - x.rs2)": "maximum(a, b) - minimum(a, b)",
    "x.rd = (x.rs1 < 0).zext(32)": "never negative; read it as .signed",
    "x.rd = (x.rs1 >= 0).zext(32)": "never negative; read it as .signed",
    "x.rd = minimum(x.rs1, -1)": "-1 does not fit in 32 unsigned bits",
    "x.rd = minimum(x.rs1[:8].signed, 200)": "200 does not fit in 8 signed bits",
    "x.rd = minimum(x.rs1.signed, x.rs2)": "one operand is signed and the other is not",
    "x.rd = x.rs1.zext(4096)[:32]": "a value has 1 to 256 bits",
    "x.rd = quotient(x.rs1.zext(128), 3)[:32]": "division takes at most 64 bits",
    "x.rd = x.rs1[:8].saturate(32)": "cannot widen",
    "x.rd = 1; x.rd += 1": "x.rd is read after it was set",
    "x[kept] = 1; x.rd = x[kept].zext(32)": "the state 'kept' is read after it was set",
    "x['kept'] = 1": "takes a private register",
    "x.rd = x.rs1 = x.rs2 = 0": "writes at most two registers",
    "x.rd = x.rs3": "rs3 is not an operand",
    "x.rd = x.imm": "x.imm needs an immediate in the syntax",
    "x.rd = x.r1": "x has no 'r1'; it has rd, rs1, rs2",
    "x.pc = x.rs1": "x.jump(target)",
    "x.rd = select(x.rs1[0], 1, 2)": "add: from rvhd.isa import select",
    "x.require(x.rs1)": "a comparison, such as v != 0",
    "x.require(x.load(x.rs1, 8) == 0)": "a requirement cannot depend on what is loaded",
    "x.jump(x.load(x.rs1, 32))": "a jump's target cannot depend on what is loaded",
    "x.store(x.rs1, x.load(x.rs2, 32))": "one data port",
    "x.store(x.rs1, 0)": "use constant(number, width)",
    "x.rd = x.load(x.rs1, 4)": "moves 8, 16 or 32 bits, not 4",
    "x.rd = x.vector(x.rs1, 32)": "rd cannot depend on a vector's element",
    "x.rd = x.load(x.vector(x.rs1, 32), 32)": "an address cannot depend on a vector's element",
    "x.write_vector(x.rd, x.load(x.rs1, 8))": "an element cannot depend on what is loaded",
    "x.write_vector(x.rd, x.sum(x.vector(x.rs1, 8))[:8])": "known only after the last element",
    "x.require(x.sum(x.vector(x.rs1, 8)) == 0)": "a requirement cannot depend on the sum",
    "x.write_vector(x.rd, x.vector(x.rs1, 8).zext(9))": "1, 2, 4, 8, 16 or 32 bits, not 9",
    "x.write_vector(x.rd + 128, x.rs1)": "must be a register operand",
    "x.sum(x.vector(x.rs1, 8).zext(65))": "in at most 64 bits, not 65",
    "[x.vector(p, 8) for p in (x.rd, x.rs1, x.rs2)]": "two read ports",
    "x.rd = x.index": "rd cannot depend on an element's number",
    "x.partner(x.rs1, apart=1)": "made from a vector's element",
    "x.partner(x.vector(x.rs1, 8), apart=3)": "either apart=1, 2, 4",
    "x.partner(x.vector(x.rs1, 8), apart=1, parts=2)": "either apart=1, 2, 4",
    "x.matrix(x.rs1, 8, 8, x.rs2)": "at most 32 bits in a column",
    "x.matrix(x.rs1, 8, 2, 128)": "a stride must be a register operand",
    "x.rd = 1 // 0": "ZeroDivisionError",
    "behaviour(x)": "NameError",
    "x.rd = kept << 1": "a private register is read and set through x",
    "x.rd = kept.zext(32)": "a private register is read and set through x",
    "x.rd = x.rs1 + kept": "a private register is read and set through x",
    "x.rd = 0; kept += 1": "a private register is read and set through x",
    "x.rd = 0; kept = x.rs1[:8]": "write x[kept] = ...",
    "global kept; x.rd = 0; kept = x.rs1[:8]": "write x[kept] = ...",
    "x.rd = x.load(x.rs1, 32); rs1 = x.rs1 + 4": "write x.rs1 = ...",
    "rd = x.rs1": "write x.rd = ...",
}
BEHAVIOURS = {
    "return x.rs1": "a behaviour returns nothing",
    "x.require(x.rs1 != 0)": "never sets x.rd",
    "x.rd = x.sum(x.rs1)[:32]": "no x.vector gives any",
    "x.rd = 0; x.vector(x.rs1, 8)": "the elements go nowhere",
    "x.rd = x.load(x.rs1, 32) + x.sum(x.vector(x.rs2, 8))[:32]": "but only one",
    "x.rd = x.load(x.rs1, 32); x.jump(x.rs2)": "but only one",
    "x.write_vector(x.rd, x.partner(x.vector(x.rs1, 4), parts=2)[0])": "of 8 bits or more",
    "x.rd = x.sum(x.matrix(x.rs1, 8, 2, x.rs2))[:32]": "x.matrix goes with x.sum_rows",
    "x.rd = 0; x.sum_rows(x.matrix(x.rs1, 8, 2, x.rs2), [kept, kept])": "a state for each row",
    "x.rd = 0; x.system('ecall')": "only for the built-in instructions",
    "x.rd = sum([x.rs1] * 10_001)": "10,001 operations; the limit is 10,000",
    "x.rd = x[Extension('Xother').state('lost')]": "'lost', which no loaded extension declares",
}
DECLARATIONS = {
    '"op rd, rs1", opcode=CUSTOM_0, funct3=0, funct7=0': "op and hv.length overlap: 0x0000000b",
    '"op rd, rs1", 0x33': "funct7=",
    '"add rd, rs1"': "add is already declared by RV32I",
    '"li rd, rs1"': "the assembler keeps li",
    '"Op rd, rs1"': "in lower case",
    '"op-1 rd, rs1"': "cannot name an instruction",
    '"op rd rs1"': "put a comma between them",
    '"op rd, #imm5"': "use no punctuation but",
    '"op rd, ra"': "unknown operand 'ra'",
    '"op rd, rd"': "the syntax has rd twice",
    '"op rd, rs1, rs2, imm12"': "imm12 does not fit: the other operands leave 7 bits",
    '"op rd, near"': "rd and near need the same bits",
    '"op rd, csr"': "only for the built-in instructions",
    '"op rd, imm12", funct7=1': "the encoding sets bits of imm12",
    '"op rd", funct3=8': "funct3 runs from 0 to 7, not 8",
    '"op rd", opcode=0x0a': "not the opcode of a 32-bit instruction",
    '"op rd", 0': "not the opcode of a 32-bit instruction",
    '"op rd", "alu"': "an encoding is a 32-bit number",
    '"op rd", 0x2b, funct3=1': "not both",
    '"op rd", latency=0': "from 1 to 1000, not 0",
    '"op rd", latency=1.5': "a whole number of cycles",
    '"op rd", energy_pj="3 pJ"': "energy_pj is a number",
    '"op rd", area_um2=float("nan")': "area_um2 is a number",
    '"op rd", cost="cheap"': "cost is one of alu, mul",
    '"op rd", cycles=2': "unexpected keyword argument 'cycles'",
}
FILES = {
    "@mine.instruction  # here\ndef op(x): pass": "give the syntax",
    "def op(x)  # here\n    pass": "SyntaxError: expected ':'",
    "def op(x):\npass  # here": "IndentationError",
    "from rvhd import select  # here": "add: from rvhd.isa import select",
    "import absent_module  # here": "No module named 'absent_module'",
    "import json\njson.loads('{')  # here": "JSONDecodeError",
    "raise SystemExit(3)  # here": "SystemExit: 3",
    "def f(): f()  # here\nf()": "RecursionError",
    "mine.state('high')  # here": "Xhd already has a state named 'high'",
    "mine.state('wide', 65)  # here": "1 to 64 bits",
    "Extension('a\\nb')  # here": "cannot name an extension",
    "seen = []\nmine.instruction('a rs1')(lambda x: seen.append(x.rs1))\n"
    "mine.instruction('b rs2')(lambda x: x.require(seen[0] == 1))  # here": "another instruction",
    "for n in range(99):\n    mine.instruction(f'a{n} rs1, imm12')(lambda x: None)  # here": (
        "no free encoding is left for a26"
    ),
}

INSTRUCTION = "@mine.instruction({}){}\ndef op(x):\n    {}{}"
USUAL, HERE = '"op rd, rs1, rs2"', "  # here"
CASES = {
    **{INSTRUCTION.format(USUAL, "", code, HERE): text for code, text in STATEMENTS.items()},
    **{INSTRUCTION.format(USUAL, HERE, code, ""): text for code, text in BEHAVIOURS.items()},
    **{INSTRUCTION.format(code, HERE, "x.rd = 0", ""): t for code, t in DECLARATIONS.items()},
    **FILES,
}


@pytest.mark.parametrize(("source", "expected"), CASES.items(), ids=range(len(CASES)))
def test_it_is_reported_at_its_line(tmp_path, source, expected):
    path, lines = tmp_path / "mine.py", (HEAD + source).splitlines()
    path.write_text(HEAD + source + "\n")
    number = next(n for n, line in enumerate(lines, 1) if line.endswith(HERE))
    with pytest.raises(DeclarationError) as error:
        load_isa(path)
    head, shown, *_ = str(error.value).splitlines()
    assert head.startswith(f"{path}:{number}: error: ") and expected in head
    assert shown.strip() == lines[number - 1].strip()


def test_the_command_underlines_the_culprit(rvhd, tmp_path):
    code = "x.rd = len('é') + (x.rs1 + x.rs2[:8])"
    (tmp_path / "mine.py").write_text(HEAD + INSTRUCTION.format(USUAL, "", code, ""), "utf-8")
    head, *excerpt = rvhd("isa", "--ext", "mine.py", status=1).stderr.splitlines()
    assert head.startswith("mine.py:6: error: the widths differ")
    assert excerpt == [f"    {code}", "                       ^~~~~~~~~~~~~~~~~"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("absent.py", None, "absent.py: cannot read: No such file"),
        ("empty.py", b"", "empty.py: declares no extension"),
        ("program.s", b"nop", "is a program, and an extension is a Python file"),
        ("wide.py", HEAD.encode("utf-16"), "null bytes"),
        ("latin.py", b"x = '\xe9'", "latin.py:1: error: SyntaxError"),
    ],
)
def test_a_file_that_is_no_extension(tmp_path, name, content, expected):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RvhdError, match=expected):
        load_isa(tmp_path / name)


def test_the_built_in_instructions_pass_the_same_checks():
    for instruction in STANDARD_ISA:
        if instruction.cost not in ("csr", "system"):
            effects = checked_effects(instruction.behaviour, instruction.operands)
            assert natural_cost(effects) == instruction.cost, instruction


def test_a_variable_that_is_used_may_share_the_name_of_a_register(tmp_path):
    code = "kept, rs1 = x.rs2, x.rs1; rd = rs1 + kept; x.rd = rd"
    (tmp_path / "mine.py").write_text(HEAD + INSTRUCTION.format(USUAL, "", code, ""))
    assert list(load_isa(tmp_path / "mine.py")["op"].effects.writes) == ["rd"]
