"""A machine that is co-simulated and followed, in either order."""

from contextlib import ExitStack
from itertools import permutations

import pytest
from rtl.helpers import machine_for

from rvhd.errors import RvhdError
from rvhd.rtl_model import Cosimulation, Design, tailor
from rvhd.simulator.trace import Follower, Viewer

COUNTDOWN = "li t0, 5\n1: addi t0, t0, -1\nbnez t0, 1b"
OFFSETS = [0, *[4, 8] * 5]


class Addresses(Viewer):
    def __init__(self):
        super().__init__()
        self.seen = []

    def take(self, records, next_pc):
        self.seen += records["pc"].tolist()


def cosimulation_of(machine):
    return Cosimulation(machine, Design(isa=tailor(machine.program)), backend="amaranth")


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_blocks_nest_in_any_order_and_leave_nothing_behind(order):
    machine, viewers = machine_for(COUNTDOWN), [Addresses(), Addresses()]
    start, cosimulation = machine.pc, cosimulation_of(machine)
    blocks = [cosimulation, *(Follower(machine, viewer) for viewer in viewers)]
    with ExitStack() as stack:
        for index in order:
            stack.enter_context(blocks[index])
        machine.run(3)
        machine.step()
        assert sum(len(batch.records) for batch in machine.trace(4)) == 4
    assert machine.run().reason == "exit" and machine.instructions == len(OFFSETS)
    assert cosimulation.comparison.instructions == 8
    for viewer in viewers:
        assert [pc - start for pc in viewer.seen] == OFFSETS[:8]


def test_a_machine_has_one_cosimulation_at_a_time():
    machine = machine_for(COUNTDOWN)
    with cosimulation_of(machine) as first:
        with pytest.raises(RvhdError, match="already"), cosimulation_of(machine):
            pass
        machine.run()
    assert first.comparison.instructions == len(OFFSETS)
