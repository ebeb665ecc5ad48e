"""Follows calls and returns through trace records.

NumPy picks out the few records after which the stack may change, and only those reach Python. A
jump into another function is a tail call: it opens a frame that ends with the one below it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.flow import RA_BIT, flow_of, shape_of
from rvhd.isa.sizes import size_of
from rvhd.simulator import records
from rvhd.simulator.debug import MAX_FRAMES
from rvhd.simulator.machine import Machine

_Kind = Literal["call", "ret", "link return", "trap", "mret", "jump"]


class Frame(NamedTuple):
    #: The first address seen in it, and the start of the function around that.
    entry: int
    function: int
    #: Where a return ends it, if it was called.
    returns_to: int | None = None
    is_trap: bool = False


class Transfer(NamedTuple):
    """After the record in `row`, control goes from `pc` to `target`."""

    row: int
    kind: _Kind
    pc: int
    target: int


class Frames:
    """The frames entered since `enter`. Once the first has returned, there are none."""

    def __init__(self, machine: Machine, more_starts: Iterable[int] = ()) -> None:
        isa = self._isa = machine.isa
        known = machine.report().functions.starts
        self._starts = sorted({*known, *more_starts})
        self._start_array = np.array(self._starts, np.uint32)
        self._may_transfer = np.ones(records.NO_INSTRUCTION + 1, bool)
        for index, instruction in enumerate(isa):
            jumps = shape_of(instruction).flow in ("jump", "indirect")
            self._may_transfer[index] = jumps or instruction.effects.system == "mret"
        self._word_at = machine.memory.word_at
        self._kinds: dict[int, _Kind] = {}
        self.restart([])

    def restart(self, stack: Sequence[Frame]) -> None:
        self.stack = list(stack)
        #: How many calls are under way beyond `MAX_FRAMES`, and where any of them returns to.
        self._hidden = 0
        self._hidden_returns: set[int] = set()

    def enter(self, pc: int) -> None:
        self.stack.append(Frame(pc, self._function_at(pc)))

    def resume(self, call_stack: Sequence[int]) -> None:
        """Take the frames from a `Machine.call_stack`."""
        self.restart([])
        returns_to = None
        for pc in reversed(call_stack):
            function = self._function_at(pc)
            self.stack.append(Frame(pc, function, returns_to))
            returns_to = self._after(pc)

    def transfers(self, batch: NDArray[Any], next_pc: int) -> Iterator[Transfer]:
        """`next_pc` is that of the instruction after the batch."""
        pcs = np.append(batch["pc"], np.uint32(next_pc))
        functions = self._start_array.searchsorted(pcs, "right")
        crosses = functions[1:] != functions[:-1]
        trapped = batch["flags"] & records.TRAPPED != 0
        rows = np.flatnonzero(self._may_transfer[batch["instruction"]] | crosses | trapped)
        columns = rows, batch["word"][rows], pcs[rows], pcs[rows + 1], trapped[rows], crosses[rows]
        for row, word, pc, target, traps, leaves in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            kind = "trap" if traps else self._kinds.get(word) or self._kind_of(word)
            if leaves or kind != "jump":
                yield Transfer(row, kind, pc, target)

    def apply(self, transfer: Transfer) -> None:
        """Pushes one frame, or pops some."""
        stack = self.stack
        _, kind, pc, target = transfer
        if len(stack) >= MAX_FRAMES and self._is_hidden(transfer):
            return
        function = self._function_at(target)
        if kind == "call":
            stack.append(Frame(target, function, self._after(pc)))
        elif kind == "trap":
            stack.append(Frame(target, function, is_trap=True))
        elif kind == "mret":
            del stack[next((n for n in self._top_down() if stack[n].is_trap), 0) :]
        elif kind == "ret":
            del stack[self._returning(target, function) :]
        else:
            for depth in self._top_down():
                frame = stack[depth]
                if kind == "link return" and frame.returns_to == target:
                    del stack[depth:]
                    return
                if frame.function == function:
                    del stack[depth + 1 :]
                    return
                if frame.returns_to is not None or frame.is_trap:
                    break
            stack.append(Frame(target, function))

    def _is_hidden(self, transfer: Transfer) -> bool:
        """Count a transfer above the deepest frame, if it stays there."""
        _, kind, pc, target = transfer
        if kind in ("call", "trap"):
            self._hidden += 1
            self._hidden_returns.add(self._after(pc))
        elif not self._hidden:
            return False
        elif kind == "mret" or (kind != "jump" and target in self._hidden_returns):
            self._hidden -= 1
        elif kind == "ret":  # a `longjmp`
            self._hidden = 0
            return False
        return True

    def _returning(self, target: int, function: int) -> int:
        """The lowest frame that a `ret` ends. One to a strange address is taken as a `longjmp`."""
        stack = self.stack
        for depth in self._top_down():
            if stack[depth].returns_to == target:
                return depth
            if stack[depth].returns_to is not None:
                return next((n + 1 for n in self._top_down() if stack[n].function == function), 0)
        return 0

    def _after(self, call: int) -> int:
        return call + size_of(self._word_at(call))

    def _top_down(self) -> range:
        return range(len(self.stack) - 1, -1, -1)

    def _function_at(self, pc: int) -> int:
        return self._starts[bisect_right(self._starts, pc) - 1]

    def _kind_of(self, word: int) -> _Kind:
        decoded = self._isa.decode(word)
        assert decoded is not None
        found: _Kind = "jump"
        if decoded.instruction.effects.system == "mret":
            found = "mret"
        elif (kind := flow_of(decoded)) == "call":
            found = "call"
        elif kind == "return":  # `jr t0` ends a helper that was called with t0, or is just a jump
            found = "ret" if decoded.reads == RA_BIT else "link return"
        self._kinds[word] = found
        return found
