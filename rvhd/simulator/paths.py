"""Does for an instruction that Python carries out what `engine.path_code` does for the others."""

from rvhd.isa import Decoded
from rvhd.simulator.layout import Control
from rvhd.system.formulas import FEEDS, RELAYS, STRADDLES
from rvhd.system.stalls import ALL_STALLS, Charge, PathRules, Surroundings


def follow_path(
    control: Control,
    rules: PathRules,
    decoded: Decoded,
    charge: Charge,
    following: int,
    code: Surroundings,
) -> Charge:
    """The charge in the present situation. It leaves a note for the instruction at `following`."""
    situation = STRADDLES if code.straddles(following) else 0
    relayed = 0
    if control.noted_pc == control.pc | 1:
        situation |= control.noted_stalls
        if control.noted_writes & decoded.reads:
            situation |= FEEDS
        if control.relayed_writes & decoded.reads:
            situation |= RELAYS
        relayed = control.noted_writes
    candidates = charge.path & ALL_STALLS
    applied = rules.applying(candidates, situation)
    control.noted_pc = following | 1 if applied & rules.noted else 0
    control.noted_stalls = applied & rules.noted
    control.noted_writes = decoded.writes
    control.relayed_writes = relayed if applied & rules.relaying else 0
    stalls = charge.stalls & ~candidates | applied
    changes = (
        ((stalls >> number & 1) - (charge.stalls >> number & 1)) * cycles
        for number, _, cycles in rules.gated
    )
    return charge._replace(cycles=charge.cycles + sum(changes), stalls=stalls)
