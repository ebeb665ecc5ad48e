"""Joins the files: resolves their symbols, lays out their sections and fills in every address."""

from collections.abc import Sequence
from itertools import pairwise

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Fatal, Problem
from rvhd.assembler.expressions import (
    Expression,
    Operation,
    Relocation,
    Symbol,
    calculate,
    high_part,
    low_part,
    split,
)
from rvhd.assembler.fields import Field, OutOfRange
from rvhd.assembler.layout import SCRATCH_SECTIONS, Layout, OutputSection, gather
from rvhd.assembler.object_file import Context, ObjectFile
from rvhd.assembler.sections import Fixup, Section
from rvhd.assembler.source import Line
from rvhd.dialects import MemoryMap
from rvhd.isa.encoding import JALR
from rvhd.isa.sizes import BASE_SIZE

_HINTS = 20
_PRECEDENCE = {"local": 0, "weak": 1, "common": 2, "global": 3}


class _Undefined(Problem):
    def __init__(self, symbol: Symbol) -> None:
        super().__init__(f"undefined symbol '{symbol.name}'", symbol.name)
        self.symbol = symbol


def resolve_symbols(context: Context, objects: Sequence[ObjectFile]) -> dict[str, Symbol]:
    """Choose one definition of each shared name, and point the other mentions at it."""
    shared: dict[str, Symbol] = {}
    for obj in objects:
        for name, symbol in obj.symbols.items():
            if symbol.binding == "local" or not symbol.line:
                continue
            other = shared.setdefault(name, symbol)
            if other is not symbol and other.binding == symbol.binding == "global" and other.line:
                problem = Problem(f"'{name}' is already defined at {other.line.place}", name)
                context.diagnostics.add(symbol.line, problem)
            elif _precedence(symbol) > _precedence(other):
                shared[name] = symbol
    for obj in objects:
        for name, symbol in obj.symbols.items():
            if (symbol.binding != "local" or not symbol.line) and shared.get(name) is not symbol:
                symbol.target = shared.get(name)
    return shared


def _precedence(symbol: Symbol) -> tuple[int, int]:
    size = symbol.section.size if symbol.section and symbol.binding == "common" else 0
    return _PRECEDENCE[symbol.binding], size


class Linker:
    def __init__(self, context: Context, objects: Sequence[ObjectFile], memory: MemoryMap) -> None:
        self.context = context
        self.objects = objects
        #: Where the code starts.
        self.origin = memory.code
        self.problems: list[tuple[Line, Problem]] = []
        self._values: dict[Symbol, int | None] = {}
        #: What each `%pcrel_hi` spanned, by its address, for the `%pcrel_lo` that names it.
        self._distances: dict[int, int] = {}
        self._missing: set[Symbol] = set()
        self._limit = limits.IMAGE_END if self.origin < limits.IMAGE_END else (1 << 32) - 0x20000
        layout = Layout(gather([s for obj in objects for s in _loaded_sections(obj)]), memory)
        self.outputs = layout.outputs
        for _ in range(limits.LAYOUT_PASSES):
            self._values.clear()
            if not (unsettled := layout.relax(self.evaluate)):
                break
        if unsettled:
            self.problems.append((unsettled.line, Fatal("the size of this depends on itself")))
        self._check_addresses()
        self.contents = {} if self.problems else {o: self._content(o) for o in self.outputs}

    # Values

    def evaluate(self, expression: Expression, pc: int = 0) -> int:
        if isinstance(expression, Symbol):
            symbol = expression.target or expression
            if section := symbol.section:
                return section.address + symbol.offset + section.growth[symbol.frag]
            return self._named_value(symbol)
        if isinstance(expression, Operation):
            left, right = self.evaluate(expression.left, pc), self.evaluate(expression.right, pc)
            return calculate(expression.operator, left, right)
        if isinstance(expression, Relocation):
            return self._relocate(expression, pc)
        assert isinstance(expression, int)
        return expression

    def _named_value(self, symbol: Symbol) -> int:
        if symbol.value is None:
            if symbol not in self._values:
                provided = self.provided(symbol.name)
                if provided is None and symbol.binding != "weak":
                    raise _Undefined(symbol)
                self._values[symbol] = provided or 0
            return self._values[symbol] or 0
        if symbol not in self._values:
            self._values[symbol] = None
            try:
                self._values[symbol] = self.evaluate(symbol.value)
            except RecursionError:
                raise Problem(f"the definition of '{symbol.name}' nests too deeply") from None
            finally:
                if self._values[symbol] is None:
                    del self._values[symbol]
        value = self._values[symbol]
        if value is None:
            raise Problem(f"'{symbol.name}' is defined by itself", symbol.name)
        return value

    def _relocate(self, relocation: Relocation, pc: int) -> int:
        kind = relocation.kind
        value = self.evaluate(relocation.argument, pc)
        if kind == "pcrel_hi":
            value = self._distances[pc] = value - pc
        elif kind == "paired_lo":
            value = self._distances.get(pc - BASE_SIZE, 0)
        elif kind == "pcrel_lo":
            addend = split(relocation.argument)[1]
            if value - addend not in self._distances:
                raise Problem("%pcrel_lo takes the label of the auipc that has the %pcrel_hi")
            value = self._distances[value - addend] + addend
        elif kind.startswith("tprel"):
            value -= self._bounds(".tdata", ".tbss")[0]
        if kind == "tprel":
            return value
        return high_part(value) if kind.endswith("hi") else low_part(value)

    def provided(self, name: str) -> int | None:
        """The symbols that GNU ld's default script defines."""
        if name in ("end", "etext", "edata"):  # elsewhere, more likely a forgotten label
            return self.provided(f"_{name}") if self.context.choice.is_surely_gnu else None
        outputs = [output for output in self.outputs if output.name not in SCRATCH_SECTIONS]
        match name:
            case "__executable_start":
                return self.origin
            case "_etext" | "__etext":
                return max((o.end for o in self.outputs if o.kind == "code"), default=self.origin)
            case "_edata" | "__bss_start":
                return max((o.end for o in outputs if o.kind != "zero"), default=self.origin)
            case "_end" | "__BSS_END__" | "__bss_end":
                end = max((o.end for o in outputs), default=self.origin)
                return end + -end % 4
            case "__DATA_BEGIN__":
                return self._bounds(".data")[0]
            case "__SDATA_BEGIN__":
                return self._bounds(".sdata")[0]
            case "__global_pointer$":
                data = self._bounds(".data")[0]
                small = self._bounds(".sdata")[0]
                return min(small + 0x800, max(data + 0x800, (self.provided("_end") or 0) - 0x800))
            case "__tls_base":
                return self._bounds(".tdata", ".tbss")[0]
            case "__init_array_start" | "__fini_array_start":
                return self._bounds(f".{name[2:12]}")[0]
            case "__init_array_end" | "__fini_array_end":
                return self._bounds(f".{name[2:12]}")[1]
        return None

    def _bounds(self, *names: str) -> tuple[int, int]:
        found = [output for output in self.outputs if output.name in names]
        if found:
            return found[0].address, found[-1].end
        end = self.provided("_edata") or 0
        return end, end

    # Contents

    def _check_addresses(self) -> None:
        stored = 0
        used = sorted((o for o in self.outputs if o.end > o.address), key=lambda o: o.address)
        for output in used:
            stored += 0 if output.kind == "zero" else output.end - output.address
            if stored > limits.IMAGE_BYTES:
                self._refuse(
                    output, f"the image exceeds the limit of {limits.IMAGE_BYTES >> 20} MiB"
                )
            elif scratch := SCRATCH_SECTIONS.get(output.name):
                if output.end > scratch.stop:
                    self._refuse(output, f"{output.name} holds at most {len(scratch) >> 10} KiB")
            elif output.end > (1 << 32 if output.parts[0].origin else self._limit):
                self._refuse(output, f"the image passes the limit of {self._limit:#x}")
        for first, second in pairwise(used):
            if first.end > second.address:
                self._refuse(
                    second if second.parts[0].origin else first,
                    f"{second.name} at {second.address:#x} overlaps {first.name}, "
                    f"which ends at {first.end:#x}",
                )

    def _refuse(self, output: OutputSection, message: str) -> None:
        part = max(output.parts, key=lambda part: part.size)
        line = part.lines[0] if part.lines else self.objects[0].line
        if part.frags and not part.origin:
            line = max(part.frags, key=lambda frag: frag.size).line
        self.problems.append((line, Fatal(message)))

    def _content(self, output: OutputSection) -> bytes:
        if output.kind == "zero":
            for part in output.parts:
                for frag in part.frags:
                    try:
                        frag.check(self.evaluate)
                    except Problem as problem:
                        self._report(frag.line, problem)
            return b""
        image = bytearray(output.end - output.address)
        late: list[tuple[Section, Fixup]] = []
        for part in output.parts:
            self._copy(part, image, output.address)
            for fixup in part.fixups:
                value = fixup.expression
                if isinstance(value, Relocation) and value.kind == "pcrel_lo":
                    late.append((part, fixup))
                else:
                    self._apply(part, fixup, image, output.address)
        for part, fixup in late:
            self._apply(part, fixup, image, output.address)
        return bytes(image)

    def _copy(self, part: Section, image: bytearray, base: int) -> None:
        if part.kind == "zero":
            return
        pieces: list[bytes | bytearray] = []
        start = 0
        for frag, growth in zip(part.frags, part.growth, strict=False):
            pieces.append(part.data[start : frag.offset])
            start = frag.offset
            try:
                pieces.append(frag.content(part.address + start + growth, self.evaluate))
            except Problem as problem:
                pieces.append(bytes(frag.size))
                self._report(frag.line, problem)
        pieces.append(part.data[start:])
        image[part.address - base : part.address - base + part.size] = b"".join(pieces)

    def _apply(self, part: Section, fixup: Fixup, image: bytearray, base: int) -> None:
        offset, frag, field, expression, line = fixup
        address = part.address + offset + part.growth[frag]
        try:
            value = self.evaluate(expression, address)
            try:
                bits = field.bits(value, address)
            except OutOfRange as problem:
                assert isinstance(field, Field)
                bits = self.context.choice.wrapped_bits(field, value, problem)
        except Problem as problem:
            label = split(expression)[0]
            if isinstance(problem, OutOfRange) and label and (label.target or label).section:
                hint = f"'{label.name}' is an address: load it with 'la', or use %hi and %lo"
                problem = Problem(f"{problem.message}; {hint}", label.name)
            self._distances.setdefault(address, 0)  # spares its %pcrel_lo a second message
            self._report(line, problem)
            return
        start, end = address - base, address - base + field.size
        bits |= int.from_bytes(image[start:end], "little")
        if bits & 0x7F == JALR and _is_absent_function(expression):
            # GNU ld turns the pair into a plain jump to address zero.
            image[start - 3 : start] = image[start - 3] & 0x0F, 0, 0
            bits &= 0xFFF
        image[start:end] = bits.to_bytes(field.size, "little")

    def _report(self, line: Line, problem: Problem) -> None:
        if len(self.problems) >= limits.ERRORS:
            return
        if isinstance(problem, _Undefined):
            if problem.symbol in self._missing:
                return
            self._missing.add(problem.symbol)
            problem = self._explain(problem.symbol, line)
        self.problems.append((line, problem))

    def _explain(self, symbol: Symbol, line: Line) -> Problem:
        from rvhd.assembler.hints import undefined_symbol

        name = symbol.name
        owner = next((obj.file.name for obj in self.objects if obj.is_defined(name)), None)
        known = (
            other.name
            for obj in self.objects
            for other in obj.symbols.values()
            if other.line and (other.binding != "local" or obj.symbols.get(name) is symbol)
        )
        wants_hint = len(self._missing) <= _HINTS  # each takes a pass over all symbols
        return undefined_symbol(name, line.text, line.file.text, known if wants_hint else (), owner)


def _is_absent_function(expression: Expression) -> bool:
    match expression:
        case Relocation("paired_lo", Symbol(binding="weak", line=None, target=None)):
            return True
    return False


def _loaded_sections(obj: ObjectFile) -> list[Section]:
    """The sections that go into the image, each followed by its subsections."""
    first: dict[str, int] = {".text": 0, ".data": 1, ".bss": 2}
    kept = []
    for section in obj.sections.values():
        is_overridden = section.name.startswith("COMMON") and any(s.target for s in section.labels)
        if section.kind != "dropped" and not is_overridden:
            first.setdefault(section.name, len(first))
            kept.append(section)
        else:  # it is never laid out, but something may name its labels
            section.growth = [0] * (len(section.frags) + 1)
    return sorted(kept, key=lambda section: (first[section.name], section.subsection))
