"""What lies outside a core, in Python: the address map, the macros, and the off-chip device.

`memory_model.py` says the same in Verilog. Methods take a function that reads the core's ports.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from mmap import mmap

from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.ports import BASES, MEMORIES
from rvhd.simulator.layout import PAGE_BITS
from rvhd.system.hierarchy import Hierarchy, Span, wait_states_at
from rvhd.system.timing import OffChip

#: The words before and after a semihosting `ebreak`.
SEMIHOSTING_ENTRY = 0x01F01013
SEMIHOSTING_EXIT = 0x40705013

PortReader = Callable[[str], int]


class Memories:
    def __init__(self, design: Design, storage: mmap) -> None:
        self._design = design
        self._storage = storage
        self.ranges: Sequence[range] = ()
        self.off_chip: Sequence[range] = ()
        self.device = OffChip()
        #: The wait states of each address, for `fetch` and for `data`.
        self.maps: Mapping[str, Sequence[Span]] = dict.fromkeys(
            ("fetch", "data"), Hierarchy().fetch_map
        )
        self._outputs = {f"{name}_read_data": 0 for name in MEMORIES}
        #: The cycles in a row for which the off-chip port has not been ready.
        self.waited = 0

    def word(self, address: int) -> int:
        address &= WORD
        return int.from_bytes(self._storage[address : address + 4], "little")

    def is_absent(self, first: int, last: int) -> bool:
        return not any(first in area and last in area for area in self.ranges)

    def probed(self, get: PortReader) -> dict[str, bool]:
        """The address map's answers, which come within the cycle."""
        answers: dict[str, bool] = {}
        for name in self._design.probes:
            is_absent = is_off_chip = False
            if get(f"{name}_probe"):
                first, last = (get(f"{name}_{end}_page") << PAGE_BITS for end in ("first", "last"))
                is_absent = self.is_absent(first, last)
                is_off_chip = any(
                    area.start <= last and first < area.stop for area in self.off_chip
                )
            answers |= {f"{name}_absent": is_absent, f"{name}_off_chip": is_off_chip}
        answers["ebreak_is_call"] = (
            bool(get("ebreak"))
            and self.word(get("ebreak_address") - BASE_SIZE) == SEMIHOSTING_ENTRY
            and self.word(get("ebreak_address") + BASE_SIZE) == SEMIHOSTING_EXIT
        )
        return answers

    def data_waits(self, get: PortReader) -> dict[str, int]:
        """The address map's answers for a word. It is asked once the probes have been answered."""
        if not self._design.slow.slows_data:
            return {}
        address = get("data_map_address")
        return {
            "data_wait_states": wait_states_at(self.maps["data"], address),
            "data_map_off_chip": any(address in area for area in self.off_chip),
        }

    def fetch_waits(self, get: PortReader) -> dict[str, int]:
        if not self._design.slow.slows_fetch:
            return {}
        return {"fetch_wait_states": wait_states_at(self.maps["fetch"], get("fetch_address"))}

    def is_ready(self, get: PortReader) -> bool:
        """Whether the off-chip device finishes its access in this cycle."""
        if not _asks_off_chip(get):
            return False
        size = self._design.line_bits // 8 if get("streaming") else 4
        latency = 0 if get("off_chip_continues") else self.device.latency
        return (self.waited + 1 - latency) * self.device.bandwidth >= size

    def read(self, get: PortReader, holding: bool = True) -> dict[str, int]:
        """Each memory's output after this cycle. Words that it does not read are held, or zero."""
        outputs = self._outputs
        for name in MEMORIES:
            output = outputs[f"{name}_read_data"] if holding else 0
            words = get(f"{name}_read")
            if words and not get(f"{name}_write_mask") and self._is_served(name, get):
                line = self._line(name, get)
                for index in (n for n in range(words.bit_length()) if words >> n & 1):
                    output &= ~(WORD << 32 * index)
                    output |= self.word(line + 4 * index) << 32 * index
            outputs[f"{name}_read_data"] = output
        return outputs

    def end_cycle(self, get: PortReader) -> Iterator[tuple[int, bytes]]:
        """Gives the address and the bytes of what is written, for the caller to store."""
        for name in MEMORIES:
            if (mask := get(f"{name}_write_mask")) and self._is_served(name, get):
                data = get("write_data").to_bytes(self._design.line_bits // 8, "little")
                line = self._line(name, get)
                while mask:  # each round takes the lowest run of consecutive bytes
                    lowest = mask & -mask
                    stretch = mask & ~(mask + lowest)
                    first = lowest.bit_length() - 1
                    yield line + first, data[first : stretch.bit_length()]
                    mask ^= stretch
        self.waited = self.waited + 1 if _asks_off_chip(get) and not self.is_ready(get) else 0

    def _is_served(self, name: str, get: PortReader) -> bool:
        return name != "off_chip" or self.is_ready(get)

    def _line(self, name: str, get: PortReader) -> int:
        return (BASES[name] + get(f"{name}_address")) & -(self._design.line_bits // 8)


def _asks_off_chip(get: PortReader) -> bool:
    return bool(get("off_chip_read") or get("off_chip_write_mask"))
