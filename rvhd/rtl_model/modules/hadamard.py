"""The Hadamard pipeline: seven stages of butterflies, a line in and a line out each beat.

A stage whose pairs lie in one line is an adder for each element. One whose pairs lie d lines apart
has a delay of d lines with feedback: it stores the first d lines, gives the sums as the next d
arrive and stores the differences in their place, and gives those while it stores again.

The last three stages have delays of 1, 2 and 4 lines. The radix instructions use only those, while
the sequencer takes a line from each part in turn. Two registers cut the chain of adders in three.
"""

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from rvhd.rtl_model.modules.decoder import Controls
from rvhd.rtl_model.modules.logic import any_of, gate, is_zero, one_hot, register, wire

_STAGES = 7
_RADICES = (2, 4, 8)
_ELEMENT = 16
#: The lines that send a stream through this pipeline.
TRANSFORMS = ("hadamard", *(f"radix_{radix}" for radix in _RADICES))


def _group_lines(lanes: int) -> int:
    return (_ELEMENT << _STAGES) // lanes


def hadamard_lag(controls: Controls, lanes: int) -> Value:
    """The beats between a line and its result: the delays in use, and the registers passed."""
    radices = ((controls[f"radix_{radix}"], radix) for radix in _RADICES)
    return one_hot((controls["hadamard"], _group_lines(lanes) + 1), *radices)


class HadamardPipeline(Elaboratable):
    """`starting` marks a stream's second cycle, before any beat, and `done` the end of each."""

    def __init__(
        self, controls: Controls, source: Value, signs: Value, starting: Value, done: Value
    ) -> None:
        self._controls = controls
        self._source = source
        self._signs = signs
        self._starting = starting
        self._done = done
        self.line = Signal(len(source), name="transformed")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, lines = self._controls, _group_lines(len(self._source))
        whole, used = controls["hadamard"], controls.any(*TRANSFORMS)
        line = gate(controls.any(*TRANSFORMS[1:]), self._source)
        early_lag = 0
        if "hadamard" in controls:
            early, early_lag = self._early_stages(m)
            line |= gate(whole, early)
        for delay in (1, 2, 4):
            radices = (controls[f"radix_{radix}"] for radix in _RADICES if radix > delay)
            enabled = any_of([*radices, whole] if delay < lines else radices)
            # Each earlier delay is half of the next, and the register follows the first.
            late_lag = 0 if delay == 1 else delay
            lag = Mux(whole, early_lag + late_lag, late_lag)
            line = self._between_lines(
                m, wire(m, f"before_delay{delay}", line), delay, enabled, lag
            )
            if delay == 1:
                line = register(m, "late_line", line, used & self._done)
        m.d.comb += self.line.eq(gate(used, line))
        return m

    def _early_stages(self, m: Module) -> tuple[Value, int]:
        """The signs, and the stages that only `hv.hadamard.h` needs. Gives their lag too."""
        enabled, count = self._controls["hadamard"], len(self._source) // _ELEMENT
        source = wire(m, "unsigned", gate(enabled, self._source))
        signs = wire(m, "signs", gate(enabled, self._signs))
        flipped = (
            Mux(sign, ~v, v) + sign for v, sign in zip(_elements(source), signs, strict=True)
        )
        line = _line(m, "bound", list(flipped))
        within = [1 << stage for stage in range(exact_log2(count))]
        delays = [d for d in (8, 16, 32) if d < _group_lines(len(source))]
        lag = 0
        for stage, distance in enumerate([*within, *delays]):
            if stage == (len(within) + len(delays) + 1) // 2:
                line = register(m, "early_line", line, enabled & self._done)
                lag += 1
            if stage < len(within):
                line = _within_line(m, line, distance)
            else:
                line = self._between_lines(m, line, distance, enabled, lag)
                lag += distance
        return line, lag

    def _between_lines(
        self, m: Module, line: Value, delay: int, enabled: Value, lag: Value | int
    ) -> Value:
        """`line` comes `lag` beats late. A stage that is not enabled passes it on."""
        if is_zero(enabled):
            return line
        # The selects are made a cycle ahead, since a glitch on one would reach a whole line.
        moving = wire(m, f"delay{delay}_moving", self._starting | enabled & self._done)
        following = Signal(delay.bit_length(), name=f"delay{delay}_following")
        index = register(m, f"delay{delay}_index", following, moving)
        m.d.comb += following.eq(Mux(self._starting, -lag, index + 1))
        is_second = register(m, f"delay{delay}_second", following[-1] | ~enabled, moving)
        stored = Signal(len(line), name=f"delay{delay}_stored")
        slots = []
        for number in range(delay):
            chosen = register(
                m, f"delay{delay}_at{number}", enabled & (following[:-1] == number), moving
            )
            held = register(m, f"delay{delay}_slot{number}", stored, chosen & self._done)
            slots.append((chosen, held))
        first = wire(m, f"delay{delay}_first", one_hot(*slots))
        second = wire(m, f"delay{delay}_partner", gate(is_second, line))
        pairs = list(zip(_elements(first), _elements(second), strict=True))
        m.d.comb += stored.eq(
            Mux(is_second, _line(m, "differences", [a - b for a, b in pairs]), line)
        )
        return _line(m, "sums", [a + b for a, b in pairs])


def _within_line(m: Module, line: Value, distance: int) -> Value:
    values = _elements(line)
    for first in (index for index in range(len(values)) if not index & distance):
        a, b = values[first], values[first + distance]
        values[first], values[first + distance] = a + b, a - b
    return _line(m, f"apart{distance}", values)


def _elements(line: Value) -> list[Value]:
    return [line[start : start + _ELEMENT] for start in range(0, len(line), _ELEMENT)]


def _line(m: Module, name: str, elements: list[Value]) -> Value:
    return wire(m, name, Cat(element[:_ELEMENT] for element in elements))
