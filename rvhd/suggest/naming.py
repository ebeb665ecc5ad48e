"""Gives a candidate a mnemonic and a description, and finds the standard instruction like it."""

import random
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import permutations
from typing import NamedTuple

from rvhd.isa import STANDARD_ISA, Instruction
from rvhd.isa.march import widened
from rvhd.isa.words import WORD, signed
from rvhd.suggest import terms
from rvhd.suggest.candidates import Candidate, Immediate
from rvhd.suggest.terms import Term

_TRIAL_COUNT = 64
_CORNERS = (0, 1, 31, 32, 0x80, 0x8000, 0x7FFFFFFF, 0x80000000, WORD)
_WIDTHS = {8: ("b", "byte"), 16: ("h", "halfword"), 32: ("w", "word")}
_IDIOMS: dict[str, Callable[[int, int, int], int]] = {
    "majority": lambda a, b, c: a & b | a & c | b & c,
    "choose": lambda a, b, c: a & b | ~a & c,
    "mac": lambda a, b, c: a * b + c,
    "abs": lambda a, b, c: abs(signed(a)),
    "absdiff": lambda a, b, c: abs(signed(a - b & WORD)),
}
_SYMBOLS = {
    "add": "+",
    "sub": "-",
    "xor": "^",
    "and": "&",
    "or": "|",
    "mul": "*",
    "sll": "<<",
    "srl": ">>",
    "sra": ">>s",
    "eq": "==",
    "ne": "!=",
    "lt": "<s",
    "ge": ">=s",
    "ltu": "<u",
    "geu": ">=u",
}
_SHORT_NAMES = {"sll": "shl", "srl": "shr", "sra": "sar", "ror": "rot", "select": "sel"}
#: A mnemonic names at most this many kinds of operation.
_MAX_WORDS = 3


class _Trial(NamedTuple):
    #: Three numbers: a candidate's sources, and then the values of its immediates.
    operands: list[int]
    result: int


def mnemonic_for(candidate: Candidate) -> str:
    """Its operations in order, as in `rot.xor` or `lw.indexed.add`. It may not be unique."""
    term = candidate.term
    main = term.main
    update = term.args[2] if term.op == "update" else None
    access = next((part for part in main.walk() if part.op in terms.ACCESSES), None)
    if access:
        words = _access_words(access)
        words += _words(main.args[2]) if main.op == "store" else _words(main, skipping=access)
    elif main.op == "branch":
        test = main.args[0]
        words = [f"b{test.op}"]
        for operand in test.args:
            words += _words(operand, skipping=update)
    elif update:
        return ".".join([*_words(main), "pair"])
    elif standard := standard_equivalent(candidate):
        words = ["x", standard.mnemonic]
    else:
        idiom = next((name for name, f in _IDIOMS.items() if _behaves_as(candidate, f)), None)
        words = [idiom] if idiom else _words(main)
    if update:
        words.append("step")
    if len(words) == 1 and words[0] not in _IDIOMS and not words[0][-1].isdigit():
        words.append("imm")  # a lone operation differs from the base instruction in its constant
    return ".".join(words)


def _access_words(access: Term) -> list[str]:
    letter, _ = _WIDTHS[abs(access.value)]
    name = access.op[0] + letter
    if access.op == "load" and 0 < access.value < 32:
        name += "u"
    return [name, "indexed"] if access.args[0].args else [name]


def _words(term: Term, skipping: Term | None = None) -> list[str]:
    """Name the commonest operations of a term in their order, ending with the outermost."""
    counts: Counter[str] = Counter()
    for part in term.walk({*skipping.parts} if skipping else None):
        is_scaling = part.op == "sll" and part.args[0].op == "hole"
        if part.args and not is_scaling:
            counts[_SHORT_NAMES.get(part.op, part.op)] += 1
    if len(counts) == 1 and len(term.args) > 2 and term.op in terms.ASSOCIATIVE:
        return [f"{term.op}{len(term.args)}"]
    last = _SHORT_NAMES.get(term.op, term.op)
    commonest = sorted(counts, key=lambda word: (word != last, -counts[word]))[:_MAX_WORDS]
    return sorted(commonest, key=lambda word: (word == last, list(counts).index(word)))


def description_of(candidate: Candidate) -> str:
    """The sentence for its docstring, such as "Give (rs1 << 3) + rs2"."""
    main = candidate.term.main
    shared = [part for part in shared_parts(candidate.term) if part is not main]
    letters = {part: f"t{number}" for number, part in enumerate(shared, 1)}

    def text(term: Term, is_outer: bool = False) -> str:
        if term in letters and not is_outer:
            return letters[term]
        if term.op == "const":
            return number_text(term.value)
        if not term.args:
            return candidate.operand_name(term)
        if term.op in terms.ACCESSES:
            address = inner(terms.make("add", *term.args[:2]))
            return f"{'signed ' if term.value < 0 else ''}{_WIDTHS[abs(term.value)][1]}[{address}]"
        if term.op == "select":
            return f"({inner(term.args[0])} ? {text(term.args[1])} : {text(term.args[2])})"
        if term.op in _SYMBOLS:
            joined = f" {_SYMBOLS[term.op]} ".join(map(text, term.args))
            return f"({joined.replace('+ -', '- ')})"
        return f"{term.op}({', '.join(map(inner, term.args))})"

    def inner(term: Term, is_outer: bool = False) -> str:
        whole = text(term, is_outer)
        return whole[1:-1] if whole[0] == "(" else whole

    if main.op == "branch":
        sentence = f"Branch if {inner(main.args[0])}"
    elif main.op == "store":
        sentence = f"Set {text(main)} to {inner(main.args[2])}"
    else:
        sentence = f"Give {inner(main, is_outer=True)}"
    if candidate.term is not main:
        sentence += f", and set rs1 to {inner(candidate.term.args[2])}"
    if letters:
        sentence += ", where " + ", ".join(f"{t} = {inner(p, True)}" for p, t in letters.items())
    return sentence + "."


def shared_parts(term: Term) -> list[Term]:
    """The subterms that are used more than once, and so need a name."""
    uses = Counter(arg for part in term.walk() for arg in part.args)
    return [part for part in term.walk() if part.args and uses[part] > 1]


def number_text(number: int) -> str:
    return str(signed(number)) if -2048 <= signed(number) < 255 else f"{number:#x}"


@cache
def standard_equivalent(candidate: Candidate) -> Instruction | None:
    """An instruction of a standard extension that gives the same results on trial inputs."""
    if not candidate.term.is_pure:
        return None
    # A constant may be a shift's amount, or select one bit by being set or clear only there.
    amounts = set()
    for part in candidate.term.walk():
        if part.op == "const":
            amounts |= {part.value, _lowest_set_bit(part.value), _lowest_set_bit(~part.value)}
    amounts &= set(range(32))
    has_amount = len(candidate.source_names) == 1
    for instruction in sorted(widened(STANDARD_ISA), key=lambda i: _has_amount(i) != has_amount):
        if instruction.mnemonic in STANDARD_ISA.by_mnemonic:
            continue
        for amount in [*amounts, None] if _has_amount(instruction) else [None]:
            if _behaves_as(candidate, partial(_standard_result, instruction, amount)):
                return instruction
    return None


def _lowest_set_bit(number: int) -> int:
    return (number & -number).bit_length() - 1


def _has_amount(instruction: Instruction) -> bool:
    return any(operand.kind == "immediate" for operand in instruction.operands)


def _standard_result(
    instruction: Instruction, amount: int | None, first: int, second: int, _: int
) -> int | None:
    operands = terms.const(first), terms.const(second if amount is None else amount)
    term = terms.operation(instruction.mnemonic, *operands)
    return term.value if term else None


def _behaves_as(candidate: Candidate, function: Callable[[int, int, int], int | None]) -> bool:
    """Whether the function gives every trial's result, with its operands in some one order."""

    def agrees(trial: _Trial, order: tuple[int, ...]) -> bool:
        result = function(*(trial.operands[index] for index in order))
        return result is not None and result & WORD == trial.result

    trials = _trials(candidate)
    return any(all(agrees(trial, order) for trial in trials) for order in permutations(range(3)))


@cache
def _trials(candidate: Candidate) -> list[_Trial]:
    draw = random.Random(0)
    trials = []
    for trial in range(_TRIAL_COUNT):
        numbers = [draw.choice(_CORNERS) if trial % 2 else draw.getrandbits(32) for _ in range(3)]
        count = len(candidate.source_names)
        filled = {terms.source(n): terms.const(numbers[n]) for n in range(count)}
        for number, hole in enumerate(candidate.holes):
            if isinstance(hole, Immediate):
                field = draw.getrandbits(hole.bits)
                filled[hole.term(number)] = terms.const(field)
                numbers.insert(count, field << hole.scale & WORD)
        trials.append(_Trial(numbers[:3], terms.substituted(candidate.term, filled).value))
    return trials
