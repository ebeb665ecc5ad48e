"""What an instruction's expressions read in the execute stage."""

from collections.abc import Mapping

from amaranth.hdl import Value

from rvhd import isa
from rvhd.isa.behaviour import State
from rvhd.isa.encoding import Operand
from rvhd.rtl_model.modules.decoder import Operation, port_operand
from rvhd.rtl_model.modules.generated.bits import ZERO, Bits, Net, constant_bits, resized


class Inputs:
    def __init__(self, operation: Operation, states: Mapping[State, Value]) -> None:
        self._operation = operation
        self._word = Net(operation.word).bits
        self.pc = Net(operation.pc).bits
        self._states = {state: Net(value).bits for state, value in states.items()}
        self._sources = {id(value): Net(value).bits for value in operation.sources}

    def read(self, instruction: isa.Instruction, node: isa.Value) -> Bits:
        if node.op == "const":
            return constant_bits(node.detail, node.width)
        if node.op == "state":
            return self._states[node.detail]
        if node.op == "register":
            return self._sources[id(self._operation.source(port_operand(instruction, node.detail)))]
        if node.op == "field":
            return self.field(instruction.operand(node.detail))
        return self.pc

    def field(self, operand: Operand) -> Bits:
        bits: Bits = ()
        for piece in operand.pieces:
            bits += (ZERO,) * (piece.value_bit - len(bits))
            bits += self._word[piece.word_bit : piece.word_bit + piece.length]
        return resized(bits, 32, operand.is_signed)
