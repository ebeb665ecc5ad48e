"""Why instructions take more than one cycle."""

from rvhd.costs.tally import Events
from rvhd.isa import Instruction
from rvhd.system.timing import Timing


def stall_cycles(
    timing: Timing, instruction: Instruction | None, events: Events, cycles: int
) -> dict[str, int]:
    """Splits the `cycles` that the events cost, beyond one an instruction or trap, by cause.

    Cycles that an instruction always takes, and a stream's beats, go by its cost class.
    """
    causes = {
        "load-use": events.stalls * timing.load_use,
        "taken": events.taken * timing.taken,
        "crossing": events.crossings * timing.crossing,
        "trap": events.traps * (timing.trap - 1),
    }
    if instruction:
        causes[instruction.cost] = cycles - events.count - events.traps - sum(causes.values())
    return {cause: lost for cause, lost in causes.items() if lost > 0}
