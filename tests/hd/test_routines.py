"""Every routine behind the package, under the checker and on the RTL."""

from functools import partial

import numpy as np
import pytest

from rvhd import hd
from rvhd.hd import guest
from rvhd.learn.guest import new_machine
from rvhd.rtl_model import Cosimulation

DIM = 77


def run_every_routine(space):
    bits, levels = space.random(5), space.level(3)
    integers = space.from_numpy(np.random.default_rng(0).integers(-99, 100, (2, DIM)))
    for x in (bits[:2], integers):
        for shifts in (1, 3, 40):
            hd.permute(x, shifts)
        hd.threshold(x, 5), hd.normalize(x), hd.multiset(x), hd.hamming_similarity(x, x)
        for y in (levels[:2], integers):
            hd.update(x + y, y, -5), hd.bind(x, y), hd.cosine_similarity(x, y), hd.nearest(x, y)
    hd.hash_table(bits, levels[[0, 1, 2, 1, 0]]), hd.ngrams(bits)
    hd.multiset(bits[np.arange(40) % 5])  # a longer list than the pool has had to hold


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [256, "none"])
def test_the_checker_finds_nothing(lanes, monkeypatch):
    monkeypatch.setattr(guest, "new_machine", partial(new_machine, check=True))
    space = hd.Space(DIM, lanes=lanes)
    run_every_routine(space)
    assert not space._guest.machine.findings


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [32, "none"])
def test_the_rtl_agrees(lanes, tool):
    tool("verilator")
    space = hd.Space(DIM, lanes=lanes)
    machine = space._guest.machine
    with Cosimulation(machine, backend="verilator") as cosimulation:
        run_every_routine(space)
    assert cosimulation.comparison.instructions == machine.instructions > 0
    assert cosimulation.comparison.cycles_rtl == machine.cycles
