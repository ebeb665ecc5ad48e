"""What a report knows of calls: the function that it measures, and the counts of each chain."""

from typing import NamedTuple

from rvhd.costs.samples import Samples
from rvhd.system.packed_tally import PackedTally
from rvhd.text import counted, printable

#: The addresses of the functions that are under way, outermost first.
Chain = tuple[int, ...]
#: Ends a chain, in place of the callees that there was no room to tell apart.
UNRESOLVED = -1


class Counts(NamedTuple):
    tally: PackedTally
    samples: Samples


class Measurement(NamedTuple):
    """The function whose calls a report covers."""

    function: str
    address: int
    #: Recursive calls are not counted.
    calls: int
    #: The instructions of the whole run, whose calls tell where functions start.
    executed: PackedTally

    def describe(self) -> str:
        function = printable(self.function)
        if not self.calls:
            return (
                f"{function} was never called, so nothing was measured. "
                "If the compiler inlined its calls, give it __attribute__((noinline))."
            )
        return f"measured: {counted(self.calls, 'call')} of {function}, callees included"

    def to_json(self) -> dict[str, object]:
        return {"function": self.function, "calls": self.calls}
