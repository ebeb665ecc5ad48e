"""Python's side of the native decoder: it teaches each encoding and each charge, once.

The decoder stops at an instruction that it lacks something for. Python then supplies all that
instruction needs, and the decoder goes on. It then decodes similar instructions by itself.
"""

import ctypes
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple

from rvhd.flow import shape_of
from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.isa.compression import Compressed
from rvhd.isa.encoding import Operand
from rvhd.native import Field, Library, code_key, load_library
from rvhd.simulator import layout
from rvhd.simulator.engine import decoder_layout as at
from rvhd.simulator.engine import handlers
from rvhd.simulator.engine.decoder_layout import Pattern, name_number
from rvhd.simulator.layout import DECODER, PAGE_BITS, PAGE_SIZE, Arena
from rvhd.system.stalls import Charge
from rvhd.system.timing import Timing

_EXPORTS = ("decode", "resume", "choose_handlers", "fill_page", "gather_slots", "gather_rows")
_DECODE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_CHOOSE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_int64)
_FILL_PAGE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32)
#: Where the immediate lies in a slot's operands, after a byte for each register.
_IMMEDIATE_SHIFT = 8 * len(layout.REGISTER_OPERANDS)
#: An exclusion that no word meets.
_NO_EXCLUSION = 0, 1


class Progress(NamedTuple):
    #: The first address that was not decoded.
    end: int
    #: Whether the block goes on there, with an instruction that Python must supply.
    needs_help: bool
    #: Stores below this address must now be watched.
    watched_end: int


class Decoder:
    def __init__(
        self, arena: Arena, isa: InstructionSet, timing: Timing, lacks: Container[str]
    ) -> None:
        self._base = arena.base
        self._isa = isa
        self._timing = timing
        self._lacks = lacks
        self._bytes = arena.view(DECODER, layout.DECODER_SIZE)
        self._longs = self._bytes.cast("Q")
        self.library = _library(timing, isa.alignment)
        self._decode = _DECODE(self.library["decode"])
        self._choose = _CHOOSE(self.library["choose_handlers"])
        self._fill_page = _FILL_PAGE(self.library["fill_page"])
        self._singles = handlers.singles(isa)
        self._taught: set[Instruction | Compressed] = set()
        #: The instruction of each own handler that a slot can have.
        self.instructions: dict[int, Instruction] = {}
        self._asks_about_csrs = any("csr" in stall.when for stall in timing.stalls)
        self._enter_pairs()

    @property
    def count(self) -> int:
        """How many slots are decoded."""
        return self._longs[_index(at.COUNT)]

    def note_forgotten(self) -> None:
        self._longs[_index(at.COUNT)] -= 1

    def serve_interpreter(self, is_wanted: bool) -> None:
        """Set whether the interpreter decodes what it reaches, where it can, without Python."""
        self._longs[_index(at.RESUME)] = self.library["resume"] if is_wanted else 0

    def note_guarded(self, pc: int) -> None:
        self._bytes[at.GUARDED_PAGES - DECODER + (pc >> PAGE_BITS)] = 1

    def fill_page(self, address: int) -> None:
        self._fill_page(self._base, address)

    def choose_handlers(self, pc: int) -> None:
        """Choose for the slot at `pc`, and for those before it, which may form a pair with it."""
        self._choose(self._base, pc, self._isa.alignment)

    def decode(self, pc: int, limit: int, charge: Charge, site: int) -> Progress:
        """Decode the block at `pc`, whose first instruction is taught and has this charge."""
        cycles, event_cycles, stalls, event_stalls, path = charge
        for_slot = cycles, site, 0, event_cycles, stalls, event_stalls, bool(path)
        at.CHARGE.pack_into(self._bytes, at.GIVEN - DECODER, 1, *for_slot, path)
        self._longs[_index(at.WATCHED_END)] = 0
        needs_help, end = divmod(self._decode(self._base, pc, limit), at.NEEDS_HELP)
        return Progress(end, bool(needs_help), self._longs[_index(at.WATCHED_END)])

    def decode_unaided(self, pc: int) -> None:
        """Decode the one instruction at `pc`, if the interpreter could do so by itself."""
        is_guarded = self._bytes[at.GUARDED_PAGES - DECODER + (pc >> PAGE_BITS)]
        if is_guarded and pc % PAGE_SIZE <= PAGE_SIZE - at.WIDEST_VIEW:
            self._decode(self._base, pc, pc + 1)

    def teach(self, decoded: Decoded) -> None:
        """Make a pattern of its encoding, unless there is one."""
        instruction = decoded.instruction
        short = self._isa.find_compressed(decoded.word)
        if (encoding := short or instruction) in self._taught:
            return
        self._taught.add(encoding)
        handler = self._singles[instruction.mnemonic, decoded.size]
        self.instructions[handler] = instruction
        offset = len(self._taught) * Pattern.SIZE
        start = at.PATTERNS - DECODER + offset
        bucket = at.BUCKETS - DECODER
        bucket += 4 * at.bucket_of(decoded.word)
        operands, pieces = _operands_of(instruction, short)
        for number, piece in enumerate(pieces):
            where = start + Pattern.PIECES + number * Pattern.PIECE.size
            Pattern.PIECE.pack_into(self._bytes, where, *piece)
        effects = instruction.effects
        Pattern.HEAD.pack_into(
            self._bytes,
            start,
            encoding.mask,
            encoding.match,
            *struct.unpack_from("=I", self._bytes, bucket),
            self._flags_of(instruction),
            handler,
            decoded.size,
            self._timing.reach(instruction),
            _operand_bits(effects.reads),
            _operand_bits(effects.writes),
            _operand_bits(shape_of(instruction).loaded_into),
            len(pieces),
            name_number(instruction.mnemonic),
            name_number(instruction.cost),
            operands,
            *_exclusions_of(short),
        )
        struct.pack_into("=I", self._bytes, bucket, offset)

    def _flags_of(self, instruction: Instruction) -> int:
        shape = shape_of(instruction)
        effects = instruction.effects
        properties = {
            at.GOES_ON: shape.flow == "next",
            at.JUMPS: effects.jump,
            at.IS_DIRECT: shape.distance,
            at.IS_INDIRECT: shape.flow == "indirect" and not effects.stream,
            at.LOADS: shape.is_load,
            at.STORES: effects.access and not shape.is_load,
            at.HAS_FIXED_CHARGE: self._timing.fixed_charge(instruction),
            at.ASKS: effects.stream or instruction.mnemonic in self._lacks,
            at.IS_OPAQUE: shape.uses_csr and self._asks_about_csrs,
        }
        return sum(flag for flag, holds in properties.items() if holds)

    def _enter_pairs(self) -> None:
        """A pair's handler cannot work out a latency."""
        singles = self._singles
        halves = self._bytes.cast("H")
        steady = {sized for sized in singles if not self._timing.varies(self._isa[sized[0]])}
        rows: dict[handlers.Sized, int] = {}
        columns: dict[handlers.Sized, int] = {}
        for (first, second), number in handlers.pairs(self._isa).items():
            if first in steady and second in steady:
                row = rows.setdefault(first, len(rows) + 1)
                column = columns.setdefault(second, len(columns) + 1)
                halves[(at.PAIRS - DECODER) // 2 + row * at.PAIR_COLUMNS + column] = number
        for sized in {*rows, *columns}:
            where = at.HANDLERS - DECODER + singles[sized] * at.HANDLER_ENTRY.size
            entry = sized[1], rows.get(sized, 0), columns.get(sized, 0)
            at.HANDLER_ENTRY.pack_into(self._bytes, where, *entry)


def _index(field: Field) -> int:
    return (field.offset - DECODER) // 8


def _operand_bits(names: Container[str]) -> int:
    return sum(1 << n for n, name in enumerate(layout.REGISTER_OPERANDS) if name in names)


def _exclusions_of(short: Compressed | None) -> Iterator[int]:
    excluded = []
    if short:
        for name, value in short.never.items():
            excluded.append((short.operands[name].mask, short.operands[name].insert(value)))
    for number in range(len(Pattern.EXCLUSIONS)):
        yield from excluded[number] if number < len(excluded) else _NO_EXCLUSION


def _operands_of(
    instruction: Instruction, short: Compressed | None
) -> tuple[int, list[tuple[int, int, int]]]:
    """Work out a pattern's `OPERANDS` and `PIECES`."""
    sources: list[tuple[Operand, Operand | int]] = [(each, each) for each in instruction.operands]
    if short:
        sources = [(o, short.operands[s] if isinstance(s, str) else s) for o, s in short.sources]
    fixed = 0
    pieces = []
    for operand, source in sources:
        if operand.name in layout.REGISTER_OPERANDS:
            shift = 8 * layout.REGISTER_OPERANDS.index(operand.name)
        elif operand.name == shape_of(instruction).immediate:
            shift = _IMMEDIATE_SHIFT
        else:
            continue
        if isinstance(source, int):
            fixed += source << shift
            continue
        if short and source.kind == "register":
            fixed += short.values[source.name].start << shift
        for word_bit, value_bit, length in source.pieces:
            pieces.append((word_bit, (1 << length) - 1, 1 << value_bit + shift))
        if source.is_signed:
            word_bit, _, length = source.pieces[-1]
            ones = (1 << (32 if operand.is_signed else operand.width)) - (1 << source.width)
            pieces.append((word_bit + length - 1, 1, ones << shift))
    return fixed, pieces


def _library(timing: Timing, alignment: int) -> Library:
    def generate() -> str:
        from rvhd.simulator.engine.decoder_code import decoder_functions
        from rvhd.simulator.engine.harvest_code import harvest_functions

        return decoder_functions(timing, alignment) + harvest_functions(alignment)

    conditions = [stall.when for stall in timing.stalls]
    key = code_key("decoder", alignment, conditions, timing.has_slow_data)
    return load_library(key, generate, "light", _EXPORTS)
