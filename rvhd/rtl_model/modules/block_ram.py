"""A memory that has its contents from power-up, written so that FPGA tools infer block RAM.

A program changes its variables, and a reset does not configure the FPGA again. So the first values
of the variables are also in a ROM, from which they are brought back after every reset.
"""

from typing import NamedTuple

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from rvhd.rtl_model.modules.logic import delayed, gate, register, wire

#: A fetch of a word that is being written may give any value, so no bypass logic is needed.
_ATTRIBUTES = {"no_rw_check": 1, "ram_style": "block"}


class Region(NamedTuple):
    """Whole pages of memory. `contents` has all their bytes."""

    address: int
    contents: bytes
    #: So many bytes at its start are code and constants, which a reset need not bring back.
    constant_bytes: int = 0
    has_code: bool = False

    @property
    def span(self) -> range:
        return range(self.address, self.address + len(self.contents))

    @property
    def first_values(self) -> bytes:
        """What a reset copies to the rest of it, ahead of zeros."""
        return self.contents[self.constant_bytes :].rstrip(b"\0")


class BlockRam(Elaboratable):
    """One port reads or writes lines of `width` bits, and a second one fetches words.

    Addresses count bytes from the region's start. Each output stays until its port's next read.
    """

    def __init__(self, region: Region, width: int) -> None:
        self._line_bytes = width // 8
        constant_bytes = region.constant_bytes - region.constant_bytes % self._line_bytes
        self._region = region._replace(constant_bytes=constant_bytes)
        offsets = range(len(region.contents))
        self.address = Signal(offsets, name="address")
        #: A bit for each word of the line.
        self.read = Signal(width // 32, name="read")
        self.read_data = Signal(width, name="read_data")
        self.write_mask = Signal(width // 8, name="write_mask")
        self.write_data = Signal(width, name="write_data")
        self.fetch_address = Signal(offsets, name="fetch_address")
        self.fetch = Signal(name="fetch")
        self.fetch_data = Signal(32, name="fetch_data")
        #: High from a reset until the variables are back. Meanwhile it takes no access.
        self.restoring = Signal(name="restoring")

    def elaborate(self, platform: object) -> Module:
        m, region = Module(), self._region
        line_bits = self._line_bytes.bit_length() - 1
        is_writing, restored_line, restored_data = self._restore(m)
        line = wire(m, "line", Mux(is_writing, restored_line, self.address[line_bits:]))
        write_data = wire(m, "written", Mux(is_writing, restored_data, self.write_data))
        words = _numbers(region.contents, 4)
        fetched = []
        for index, read in enumerate(self.read):
            column = words[index :: len(self.read)]
            cells = Memory(shape=32, depth=len(column), init=column, attrs=_ATTRIBUTES)
            m.submodules[f"words_{index}"] = cells
            reader, writer = cells.read_port(), cells.write_port(granularity=8)
            write_mask = self.write_mask.word_select(index, 4) | is_writing.replicate(4)
            m.d.comb += [
                reader.addr.eq(line),
                reader.en.eq(read & ~write_mask.any()),
                self.read_data.word_select(index, 32).eq(reader.data),
                writer.addr.eq(line),
                writer.en.eq(write_mask),
                writer.data.eq(write_data.word_select(index, 32)),
            ]
            if region.has_code:
                fetcher = cells.read_port()
                m.d.comb += [
                    fetcher.addr.eq(self.fetch_address[line_bits:]),
                    fetcher.en.eq(self.fetch),
                ]
                fetched.append(fetcher.data)
        if len(fetched) == 1:
            m.d.comb += self.fetch_data.eq(fetched[0])
        elif fetched:
            word = register(m, "fetched_word", self.fetch_address[2:line_bits], self.fetch)
            m.d.comb += self.fetch_data.eq(Cat(fetched).word_select(word, 32))
        return m

    def _restore(self, m: Module) -> tuple[Value, Value, Value]:
        """Gives whether a line is written in this cycle, which one, and its contents."""
        region, line_bytes = self._region, self._line_bytes
        count = (len(region.contents) - region.constant_bytes) // line_bytes
        step = Signal(range(count + 2), name="step")
        is_reading = step != count
        with m.If(is_reading):
            m.d.sync += step.eq(step + 1)
        data = Signal(8 * line_bytes, name="first_value")
        if lines := _numbers(region.first_values, line_bytes):
            m.submodules.first_values = rom = Memory(
                shape=len(data), depth=len(lines) + 1, init=lines
            )
            reader = rom.read_port()
            m.d.comb += [
                reader.addr.eq(step),
                data.eq(gate(delayed(m, "in_rom", step < len(lines)), reader.data)),
            ]
        is_writing = delayed(m, "is_writing", is_reading)
        m.d.comb += self.restoring.eq(is_reading | is_writing)
        line = delayed(m, "restored_line", step + region.constant_bytes // line_bytes)
        return is_writing, line, data


def _numbers(data: bytes, size: int) -> list[int]:
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
