"""Lowers a stream's element expressions to loops over LLVM vectors, 64 elements at a time.

LLVM splits those vectors to fit whatever the host has. The last, partial chunk reads past the end
of its vectors (the arena is padded for it) and masks what it writes and sums.
"""

from collections.abc import Iterable

from rvhd.isa import Value
from rvhd.isa.behaviour import Stream, Vector
from rvhd.native import Function, Term
from rvhd.simulator.engine.expressions import Expressions

CHUNK = 64
_BITWISE = frozenset(("element", "and", "or", "xor", "view"))


def stream_elements(f: Function, stream: Stream, length: str, scalars: Expressions) -> str:
    """Process `length` elements, at least one, and give the sum."""
    loops = _Loops(f, stream, length, scalars)
    total = f.variable("i64", 0)
    whole_chunks = f.let(f"udiv i64 {length}, {CHUNK}")
    with f.loop(0, whole_chunks, loops.safe_chunks) as first:
        limit = f.let(f"add i64 {first}, {loops.safe_chunks}")
        with f.loop(first, f.let(f"call i64 @llvm.umin(i64 {limit}, i64 {whole_chunks})")) as index:
            loops.chunk(index, None)
        loops.drain(total)
    left = f.let(f"urem i64 {length}, {CHUNK}")
    with f.when(f.let(f"icmp ne i64 {left}, 0"), None):
        loops.chunk(whole_chunks, left)
        loops.drain(total)
    return f.load("i64", total)


def _signed_bits(value: Value, is_signed: bool) -> int:
    """An upper bound on the bits that the value needs in two's complement."""
    if value.op == "zext":
        return value.args[0].width + 1
    if value.op == "sext" and is_signed:
        return value.args[0].width
    if value.op == "mul" and is_signed:
        return min(value.width, sum(_signed_bits(arg, True) for arg in value.args))
    return value.width if is_signed else value.width + 1


def _indices(indices: Iterable[int], type: str = "i32") -> str:
    listed = [f"{type} {index}" for index in indices]
    return f"<{len(listed)} x {type}> <{', '.join(listed)}>"


class _Elements(Expressions):
    """Lowers an expression for a whole chunk. `packed`, a chunk of bits is one i64."""

    def __init__(self, f: Function, known: dict[int, Term], sources: list[str], packed: bool):
        super().__init__(f, lambda element: sources[element.detail])
        self._lowered = dict(known)
        self._packed = packed

    def type(self, width: int) -> str:
        return "i64" if self._packed else f"<{CHUNK} x i{width}>"

    def number(self, number: int, width: int) -> Term:
        return f"splat (i{width} {number})"

    def look_up(self, table: str, index: Term, width: int) -> Term:
        """One element at a time, through the stack. Entries are whole bytes; see `widening`."""
        f = self.f
        indices, entries = f.variable(self.type(32), index), f.variable(self.type(width), "poison")
        with f.loop(0, CHUNK) as lane:
            one = f.load("i32", f.let(f"getelementptr i32, ptr {indices}, i64 {lane}"))
            place = f.let(f"getelementptr i{width}, ptr {entries}, i64 {lane}")
            f.store(f"i{width}", super().look_up(table, one, width), place)
        return f.load(self.type(width), entries)


class _Loops:
    def __init__(self, f: Function, stream: Stream, length: str, scalars: Expressions) -> None:
        self.f = f
        self._stream = stream
        roots = [root for root in (stream.result, stream.summand) if root is not None]
        varying: dict[int, Value] = {}
        for node in (node for root in roots for node in root.walk()):
            if node.op == "element" or any(id(arg) in varying for arg in node.args):
                varying[id(node)] = node
        self._packed = all(node.width == 1 for node in (*roots, *varying.values())) and all(
            node.op in _BITWISE for node in varying.values()
        )
        # What is the same for every element is computed once, before the loop.
        operands = (*roots, *(arg for node in varying.values() for arg in node.args))
        self._uniform: dict[int, Term] = {
            id(node): self._spread(scalars(node), node.width)
            for node in operands
            if id(node) not in varying
        }
        self._previous = {
            source: f.variable(f"i{source.width}", self._last_element(source, length))
            for source in stream.sources
            if source.rotated
        }

        # Sums gather in narrow lanes, which are drained before they can overflow.
        summand = stream.summand
        bits = 1 if summand is None else _signed_bits(summand, summand.is_signed)
        self._sum_width = 32 if bits <= 26 else 64
        self.safe_chunks = 1 << min(31 - bits, 20) if bits <= 26 else 1 << 20
        self._sum_type = "i64" if self._packed else f"<{CHUNK // 2} x i{self._sum_width}>"
        self._partial = f.variable(self._sum_type, "zeroinitializer")

    def chunk(self, index: Term, count: str | None) -> None:
        """Process a chunk, or only its first `count` elements."""
        f, stream = self.f, self._stream
        sources = [self._read(source, index) for source in stream.sources]
        lower = _Elements(f, self._uniform, sources, self._packed)

        def masked(value: Value) -> Term:
            if count is None:
                return lower(value)
            type = lower.type(value.width)
            if self._packed:
                mask = f.let(f"sub i64 {f.let(f'shl i64 1, {count}')}, 1")
                return f.let(f"and i64 {lower(value)}, {mask}")
            mask = self._first(count, CHUNK)
            return f.let(f"select {mask}, {type} {lower(value)}, {type} zeroinitializer")

        if stream.summand is not None:
            self._add(masked(stream.summand), stream.summand)
        if stream.destination and stream.result is not None:
            type = lower.type(stream.result.width)
            self._write(stream.destination, index, f"{type} {masked(stream.result)}", count)

    def drain(self, total: str) -> None:
        f, sums = self.f, self.f.load(self._sum_type, self._partial)
        if not self._packed:
            wide = f"<{CHUNK // 2} x i64>"
            if self._sum_width < 64:
                sums = f.let(f"sext {self._sum_type} {sums} to {wide}")
            sums = f.let(f"call i64 @llvm.vector.reduce.add({wide} {sums})")
        f.store("i64", f.let(f"add i64 {f.load('i64', total)}, {sums}"), total)
        f.store(self._sum_type, "zeroinitializer", self._partial)

    def _spread(self, value: Term, width: int) -> str:
        if self._packed:
            return self.f.let(f"sext i1 {value} to i64")
        return self.f.splat(value, f"i{width}", CHUNK)

    def _first(self, count: str, size: int) -> str:
        """A typed mask of the first `count` of `size` lanes."""
        limit = self.f.splat(self.f.let(f"trunc i64 {count} to i8"), "i8", size)
        return f"<{size} x i1> " + self.f.let(f"icmp ult {_indices(range(size), 'i8')}, {limit}")

    def _address(self, vector: Vector, offset: Term) -> str:
        return self.f.at(offset, self.f.at(self.f.wide(f"%{vector.pointer}")))

    def _chunk_address(self, vector: Vector, index: Term) -> str:
        return self._address(vector, self.f.let(f"mul i64 {index}, {CHUNK * vector.width // 8}"))

    def _last_element(self, vector: Vector, length: str) -> str:
        f = self.f
        bit = f.let(f"mul i64 {f.let(f'sub i64 {length}, 1')}, {vector.width}")
        around = f.load("i64", self._address(vector, f.let(f"lshr i64 {bit}, 3")))
        lowest = f.let(f"lshr i64 {around}, {f.let(f'and i64 {bit}, 7')}")
        return f.let(f"trunc i64 {lowest} to i{vector.width}")

    def _read(self, vector: Vector, index: Term) -> str:
        f, width = self.f, vector.width
        address, elements = self._chunk_address(vector, index), f"<{CHUNK} x i{width}>"
        if width >= 8 and not vector.rotated:
            return f.load(elements, address)
        whole = f"i{CHUNK * width}"
        bits = f.load(whole, address)
        if vector.rotated:
            carried = f.load(f"i{width}", self._previous[vector])
            top = f.let(f"lshr {whole} {bits}, {(CHUNK - 1) * width}")
            f.store(f"i{width}", f.let(f"trunc {whole} {top} to i{width}"), self._previous[vector])
            moved = f.let(f"shl {whole} {bits}, {width}")
            bits = f.let(f"or {whole} {moved}, {f.let(f'zext i{width} {carried} to {whole}')}")
        if self._packed:
            return bits
        if width not in (2, 4):
            return f.let(f"bitcast {whole} {bits} to {elements}")
        # No host has such lanes, and LLVM would take them apart one by one.
        packed, per_byte = f"<{CHUNK * width // 8} x i8>", 8 // width
        octets = f.let(f"bitcast {whole} {bits} to {packed}")
        owners = _indices(i // per_byte for i in range(CHUNK))
        spread = f.let(f"shufflevector {packed} {octets}, {packed} poison, {owners}")
        shifts = _indices((i % per_byte * width for i in range(CHUNK)), "i8").partition("> ")[2]
        lowest = f.let(f"lshr <{CHUNK} x i8> {spread}, {shifts}")
        return f.let(f"trunc <{CHUNK} x i8> {lowest} to {elements}")

    def _write(self, vector: Vector, index: Term, typed: str, count: str | None) -> None:
        f, size = self.f, CHUNK * vector.width // 8
        address, octets = self._chunk_address(vector, index), f"<{size} x i8>"
        data = f.let(f"bitcast {typed} to {octets}")
        if count is not None:
            bits = f.let(f"add i64 {f.let(f'mul i64 {count}, {vector.width}')}, 7")
            mask = self._first(f.let(f"lshr i64 {bits}, 3"), size)
            data = f.let(f"select {mask}, {octets} {data}, {octets} {f.load(octets, address)}")
        f.store(octets, data, address)

    def _add(self, terms: Term, summand: Value) -> None:
        f, type = self.f, self._sum_type
        if self._packed:
            terms = f.let(f"call i64 @llvm.ctpop(i64 {terms})")
            terms = f.let(f"sub i64 0, {terms}") if summand.is_signed else terms
        else:
            wide = f"<{CHUNK} x i{self._sum_width}>"
            if summand.width != self._sum_width:
                widen = "sext" if summand.is_signed else "zext"
                cast = "trunc" if summand.width > self._sum_width else widen
                terms = f.let(f"{cast} <{CHUNK} x i{summand.width}> {terms} to {wide}")
            # Adding neighbours is the pattern of the hosts' multiply-add instructions.
            halves = (_indices(range(first, CHUNK, 2)) for first in (0, 1))
            even, odd = (f.let(f"shufflevector {wide} {terms}, {wide} poison, {h}") for h in halves)
            terms = f.let(f"add {type} {even}, {odd}")
        f.store(type, f.let(f"add {type} {f.load(type, self._partial)}, {terms}"), self._partial)
