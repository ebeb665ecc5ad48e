"""Lowers a stream's element expressions to loops over LLVM vectors, a chunk of elements at a time.

LLVM splits those vectors to fit whatever the host has. The last, partial chunk reads past the end
of its vectors (the arena is padded for it) and masks what it writes and sums. A chunk holds all
of its elements' partners: in a stream that has parts, it takes a piece from each.
"""

from collections.abc import Callable, Iterable

from rvhd.isa import Value
from rvhd.isa.behaviour import VARYING, Stream, Vector
from rvhd.native import Function, Term
from rvhd.simulator.engine.expressions import Expressions

_SHORTEST_CHUNK = 64
#: The elements from each part.
_SHORTEST_PIECE = 32
#: A term of up to so many bits is summed in 32, which leaves room for at least 32 chunks.
_WIDEST_NARROW_TERM = 26
#: The partial sums are drained after at most so many chunks.
_MAX_UNDRAINED = 1 << 20
_BITWISE = frozenset(("element", "and", "or", "xor", "view"))


def stream_elements(f: Function, stream: Stream, length: str, scalars: Expressions) -> str:
    """Process `length` elements, at least one, and give the sum."""
    loops = _Loops(f, stream, length, scalars)
    total = f.variable("i64", 0)
    whole_chunks = f.let(f"udiv i64 {length}, {loops.size}")
    with f.loop(0, whole_chunks, loops.safe_chunks) as first:
        limit = f.let(f"add i64 {first}, {loops.safe_chunks}")
        with f.loop(first, f.let(f"call i64 @llvm.umin(i64 {limit}, i64 {whole_chunks})")) as index:
            loops.chunk(index, None)
        loops.drain(total)
    if stream.granule % loops.size:
        left = f.let(f"urem i64 {length}, {loops.size}")
        with f.when(f.let(f"icmp ne i64 {left}, 0"), None):
            loops.chunk(whole_chunks, left)
            loops.drain(total)
    return f.load("i64", total)


def _chunk_size(stream: Stream) -> int:
    return max(_SHORTEST_CHUNK, stream.group, stream.parts * _SHORTEST_PIECE)


def _signed_bits(value: Value, is_signed: bool) -> int:
    """An upper bound on the bits that the value needs in two's complement."""
    if value.op == "zext":
        return value.args[0].width + 1
    if value.op == "sext" and is_signed:
        return value.args[0].width
    if value.op == "mul" and is_signed:
        return min(value.width, sum(_signed_bits(arg, True) for arg in value.args))
    return value.width if is_signed else value.width + 1


def _constants(numbers: Iterable[int], type: str) -> str:
    return f"<{', '.join(f'{type} {number}' for number in numbers)}>"


def _indices(indices: Iterable[int], type: str = "i32") -> str:
    listed = list(indices)
    return f"<{len(listed)} x {type}> {_constants(listed, type)}"


class _Elements(Expressions):
    """Lowers an expression for a whole chunk. If `packed`, a chunk of bits is one i64."""

    def __init__(
        self,
        f: Function,
        stream: Stream,
        known: dict[int, Term],
        inputs: Callable[[Value], Term],
        packed: bool,
    ) -> None:
        super().__init__(f, inputs)
        self._lowered = dict(known)
        self._packed = packed
        self._size = _chunk_size(stream)
        self._has_parts = stream.parts > 1

    def lower(self, value: Value) -> Term:
        if value.op not in ("partner", "is_second"):
            return super().lower(value)
        distance = self._size // value.detail if self._has_parts else value.detail
        if value.op == "is_second":
            return _constants((i // distance % 2 for i in range(self._size)), "i1")
        type, own = self.type(value.width), self(value.args[0])
        partners = _indices(i ^ distance for i in range(self._size))
        return self.f.let(f"shufflevector {type} {own}, {type} poison, {partners}")

    def type(self, width: int) -> str:
        return "i64" if self._packed else f"<{self._size} x i{width}>"

    def number(self, number: int, width: int) -> Term:
        return f"splat (i{width} {number})"

    def look_up(self, table: str, index: Term, width: int) -> Term:
        """One element at a time, through the stack. Entries are whole bytes; see `widening`."""
        f = self.f
        indices, entries = f.variable(self.type(32), index), f.variable(self.type(width), "poison")
        with f.loop(0, self._size) as position:
            one = f.load("i32", f.let(f"getelementptr i32, ptr {indices}, i64 {position}"))
            place = f.let(f"getelementptr i{width}, ptr {entries}, i64 {position}")
            f.store(f"i{width}", super().look_up(table, one, width), place)
        return f.load(self.type(width), entries)


class _Loops:
    def __init__(self, f: Function, stream: Stream, length: str, scalars: Expressions) -> None:
        self.f = f
        self._stream = stream
        self._length = length
        self.size = _chunk_size(stream)
        roots = [root for root in (stream.result, stream.summand) if root is not None]
        varying: dict[int, Value] = {}
        for node in (node for root in roots for node in root.walk()):
            if node.op in VARYING or any(id(arg) in varying for arg in node.args):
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

        # Sums gather in narrow accumulators, which are drained before they can overflow.
        summand = stream.summand
        bits = 1 if summand is None else _signed_bits(summand, summand.is_signed)
        if bits <= _WIDEST_NARROW_TERM:
            self._sum_width = 32
            self.safe_chunks = min(1 << 31 - bits, _MAX_UNDRAINED)
        else:
            self._sum_width = 64
            self.safe_chunks = _MAX_UNDRAINED
        self._sum_type = "i64" if self._packed else f"<{self.size // 2} x i{self._sum_width}>"
        self._partial = f.variable(self._sum_type, "zeroinitializer")

    def chunk(self, index: Term, count: str | None) -> None:
        """Process a chunk, or only its first `count` elements."""
        f, stream = self.f, self._stream
        sources = [self._read(source, index) for source in stream.sources]

        def inputs(value: Value) -> Term:
            return (
                self._element_indices(index) if value.op == "index" else sources[int(value.detail)]
            )

        lower = _Elements(f, stream, self._uniform, inputs, self._packed)

        def masked(value: Value) -> Term:
            if count is None:
                return lower(value)
            type = lower.type(value.width)
            if self._packed:
                mask = f.let(f"sub i64 {f.let(f'shl i64 1, {count}')}, 1")
                return f.let(f"and i64 {lower(value)}, {mask}")
            mask = self._first(count, self.size)
            return f.let(f"select {mask}, {type} {lower(value)}, {type} zeroinitializer")

        if stream.summand is not None:
            self._add(masked(stream.summand), stream.summand)
        if stream.destination and stream.result is not None:
            type = lower.type(stream.result.width)
            self._write(stream.destination, index, f"{type} {masked(stream.result)}", count)

    def drain(self, total: str) -> None:
        f, sums = self.f, self.f.load(self._sum_type, self._partial)
        if not self._packed:
            wide = f"<{self.size // 2} x i64>"
            if self._sum_width < 64:
                sums = f.let(f"sext {self._sum_type} {sums} to {wide}")
            sums = f.let(f"call i64 @llvm.vector.reduce.add({wide} {sums})")
        f.store("i64", f.let(f"add i64 {f.load('i64', total)}, {sums}"), total)
        f.store(self._sum_type, "zeroinitializer", self._partial)

    def _spread(self, value: Term, width: int) -> str:
        if self._packed:
            return self.f.let(f"sext i1 {value} to i64")
        return self.f.splat(value, f"i{width}", self.size)

    def _element_indices(self, index: Term) -> str:
        """The index of each of the chunk's elements in its vector."""
        f, parts = self.f, self._stream.parts
        piece = self.size // parts
        first = self._spread(f.let(f"mul i32 {f.let(f'trunc i64 {index} to i32')}, {piece}"), 32)
        numbers = f.let(f"add {_indices(i % piece for i in range(self.size))}, {first}")
        part_length = f.let(f"udiv i32 {f.let(f'trunc i64 {self._length} to i32')}, {parts}")
        owners = _indices(i // piece for i in range(self.size))
        starts = f.let(f"mul {owners}, {self._spread(part_length, 32)}")
        return f.let(f"add <{self.size} x i32> {numbers}, {starts}")

    def _first(self, count: str, size: int) -> str:
        """A typed mask of the first `count` of `size` elements."""
        limit = self.f.splat(self.f.let(f"trunc i64 {count} to i8"), "i8", size)
        return f"<{size} x i1> " + self.f.let(f"icmp ult {_indices(range(size), 'i8')}, {limit}")

    def _address(self, vector: Vector, offset: Term) -> str:
        return self.f.at(offset, self.f.at(self.f.wide(f"%{vector.pointer}")))

    def _pieces(self, vector: Vector, index: Term) -> list[str]:
        """The chunk's address in each part."""
        f, parts = self.f, self._stream.parts
        offsets = [f.let(f"mul i64 {index}, {self.size * vector.width // 8 // parts}")]
        part_size = f.let(
            f"udiv i64 {f.let(f'mul i64 {self._length}, {vector.width}')}, {8 * parts}"
        )
        while len(offsets) < parts:
            offsets.append(f.let(f"add i64 {offsets[-1]}, {part_size}"))
        return [self._address(vector, offset) for offset in offsets]

    def _joined(self, addresses: list[str], width: int, count: int) -> str:
        """`count` elements, loaded in equal pieces."""
        if len(addresses) == 1:
            return self.f.load(f"<{count} x i{width}>", addresses[0])
        middle, half = len(addresses) // 2, f"<{count // 2} x i{width}>"
        low, high = (
            self._joined(a, width, count // 2) for a in (addresses[:middle], addresses[middle:])
        )
        return self.f.let(f"shufflevector {half} {low}, {half} {high}, {_indices(range(count))}")

    def _last_element(self, vector: Vector, length: str) -> str:
        f = self.f
        bit = f.let(f"mul i64 {f.let(f'sub i64 {length}, 1')}, {vector.width}")
        around = f.load("i64", self._address(vector, f.let(f"lshr i64 {bit}, 3")))
        lowest = f.let(f"lshr i64 {around}, {f.let(f'and i64 {bit}, 7')}")
        return f.let(f"trunc i64 {lowest} to i{vector.width}")

    def _read(self, vector: Vector, index: Term) -> str:
        f, width = self.f, vector.width
        pieces, elements = self._pieces(vector, index), f"<{self.size} x i{width}>"
        if width >= 8 and not vector.rotated:
            return self._joined(pieces, width, self.size)
        whole = f"i{self.size * width}"
        bits = f.load(whole, pieces[0])
        if vector.rotated:
            carried = f.load(f"i{width}", self._previous[vector])
            top = f.let(f"lshr {whole} {bits}, {(self.size - 1) * width}")
            f.store(f"i{width}", f.let(f"trunc {whole} {top} to i{width}"), self._previous[vector])
            moved = f.let(f"shl {whole} {bits}, {width}")
            bits = f.let(f"or {whole} {moved}, {f.let(f'zext i{width} {carried} to {whole}')}")
        if self._packed:
            return bits
        if width not in (2, 4):
            return f.let(f"bitcast {whole} {bits} to {elements}")
        # No host has such elements, and LLVM would take them apart one by one.
        packed, per_byte = f"<{self.size * width // 8} x i8>", 8 // width
        octets = f.let(f"bitcast {whole} {bits} to {packed}")
        owners = _indices(i // per_byte for i in range(self.size))
        spread = f.let(f"shufflevector {packed} {octets}, {packed} poison, {owners}")
        shifts = _constants((i % per_byte * width for i in range(self.size)), "i8")
        lowest = f.let(f"lshr <{self.size} x i8> {spread}, {shifts}")
        return f.let(f"trunc <{self.size} x i8> {lowest} to {elements}")

    def _write(self, vector: Vector, index: Term, typed: str, count: str | None) -> None:
        f, size = self.f, self.size * vector.width // 8
        pieces, octets = self._pieces(vector, index), f"<{size} x i8>"
        data = f.let(f"bitcast {typed} to {octets}")
        if count is not None:
            bits = f.let(f"add i64 {f.let(f'mul i64 {count}, {vector.width}')}, 7")
            mask = self._first(f.let(f"lshr i64 {bits}, 3"), size)
            data = f.let(f"select {mask}, {octets} {data}, {octets} {f.load(octets, pieces[0])}")
        each = size // len(pieces)
        for start, address in zip(range(0, size, each), pieces, strict=True):
            chosen = _indices(range(start, start + each))
            piece = f.let(f"shufflevector {octets} {data}, {octets} poison, {chosen}")
            f.store(f"<{each} x i8>", piece, address)

    def _add(self, terms: Term, summand: Value) -> None:
        f, type = self.f, self._sum_type
        if self._packed:
            terms = f.let(f"call i64 @llvm.ctpop(i64 {terms})")
            terms = f.let(f"sub i64 0, {terms}") if summand.is_signed else terms
        else:
            wide = f"<{self.size} x i{self._sum_width}>"
            if summand.width != self._sum_width:
                widen = "sext" if summand.is_signed else "zext"
                cast = "trunc" if summand.width > self._sum_width else widen
                terms = f.let(f"{cast} <{self.size} x i{summand.width}> {terms} to {wide}")
            # Adding neighbours is the pattern of the hosts' multiply-add instructions.
            halves = (_indices(range(first, self.size, 2)) for first in (0, 1))
            even, odd = (f.let(f"shufflevector {wide} {terms}, {wide} poison, {h}") for h in halves)
            terms = f.let(f"add {type} {even}, {odd}")
        f.store(type, f.let(f"add {type} {f.load(type, self._partial)}, {terms}"), self._partial)
