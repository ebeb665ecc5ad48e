"""Gives a candidate a mnemonic and a description, and finds the standard instruction like it."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import permutations

from rvhd.isa import STANDARD_ISA, Instruction
from rvhd.isa.march import widened
from rvhd.isa.words import WORD, signed
from rvhd.suggest import terms
from rvhd.suggest.candidates import Candidate, Immediate
from rvhd.suggest.terms import Term

_TRIALS = 64
_CORNERS = (0, 1, 31, 32, 0x80, 0x8000, 0x7FFFFFFF, 0x80000000, WORD)
_WIDTHS = {8: ("b", "byte"), 16: ("h", "halfword"), 32: ("w", "word")}
_IDIOMS: dict[str, Callable[[int, int, int], int]] = {
    "majority": lambda a, b, c: a & b | a & c | b & c,
    "choose": lambda a, b, c: a & b | ~a & c,
    "mac": lambda a, b, c: a * b + c,
    "abs": lambda a, b, c: abs(signed(a)),
    "absdiff": lambda a, b, c: abs(signed(a - b & WORD)),
}
_SYMBOLS = {"add": "+", "sub": "-", "xor": "^", "and": "&", "or": "|", "mul": "*", "sll": "<<"}
_SYMBOLS |= {"srl": ">>", "sra": ">>s", "eq": "==", "ne": "!=", "lt": "<s", "ge": ">=s"}
_SYMBOLS |= {"ltu": "<u", "geu": ">=u"}
_SHORT = {"sll": "shl", "srl": "shr", "sra": "sar", "ror": "rot", "select": "sel"}
#: A mnemonic names at most so many kinds of operation.
_MOST_WORDS = 3


def mnemonic_for(candidate: Candidate) -> str:
    """Its operations in order, as in `rot.xor` or `lw.indexed.add`. Others may get the same."""
    main = candidate.main
    access = next((part for part in main.walk() if part.op in ("load", "store")), None)
    if access:
        is_unsigned = access.op == "load" and 0 < access.value < 32
        words = [access.op[0] + _WIDTHS[abs(access.value)][0] + ("u" if is_unsigned else "")]
        if access.args[0].args:
            words.append("indexed")
        words += _words(main.args[2]) if main.op == "store" else _words(main, skipping=access)
    elif main.op == "branch":
        test = main.args[0]
        step = None if candidate.term is main else candidate.term.args[2]
        words = [f"b{test.op}", *(word for arg in test.args for word in _words(arg, step))]
        if words[1:] == [] and candidate.term is main:
            words.append("imm")
    elif candidate.term is not main:
        return ".".join([*_words(main), "pair"])
    elif standard := standard_equivalent(candidate):
        words = ["x", standard.mnemonic]
    else:
        idiom = next((name for name, f in _IDIOMS.items() if _behaves_as(candidate, f)), None)
        words = [idiom] if idiom else _words(main)
    if candidate.term is not main:
        words.append("step")
    if len(words) == 1 and words[0] not in _IDIOMS and not words[0][-1].isdigit():
        words.append("imm")
    return ".".join(words)


def _words(term: Term, skipping: Term | None = None) -> list[str]:
    counts: Counter[str] = Counter()
    for part in term.walk({*skipping.parts} if skipping else None):
        is_scaling = part.op == "sll" and part.args[0].op == "hole"
        if part.args and not is_scaling:
            counts[_SHORT.get(part.op, part.op)] += 1
    if len(counts) == 1 and len(term.args) > 2 and term.op in terms.ASSOCIATIVE:
        return [f"{term.op}{len(term.args)}"]
    last = _SHORT.get(term.op, term.op)
    chief = sorted(counts, key=lambda word: (word != last, -counts[word]))[:_MOST_WORDS]
    return sorted(chief, key=lambda word: (word == last, list(counts).index(word)))


def description_of(candidate: Candidate) -> str:
    main, names = candidate.main, candidate.immediate_names
    shared = [part for part in shared_parts(candidate.term) if part is not main]
    letters = {part: f"t{number}" for number, part in enumerate(shared, 1)}

    def text(term: Term, is_outer: bool = False) -> str:
        if term in letters and not is_outer:
            return letters[term]
        if term.op == "const":
            return number_text(term.value)
        if not term.args:
            return names[terms.hole_number(term)] if term.op == "hole" else f"rs{term.value + 1}"
        if term.op in ("load", "store"):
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
    """Those that are used more than once, and so deserve a name."""
    uses = Counter(arg for part in term.walk() for arg in part.args)
    return [part for part in term.walk() if part.args and uses[part] > 1]


def number_text(number: int) -> str:
    return str(signed(number)) if -2048 <= signed(number) < 255 else f"{number:#x}"


@cache
def standard_equivalent(candidate: Candidate) -> Instruction | None:
    """An instruction of a standard extension that gives the same results on trial inputs."""
    parts = list(candidate.term.walk())
    if not candidate.term.is_pure:
        return None
    has_amount = len(candidate.source_names) == 1
    for instruction in sorted(widened(STANDARD_ISA), key=lambda i: _has_amount(i) != has_amount):
        if instruction.mnemonic not in STANDARD_ISA.by_mnemonic:
            constants = [part.value for part in parts if part.op == "const"]
            amounts = {*constants, *((c & -c).bit_length() - 1 for n in constants for c in (n, ~n))}
            for amount in [*amounts & {*range(32)}, None] if _has_amount(instruction) else [None]:
                if _behaves_as(candidate, _standard(instruction, amount)):
                    return instruction
    return None


def _has_amount(instruction: Instruction) -> bool:
    return any(operand.kind == "immediate" for operand in instruction.operands)


def _standard(instruction: Instruction, amount: int | None) -> Callable[[int, int, int], int]:
    def result(first: int, second: int, _: int) -> int:
        operands = terms.const(first), terms.const(second if amount is None else amount)
        term = terms.operation(instruction.mnemonic, *operands)
        return term.value if term else first + second + 1

    return result


def _behaves_as(candidate: Candidate, function: Callable[[int, int, int], int]) -> bool:
    return any(
        all(function(*(row[n] for n in order)) & WORD == row[3] for row in _trials(candidate))
        for order in permutations(range(3))
    )


@cache
def _trials(candidate: Candidate) -> list[tuple[int, ...]]:
    """Three operands, which are its sources and then its immediates' values, and the result."""
    return list(_drawn_trials(candidate))


def _drawn_trials(candidate: Candidate) -> Iterator[tuple[int, ...]]:
    draw = random.Random(0)
    for trial in range(_TRIALS):
        numbers = [draw.choice(_CORNERS) if trial % 2 else draw.getrandbits(32) for _ in range(3)]
        count = len(candidate.source_names)
        filled = {terms.source(n): terms.const(numbers[n]) for n in range(count)}
        for number, hole in enumerate(candidate.holes):
            if isinstance(hole, Immediate):
                field = draw.getrandbits(hole.bits)
                filled[hole.term(number)] = terms.const(field)
                numbers.insert(count, field << hole.scale & WORD)
        yield *numbers[:3], terms.substituted(candidate.term, filled).value
