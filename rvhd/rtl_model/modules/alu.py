"""The ALU: one adder for sums, comparisons and addresses, another for targets relative to pc.

The standard extensions add selectors before the adder and after it. Zba shifts the left operand.
Zbs makes the right one a single bit, and Zbb inverts it as a subtraction does. A minimum or maximum
is picked by the branches' comparison. An atomic instruction takes the word from memory as its left.
"""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.decoder import Operation, extended_field, field
from rvhd.rtl_model.modules.generated.operators import Loan
from rvhd.rtl_model.modules.logic import any_of, gate, one_hot, wire


class Alu(Elaboratable):
    def __init__(self, operation: Operation, loan: Loan) -> None:
        self._operation = operation
        self._loan = loan
        self.result = Signal(32, name="alu_result")
        #: The second operand: rs2, or the immediate.
        self.right = Signal(32)
        #: What an atomic instruction has read.
        self.old_word = Signal(32)
        self.sum = Signal(32)
        self.following_pc = Signal(32)
        self.taken = Signal()
        self.target = Signal(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pc, word, controls, (rs1, rs2, *_) = self._operation
        immediates = ("imm12", "offset12", "shamt")
        immediate = one_hot(*((controls[f"has_{n}"], extended_field(word, n)) for n in immediates))
        m.d.comb += self.right.eq(Mux(controls["immediate"], immediate, rs2))
        left, right = self._operands(m, rs1)

        subtract = controls["subtract"]
        addend = Mux(controls.any("subtract", "complement"), ~right, right)
        if "complement" in controls:
            addend = wire(m, "addend", addend)
        mask = addend if "complement" in controls else right
        augend, addend, carry = self._loan.replacing(left, addend, subtract)
        carried = wire(m, "carried", augend + addend + carry)
        self._loan.answer(m, carried)
        differing = wire(m, "differing_bits", left ^ mask)
        signs_differ = left[31] ^ right[31] if "complement" in controls else differing[31]
        less = wire(m, "is_less", ~carried[32] ^ (controls["signed"] & signs_differ))
        holds = Mux(controls["equal"], differing == 0, less) ^ controls["invert"]
        picks_left = any_of(
            [
                gate(controls["extreme"], holds),
                gate(controls["unless_zero"], right.any() ^ controls["invert"]),
            ]
        )
        picks_right = any_of([gate(controls["extreme"], ~holds), controls["pass_right"]])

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
                    (controls["and"], left & mask),
                    (controls["test"], (left & mask).any()),
                    (wire(m, "picks_left", picks_left), left),
                    (wire(m, "picks_right", picks_right), right),
                )
            ),
        ]
        return m

    def _operands(self, m: Module, rs1: Value) -> tuple[Value, Value]:
        controls = self._operation.controls
        others = {f"scale_{places}": rs1.shift_left(places)[:32] for places in (1, 2, 3)}
        others["modify"] = self.old_word
        left: Value = rs1
        if any(line in controls for line in others):
            choices = [(controls[line], value) for line, value in others.items()]
            left = wire(m, "left", one_hot((~controls.any(*others), rs1), *choices))
        right: Value = self.right
        if "one_bit" in controls:
            bit = Const(1, 1) << gate(controls["one_bit"], right[:5])
            right = wire(m, "right_or_bit", Mux(controls["one_bit"], bit, right))
        return left, right
