"""The expander: turns a 16-bit instruction into its 32-bit equivalent.

It is written from the specification and not from the declarations, so that co-simulation checks
those. A halfword that is no instruction comes out as it went in. The decoder matches nothing to
that, and it is the value that the trap wants.
"""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.isa.encoding import BRANCH, JAL, JALR, LOAD, LUI, OP, OP_IMM, STORE, SYSTEM
from rvhd.rtl_model.modules.logic import extend

_ZERO = Const(0, 5)
_RA = Const(1, 5)
_SP = Const(2, 5)
_WORD_WIDE = 0b010
_TWO_ZEROS = Const(0, 2)


class Expander(Elaboratable):
    def __init__(self, halfword: Value) -> None:
        self._halfword = halfword
        self.word = Signal(32, name="expanded")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.word.eq(self._halfword)
        with m.Switch(self._halfword[:2]):
            with m.Case(0b00):
                self._quadrant_0(m)
            with m.Case(0b01):
                self._quadrant_1(m)
            with m.Case(0b10):
                self._quadrant_2(m)
        return m

    def _quadrant_0(self, m: Module) -> None:
        c, out = self._halfword, self.word.eq
        base, data = _compressed_register(c[7:10]), _compressed_register(c[2:5])
        offset = Cat(_TWO_ZEROS, c[6], c[10:13], c[5], Const(0, 5))
        with m.Switch(c[13:]):
            with m.Case(0b000), m.If(c[5:13].any()):  # c.addi4spn
                amount = Cat(_TWO_ZEROS, c[6], c[5], c[11:13], c[7:11], _TWO_ZEROS)
                m.d.comb += out(_i_type(OP_IMM, data, 0b000, _SP, amount))
            with m.Case(0b010):  # c.lw
                m.d.comb += out(_i_type(LOAD, data, _WORD_WIDE, base, offset))
            with m.Case(0b110):  # c.sw
                m.d.comb += out(_store(base, data, offset))

    def _quadrant_1(self, m: Module) -> None:
        c, out = self._halfword, self.word.eq
        rd, immediate = c[7:12], Cat(c[2:7], c[12])
        with m.Switch(c[13:]):
            with m.Case("0-0"):  # c.addi and c.li
                source = Mux(c[14], _ZERO, rd)
                m.d.comb += out(_i_type(OP_IMM, rd, 0b000, source, extend(immediate, 12)))
            with m.Case("-01"):  # c.jal and c.j
                far = Cat(0, c[3:6], c[11], c[2], c[7], c[6], c[9:11], c[8], c[12])
                far = extend(far, 21)
                link = Mux(c[15], _ZERO, _RA)
                m.d.comb += out(Cat(Const(JAL, 7), link, far[12:20], far[11], far[1:11], far[20]))
            with m.Case(0b011), m.If(immediate.any()):
                with m.If(rd == _SP):  # c.addi16sp
                    amount = extend(Cat(Const(0, 4), c[6], c[2], c[5], c[3:5], c[12]), 12)
                    m.d.comb += out(_i_type(OP_IMM, rd, 0b000, rd, amount))
                with m.Else():  # c.lui
                    m.d.comb += out(Cat(Const(LUI, 7), rd, extend(immediate, 20)))
            with m.Case(0b100):
                self._arithmetic(m, extend(immediate, 12))
            with m.Case("11-"):  # c.beqz and c.bnez
                near = extend(Cat(0, c[3:5], c[10:12], c[2], c[5:7], c[12]), 13)
                fields = Cat(c[13], _TWO_ZEROS), _compressed_register(c[7:10]), _ZERO
                low, high = Cat(near[11], near[1:5]), Cat(near[5:11], near[12])
                m.d.comb += out(Cat(Const(BRANCH, 7), low, *fields, high))

    def _arithmetic(self, m: Module, immediate: Value) -> None:
        c, out = self._halfword, self.word.eq
        rd, rs2 = _compressed_register(c[7:10]), _compressed_register(c[2:5])
        with m.Switch(c[10:13]):
            with m.Case("00-"):  # c.srli and c.srai
                m.d.comb += out(_i_type(OP_IMM, rd, 0b101, rd, Cat(c[2:7], _funct7(c[10]))))
            with m.Case("-10"):  # c.andi
                m.d.comb += out(_i_type(OP_IMM, rd, 0b111, rd, immediate))
            with m.Case("011"):  # c.sub, c.xor, c.or and c.and are 000, 100, 110 and 111
                operation = c[5:7]
                funct3 = Cat(operation.all(), operation[1], operation.any())
                m.d.comb += out(Cat(Const(OP, 7), rd, funct3, rd, rs2, _funct7(~operation.any())))

    def _quadrant_2(self, m: Module) -> None:
        c, out = self._halfword, self.word.eq
        rd, rs2 = c[7:12], c[2:7]
        with m.Switch(c[13:]):
            with m.Case(0b000), m.If(~c[12]):  # c.slli
                m.d.comb += out(_i_type(OP_IMM, rd, 0b001, rd, rs2))
            with m.Case(0b010), m.If(rd.any()):  # c.lwsp
                offset = Cat(_TWO_ZEROS, c[4:7], c[12], c[2:4])
                m.d.comb += out(_i_type(LOAD, rd, _WORD_WIDE, _SP, offset))
            with m.Case(0b100):
                with m.If(rs2.any()):  # c.mv and c.add
                    m.d.comb += out(_i_type(OP, rd, 0b000, Mux(c[12], rd, _ZERO), rs2))
                with m.Elif(rd.any()):  # c.jr and c.jalr
                    m.d.comb += out(_i_type(JALR, Mux(c[12], _RA, _ZERO), 0b000, rd, _ZERO))
                with m.Elif(c[12]):  # c.ebreak
                    m.d.comb += out(_i_type(SYSTEM, _ZERO, 0b000, _ZERO, Const(1)))
            with m.Case(0b110):  # c.swsp
                m.d.comb += out(_store(_SP, rs2, Cat(_TWO_ZEROS, c[9:13], c[7:9])))


def _compressed_register(number: Value) -> Value:
    """A three-bit register field names one of x8 to x15."""
    return Cat(number, Const(0b01, 2))


def _funct7(is_alternative: Value) -> Value:
    """The funct7 of `sub` and `srai`, or else that of `add` and `srli`."""
    return Cat(Const(0, 5), is_alternative, 0)


def _i_type(opcode: int, rd: Value, funct3: int, rs1: Value, top: Value) -> Value:
    return Cat(Const(opcode, 7), rd, Const(funct3, 3), rs1, top)


def _store(base: Value, data: Value, offset: Value) -> Value:
    return Cat(Const(STORE, 7), offset[:5], Const(_WORD_WIDE, 3), base, data, offset[5:])
