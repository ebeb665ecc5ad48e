"""The ALU: one adder for sums, comparisons and addresses, another for targets relative to pc."""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal

from rvhd.rtl_model.modules.decoder import Operation, extended_field, field
from rvhd.rtl_model.modules.generated.operators import Loan
from rvhd.rtl_model.modules.logic import any_of, gate, one_hot, wire


class Alu(Elaboratable):
    def __init__(self, operation: Operation, loan: Loan) -> None:
        self._operation, self._loan = operation, loan
        self.result = Signal(32, name="alu_result")
        #: The second operand: rs2, or the immediate.
        self.right = Signal(32)
        self.sum = Signal(32)
        self.following_pc = Signal(32)
        self.taken = Signal()
        self.target = Signal(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pc, word, controls, (left, rs2, *_) = self._operation
        right = self.right
        immediates = ("imm12", "offset12", "shamt")
        immediate = one_hot(*((controls[f"has_{n}"], extended_field(word, n)) for n in immediates))
        m.d.comb += right.eq(Mux(controls["immediate"], immediate, rs2))

        subtract = controls["subtract"]
        augend, addend, carry = self._loan.replacing(left, Mux(subtract, ~right, right), subtract)
        carried = wire(m, "carried", augend + addend + carry)
        self._loan.answer(m, carried)
        differing = wire(m, "differing_bits", left ^ right)
        less = wire(m, "is_less", ~carried[32] ^ (controls["signed"] & differing[31]))
        holds = Mux(controls["equal"], differing == 0, less) ^ controls["invert"]

        upper = Cat(Const(0, 12), field(word, "imm20"))
        distance = one_hot(
            (controls["has_near"], extended_field(word, "near")),
            (controls["has_far"], extended_field(word, "far")),
            (controls["pc_relative"], upper),
        )
        relative = wire(m, "relative", (pc + distance)[:32])
        size = Mux(controls["compressed"], 2, 4) if "compressed" in controls else 4
        m.d.comb += [
            self.sum.eq(carried),
            self.following_pc.eq(pc + size),
            self.taken.eq(any_of([controls["jump"], gate(controls["branch"], holds)])),
            self.target.eq(Mux(controls["indirect"], Cat(0, self.sum[1:]), relative)),
            self.result.eq(
                one_hot(
                    (controls["sum"], self.sum),
                    (controls["less"], less),
                    (controls["upper"], upper),
                    (controls["pc_relative"], relative),
                    (controls["jump"], self.following_pc),
                    # `or` raises both of these.
                    (controls["xor"], differing),
                    (controls["and"], left & right),
                )
            ),
        ]
        return m
