"""Messages that name the likely cause of an error. Imported only once there is one."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from rvhd.assembler.csr_names import CSR_NUMBERS
from rvhd.assembler.diagnostics import Fatal, Problem, did_you_mean
from rvhd.assembler.expressions import Argument, Memory
from rvhd.assembler.fields import OutOfRange
from rvhd.assembler.forms import Form
from rvhd.isa import REGISTER_NUMBERS

_RECOMPILE = "compile with -march=rv32im -mabi=ilp32"
MIPS = "this is MIPS assembly (as for MARS or SPIM), and rvhd takes RISC-V"
RV64 = f"RV64 code, and rvhd has 32-bit registers; {_RECOMPILE}"

_MIPS_REGISTER = re.compile(r"\$(zero|at|v[01]|[atsk]\d|gp|sp|fp|ra|f?\d+)\b")
_MIPS_WORDS = "addiu addu subu mult multu mflo mfhi .ktext .kdata .ent .frame .abicalls"
_OTHER_MACHINES = {
    r"%[re](ax|bx|cx|dx|si|di|bp|sp|ip)\b|\b[re][abcd]x\b|^\.intel_syntax|^endbr64": "x86",
    r"^(ldr|str|ldp|stp|svc|bl|adrp|\.syntax|\.thumb)\b": "Arm",
}
_ABSENT_EXTENSIONS = {
    r"c\.([ls]d(sp)?|addi?w|subw)": f"it is {RV64}",
    r"c\.(l[bh]u?|s[bh]|[sz]ext\.[bh]|not|mul)|cm\.\w+": "Zcb and Zcmp are not supported",
    r"ld|sd|lwu|(add|sub|sll|srl|sra|mul|div|rem|neg)[iu]?w|sext\.w|zext\.w": f"it is {RV64}",
    r"c\.f[ls][wd](sp)?|f[ls][hwdq]|f(?!ence)\w+(\.[a-z]+)+|f[rs](csr|rm|flags|sr)i?": (
        "floating-point instructions (the F and D extensions) are not supported; "
        f"use integers, or {_RECOMPILE}"
    ),
    r"(lr|sc|amo\w+)\.d.*": f"it is {RV64}",
    r"vset\w+|v\w+\.[vwmsx]\w*(\.\w+)?": "vector instructions (the V extension) are not supported",
    r"clmul[hr]?": "carry-less multiplication (the Zbc extension) is not supported",
    r"uret": "the core has machine mode only; use 'mret' and the m* CSRs",
}
_INSTEAD = {
    "subi": "use 'addi' with the value negated",
    "muli": "load the value with 'li', then use 'mul'",
    "divi": "load the value with 'li', then use 'div'",
    "mov": "did you mean 'mv'?",
    "jmp": "did you mean 'j'?",
    "mod": "did you mean 'rem'?",
    "push": "use 'addi sp, sp, -4' and 'sw'",
    "pop": "use 'lw' and 'addi sp, sp, 4'",
}
_WITH_REGISTER = {
    **{f"{name}i": name for name in ("add", "and", "or", "xor", "slt", "sll", "srl", "sra")},
    "sltiu": "sltu",
}
_EXPECTED = {
    "register": "a register",
    "memory": "an address such as 8(sp)",
    "pointer": "an address without an offset, such as (a0)",
    "immediate": "a number",
    "csr": "a CSR",
    "ordering": "some of the letters iorw, in that order",
}
_SHOWN_AS = {"near": "label", "far": "label", "symbol": "label", "imm12": "imm", "offset12": "imm"}
_C_LIBRARY = re.compile(
    r"_*(isoc99_)?(v?(f|s|sn)?printf|[fs]?scanf|f?put(s|c|char)|f?get(s|c|char)|f(open|close|read"
    r"|write|flush)|[mc]alloc|realloc|free|exit|abort|s?rand|ato[il]|qsort|time|clock|assert_func"
    r"|mem(cpy|set|move|cmp|chr)|str(n?len|n?cpy|n?cmp|n?cat|r?chr|str|tou?l)|std(in|out|err)"
    r"|sqrtf?|powf?|sinf?|cosf?|expf?|logf?|impure_ptr)"
)
_LINK_WITH_GCC = "link with riscv64-unknown-elf-gcc and run the ELF file"


def _other_machine(text: str, token: str) -> Fatal | None:
    for pattern, machine in _OTHER_MACHINES.items():
        if re.search(pattern, text):
            return Fatal(f"this looks like {machine} assembly, and rvhd takes RISC-V", token)
    return None


def unknown_word(word: str, rest: str, known: Sequence[str]) -> Problem:
    name = word.lower()
    if not word:
        return unexpected_text(rest, rest)
    if name in _MIPS_WORDS.split() or _MIPS_REGISTER.search(rest):
        return Fatal(MIPS, word)
    if name == "syscall":
        return Problem("'syscall' is MIPS; RISC-V calls the host with 'ecall'", word)
    if problem := _other_machine(f"{name} {rest}", word):
        return problem
    for pattern, reason in _ABSENT_EXTENSIONS.items():
        if re.fullmatch(pattern, name):
            return Problem(f"cannot assemble '{word}': {reason}", word)
    if word.startswith("."):
        return Problem(f"unknown directive '{word}'{did_you_mean(name, known)}", word)
    hint = f"; {_INSTEAD[name]}" if name in _INSTEAD else did_you_mean(name, known)
    if rest.startswith(".") or (not hint and (not rest or rest.split()[0] in known)):
        hint = f"; if it is a label, write '{word}:'"
    hint = hint or "; if it is your own, load its extension with --ext"
    return Problem(f"unknown instruction '{word}'{hint}", word)


def unexpected_text(text: str, rest: str) -> Problem:
    character = rest[:1]
    if rest.startswith("/*") or text.endswith("/*"):
        return Problem("this comment has no closing */", "/*")
    if character == '"':
        return Problem("this string has no closing quote", rest)
    if character and not (character.isascii() and character.isprintable()):
        name = unicodedata.name(character, "not a printable UTF-8 character").lower()
        hint = "; retype it in plain ASCII" if re.search("quot|dash|minus|width", name) else ""
        return Problem(f"unexpected character U+{ord(character):04X} ({name}){hint}", character)
    if problem := _other_machine(text, text):
        return problem
    if parameter := re.search(r"(?:^|[\s(])(%\w+)|(\\\w+)", text):
        found = parameter[1] or parameter[2]
        return Problem(f"'{found}' is no macro parameter or relocation that is known here", found)
    if "'" in rest:
        return Problem("single quotes hold one character; a string takes double quotes", text)
    if character == "[":
        return Problem("an address is written as offset(register), such as 8(sp)", rest)
    return Problem(f"unexpected '{rest.split()[0] if rest else text}'", rest)


def wrong_operands(
    mnemonic: str,
    text: str,
    forms: Sequence[Form],
    operands: Sequence[Argument],
    fitting: Sequence[tuple[Form, Sequence[bool]]],
) -> Problem:
    """`fitting` has each form with the right number of slots, and which operands fit them."""
    if found := _MIPS_REGISTER.search(text):
        return Fatal(MIPS, found[0])
    in_gnu = (form.syntax for form in forms if not form.mark)
    usual = [re.sub(r"\w+", lambda n: _SHOWN_AS.get(n[0], n[0]), syntax) for syntax in in_gnu]
    usage = " or ".join(f"'{mnemonic} {s}'".replace(" '", "'") for s in usual or [forms[0].syntax])
    if not fitting:
        return Problem(f"wrong operands: write {usage}", text)
    form, fits = max(fitting, key=lambda pair: sum(pair[1]))
    index = fits.index(False)
    slot = form.slots[index]
    operand = operands[index]
    written = text.split(",") if text.count(",") + 1 == len(operands) else text.split()
    token = written[index].strip() if len(written) == len(operands) else text
    if isinstance(operand, Memory) and slot == "memory":
        slot = "register"
        operand = operand.base
        token = operand
    hint = f": write {usage}"
    if slot == "register" and isinstance(operand, str):
        if re.fullmatch(r"[xast]\d+", operand):
            hint = "; there are x0-x31, a0-a7, s0-s11 and t0-t6"
        elif re.fullmatch(r"r\d+", operand):
            hint = f"; did you mean 'x{operand[1:]}'?"
        else:
            hint = did_you_mean(operand, REGISTER_NUMBERS) or hint
    elif slot == "immediate" and operand in REGISTER_NUMBERS:
        if other := {**_WITH_REGISTER, "li": "mv"}.get(mnemonic):
            hint = f"; did you mean '{other}'?"
    elif slot == "immediate" and isinstance(operand, bytes):
        hint = "; a character is written as 'c', and a string goes in .data"
    elif slot == "register" and isinstance(operand, int) and index > 0:
        hint = "; load the number into a register with 'li' first"
    return Problem(f"expected {_EXPECTED.get(slot, 'a label')}, not '{token}'{hint}", token)


def out_of_range(problem: OutOfRange, mnemonic: str, text: str) -> Problem:
    hint = ""
    shifts_by_32_to_63 = re.match(r"(3[2-9]|[45]\d|6[0-3]) ", problem.message)
    if mnemonic in ("slli", "srli", "srai") and shifts_by_32_to_63:
        hint = "; is this RV64 code?"
    elif _WITH_REGISTER.get(mnemonic) and "2047" in problem.message:
        hint = f"; load it with 'li', then use '{_WITH_REGISTER[mnemonic]}'"
    last = text.rpartition(",")[2] if "," in text else text.rpartition(" ")[2]
    return Problem(problem.message + hint + problem.advice, last.strip())


def undefined_symbol(
    name: str, statement: str, source: str, known: Iterable[str], private_to: str | None
) -> Problem:
    """`private_to` is another file that has a label of this name."""
    if name[0].isdigit():
        return Problem(f"there is no label '{name[:-1]}:' after this line", name)
    if _MIPS_REGISTER.fullmatch(name):
        return Fatal(MIPS, name)
    if private_to:
        hint = f"; {private_to} has it, but needs '.globl {name}' to share it"
    elif name in REGISTER_NUMBERS:
        is_jump = re.search(r"\b(j|jal|call)\s", statement, re.IGNORECASE)
        hint = "; 'jr' and 'jalr' jump through a register" if is_jump else f"; write 0({name})?"
        return Problem(f"expected a label, not the register '{name}'{hint}", name)
    elif re.search(rf"^\s*#\s*define\s+{re.escape(name)}\b", source, re.MULTILINE):
        hint = "; this '#define' needs a file whose name ends in .S, or use '.equ'"
    elif _C_LIBRARY.fullmatch(name):
        hint = (
            ": it belongs to the C library, which rvhd does not link\n"
            "to print, use ecall with a7 = 1 (integer), 4 (string) or 11 (character)\n"
            f"to use the library, {_LINK_WITH_GCC}:\n"
            "  riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32 --specs=picolibc.specs "
            "--oslib=semihost --crt0=semihost FILE"
        )
    elif re.fullmatch(r"__[a-z]+[sdt][fi]\d?|__riscv_(save|restore)_\d+", name):
        kind = "floating-point routine" if re.search("[sdt]f", name) else "routine"
        hint = f": it is a {kind} of libgcc, which rvhd does not link; {_LINK_WITH_GCC}"
    elif re.fullmatch(r"_+\w*stack\w*", name, re.IGNORECASE):
        hint = "; rvhd reads no linker script, and sp already points at a stack"
    elif re.match("(LED_MATRIX|SWITCHES|D_PAD)_", name):
        hint = "; rvhd does not have Ripes's I/O devices"
    elif re.search(r"\bcsr", statement):
        hint = did_you_mean(name, [*CSR_NUMBERS, *known])
    else:
        hint = did_you_mean(name, known)
    return Problem(f"undefined symbol '{name}'{hint}", name)
