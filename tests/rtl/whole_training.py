"""Trains OnlineHD on digits with every call checked on the RTL.

The tests do so for a small model. For the default one, which takes minutes, run from tests/:

    python -m rtl.whole_training [LANES]...
"""

import sys
import time
from contextlib import ExitStack
from unittest.mock import patch

from rtl.helpers import CORES, design_of

from rvhd.learn import Hardware, Settings, load_dataset, train
from rvhd.rtl_model import Cosimulation
from rvhd.simulator import Machine


def on_rtl(work, *given):
    """The result of `train` or `predict`, the comparison, and the CPU seconds after the build."""
    started = []
    with ExitStack() as stack:

        def checked_machine(*arguments, **options):
            machine = Machine(*arguments, **options)
            cosimulation = Cosimulation(machine, design_of(machine), backend="verilator")
            started.append((stack.enter_context(cosimulation), time.process_time()))
            return machine

        stack.enter_context(patch("rvhd.learn.guest.Machine", checked_machine))
        result = work(*given)
        ((cosimulation, start),) = started
        return result, cosimulation.comparison, time.process_time() - start


if __name__ == "__main__":
    for lanes in map(int, sys.argv[1:] or (32, 256)):
        for core in CORES:
            result, comparison, seconds = on_rtl(
                train, load_dataset("digits"), Settings(), Hardware(core, lanes)
            )
            speed = comparison.cycles_rtl / seconds / 1e6
            print(*comparison.summary().splitlines()[:2], sep="\n")
            print(f"matches NumPy: {result.matches_numpy}; {speed:.2f} M cycles/s\n", flush=True)
