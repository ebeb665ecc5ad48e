"""Where a streaming instruction's vectors lie, and whether it may run.

Both are found in its first cycle, and registered. So a fault is taken in the second.
"""

from collections.abc import Iterator, Mapping

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from rvhd.isa import VECTOR_ALIGNMENT, Instruction
from rvhd.isa.behaviour import ELEMENT_WIDTHS, PART_COUNTS, STRIDE_BITS, Stream, Vector
from rvhd.isa.csrs import Cause
from rvhd.rtl_model.modules.decoder import PORT_OPERANDS, Controls, Operation, port_operand
from rvhd.rtl_model.modules.logic import any_of, delayed, gate, one_hot, register, wire
from rvhd.rtl_model.modules.memory_switch import memory_at
from rvhd.rtl_model.ports import MEMORIES, VECTOR_PROBES
from rvhd.simulator.layout import PAGE_BITS

A, B, OUT = VECTOR_PROBES
#: How many beats a line of a vector can last.
RATIOS = (1, 2, 4, 8, 16, 32)
#: Xhd's one shape of matrix: eight rows, with the stride in rd.
ROW_BITS = 3
_BLOCK_BITS = exact_log2(VECTOR_ALIGNMENT)


def source_ports(stream: Stream) -> tuple[str, ...]:
    """The port that reads each source. Only the first can take a matrix."""
    is_swapped = any(source.stride for source in stream.sources[1:])
    return (B, A) if is_swapped else (A, B)[: len(stream.sources)]


def shape_lines(instruction: Instruction) -> Iterator[str]:
    """The control lines that give each vector's pointer and element width, as declared."""
    stream = instruction.effects.stream
    if stream is None:
        return
    vectors = dict(zip(source_ports(stream), stream.sources, strict=True))
    if stream.destination:
        vectors[OUT] = stream.destination
    yield from ("stream", f"widest_{stream.widest}")
    if stream.granule > 1 and not instruction.is_user_defined:
        yield f"granule_{stream.granule}"
    if stream.parts > 1:
        yield f"parts_{stream.parts}"
    if instruction.is_user_defined:
        yield from _users_lines(instruction, vectors)
    elif stream.row_sums:
        yield "matrix"
    for name, vector in vectors.items():
        pointer = port_operand(instruction, vector.pointer)
        yield from (name, f"{name}_at_{pointer}", f"{name}_width_{vector.width}")
        yield f"{name}_lasts_{stream.widest // vector.width}"
        if name != OUT and stream.destination and stream.destination.width == vector.width:
            yield f"{name}_in_place"


def _users_lines(instruction: Instruction, vectors: Mapping[str, Vector]) -> Iterator[str]:
    if next(iter(vectors)) == B:
        yield "swapped"
    for name, vector in vectors.items():
        if vector.rotated:
            yield f"{name}_rotated"
        if vector.stride:
            yield from (
                f"rows_{vector.rows}",
                f"stride_at_{port_operand(instruction, vector.stride)}",
            )


class StreamShape(Elaboratable):
    """`unmet` says that the requirements of a user's stream do not hold."""

    def __init__(
        self,
        operation: Operation,
        controls: Controls,
        length: Value,
        ports: Mapping[str, Signal],
        unmet: Value,
    ) -> None:
        self._operation = operation
        self._controls = controls
        self._length = length
        self._ports = ports
        self._unmet = unmet
        self.pointers = {name: Signal(32, name=f"{name}_pointer") for name in VECTOR_PROBES}
        #: The index of the last bit of each vector, and of the widest.
        self.last_bits = {
            name: Signal(len(length) + 5, name=f"{name}_last_bit")
            for name in (*VECTOR_PROBES, "widest")
        }
        #: A bit for each memory, set for the one that holds the vector.
        self.memories = {name: Signal(len(MEMORIES), name=f"{name}_in") for name in VECTOR_PROBES}
        self.stride = Signal(STRIDE_BITS)
        self.empty = Signal()
        #: The first cycle, which the unit marks, and whether a fault is found in it.
        self.checking = Signal()
        self.refusing = Signal()
        self.fault = Signal(name="stream_fault")
        self.cause = Signal(4, name="stream_cause")
        self.fault_address = Signal(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, ports = self._controls, self._ports
        last_element = wire(m, "last_element", (self._length - 1)[: len(self._length)])
        m.d.comb += self.empty.eq(self._length == 0)
        for name, last_bit in self.last_bits.items():
            prefix = name if name == "widest" else f"{name}_width"
            choices = (
                (controls[f"{prefix}_{width}"], Cat(Const(width - 1, shift), last_element))
                for shift, width in enumerate(ELEMENT_WIDTHS)
            )
            m.d.comb += last_bit.eq(one_hot(*choices))

        stride = wire(m, "whole_stride", gate(controls["matrix"], self._operation.source("rd")))
        m.d.comb += self.stride.eq(any_of([stride, self._register("stride")]))
        rows_overlap = self._stride_blocks() <= self._row_blocks()
        bad_stride = stride[:_BLOCK_BITS].any() | stride[STRIDE_BITS:].any() | rows_overlap

        # Vectors start on a block, so they share a byte exactly if they share a block.
        used, first, last, misaligned, absent = {}, {}, {}, {}, {}
        for name, pointer in self.pointers.items():
            used[name] = wire(m, f"{name}_used", controls[name] & ~self.empty)
            first[name] = pointer[_BLOCK_BITS:]
            last[name] = wire(m, f"{name}_last_block", self._last_block(name, first[name]))
            misaligned[name] = used[name] & pointer[:_BLOCK_BITS].any()
            absent[name] = used[name] & (ports[f"{name}_absent"] | last[name][-1])
            memory = memory_at(m, pointer, ports[f"{name}_off_chip"])
            m.d.comb += [
                pointer.eq(self._register(name)),
                self.memories[name].eq(register(m, f"{name}_memory", memory, self.checking)),
                ports[f"{name}_probe"].eq(used[name]),
                ports[f"{name}_first_page"].eq(pointer[PAGE_BITS:]),
                ports[f"{name}_last_page"].eq(last[name][PAGE_BITS - _BLOCK_BITS :]),
            ]
        overlap = used[OUT] & any_of(
            used[name]
            & (first[name] <= last[OUT])
            & (first[OUT] <= last[name])
            & ~(controls[f"{name}_in_place"] & (first[name] == first[OUT]))
            for name in (A, B)
        )

        remainders = ((controls[f"granule_{1 << n}"], self._length[:n].any()) for n in range(10))
        ragged = one_hot(*remainders, (controls["matrix"], used[A] & bad_stride))
        ragged = wire(m, "ragged", any_of([ragged, self._unmet]))
        illegal = wire(m, "illegal", overlap | ragged)
        any_misaligned = wire(m, "misaligned", any_of(misaligned.values()) & ~ragged)
        m.d.comb += self.refusing.eq(any_of([any_misaligned, illegal, *absent.values()]))
        faults = {n: Mux(any_misaligned, misaligned[n], absent[n]) for n in VECTOR_PROBES}
        self._take_fault(m, faults, any_misaligned, illegal)
        return m

    def _stride_blocks(self) -> Value:
        return self.stride[_BLOCK_BITS:]

    def _row_blocks(self) -> Value:
        """The index of the last block in a row of Xhd's matrix."""
        return self.last_bits[A][_BLOCK_BITS + 3 + ROW_BITS :]

    def _last_block(self, name: str, first: Value) -> Value:
        """The number of the vector's last block. A matrix ends with its last row."""
        controls = self._controls
        blocks = self.last_bits[name][_BLOCK_BITS + 3 :]
        end = first + blocks
        if name != A:
            return end
        if "matrix" in controls:
            blocks = Mux(controls["matrix"], self._row_blocks(), blocks)
            end = (first + blocks + self._stride_blocks() * ((1 << ROW_BITS) - 1))[: len(end)]
        for rows in PART_COUNTS:
            if f"rows_{rows}" in controls:
                in_row = self.last_bits[A][_BLOCK_BITS + 3 + exact_log2(rows) :]
                last_row = first + self._stride_blocks() * (rows - 1)
                end = Mux(controls[f"rows_{rows}"], (last_row + in_row)[: len(end)], end)
        return end

    def _take_fault(
        self, m: Module, faults: dict[str, Value], any_misaligned: Value, illegal: Value
    ) -> None:
        """Register which vectors are at fault, and give the cause and the address a cycle later."""
        controls = self._controls
        if "swapped" in controls:  # the source that was declared first is blamed first
            faults[A] &= ~(controls["swapped"] & faults[B])
        culprit = {n: register(m, f"{n}_faults", faults[n], self.checking) for n in VECTOR_PROBES}
        any_misaligned = register(m, "was_misaligned", any_misaligned, self.checking)
        illegal = register(m, "was_illegal", illegal, self.checking)
        in_source = culprit[A] | culprit[B]
        cause = Mux(
            any_misaligned,
            Mux(in_source, Cause.MISALIGNED_LOAD, Cause.MISALIGNED_STORE),
            Mux(
                illegal,
                Cause.ILLEGAL_INSTRUCTION,
                Mux(in_source, Cause.LOAD_FAULT, Cause.STORE_FAULT),
            ),
        )
        pointers = self.pointers
        address = Mux(culprit[A], pointers[A], Mux(culprit[B], pointers[B], pointers[OUT]))
        m.d.comb += [
            self.fault.eq(delayed(m, "refused", self.checking & self.refusing)),
            self.cause.eq(cause),
            self.fault_address.eq(gate(self.fault, address)),
        ]

    def _register(self, role: str) -> Value:
        """The contents of the operand that has this role."""
        lines = {operand: f"{role}_at_{operand}" for operand in PORT_OPERANDS}
        return one_hot(
            *(
                (self._controls[line], self._operation.source(operand))
                for operand, line in lines.items()
                if line in self._controls
            )
        )
