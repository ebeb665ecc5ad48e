"""Programs that test the energy model, and on which no choice about it may be based."""

import io
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.programs import Workload, executable
from rvhd.costs.sampling import EnergyLevel
from rvhd.learn import load_dataset
from rvhd.learn.data.dataset import Array
from rvhd.rtl_model.gates.programs import WARM_UP, program_case
from rvhd.rtl_model.gates.validation import Case
from rvhd.simulator import Host, Machine, load_program
from rvhd.system import System

FOLDER = Path(__file__).parent
#: The C programs, and how many of their instructions the gates run.
COMPILED = {
    "hashing": 3000,
    "sorting": 3000,
    "filtering": 2000,
    "parsing": 3000,
    "dividing": 1000,
    "distances": 3000,
}
#: The same for those in assembly, with the data that each is given.
ASSEMBLED = {
    "histogram": (1600, "pixels"),
    "neighbours": (200, "pixels"),
    "ngrams": (116, "sparse"),
    "sketching": (66, "pixels"),
    "perceptron": (120, "sparse"),
    "correlating": (44, "sound"),
}
DATA_BYTES = 32768
_ENDLESS = 1 << 30


def compiled_cases(march: str) -> Iterator[Case]:
    for name, instructions in COMPILED.items():
        program = load_program(executable(Workload(name, _ENDLESS, folder=FOLDER, march=march)))
        label = f"{name} (C)" if march == "rv32im" else f"{name} ({march})"
        yield Case(label, program_case(program).prepare, instructions)


def fresh_cases(has_streams: bool) -> Iterator[Case]:
    yield from compiled_cases("rv32im")
    for name, (instructions, data) in ASSEMBLED.items():
        source = FOLDER / f"{name}.s"
        if has_streams or "hv." not in source.read_text():
            yield Case(f"{name}, {data}", partial(_warmed_up, source, data), instructions)


@cache
def _data(kind: str) -> Array:
    random = np.random.RandomState(1)
    if kind == "pixels":  # handwritten digits, from 0 to 16
        return (load_dataset("digits").x_train.ravel()[:DATA_BYTES] * 7).astype(np.int8)
    if kind == "sparse":
        values = random.randint(-128, 128, DATA_BYTES)
        return np.where(random.random(DATA_BYTES) < 0.1, values, 0).astype(np.int8)
    time = np.arange(DATA_BYTES // 2)
    chord = 5000 * np.sin(time / 29) + 2500 * np.sin(time / 11)
    return np.asarray(chord + random.normal(0, 200, len(time)), np.int16)


def _warmed_up(source: Path, data: str, system: System, level: EnergyLevel) -> Machine:
    """Its `run` never returns. It finds the data at a0 in main memory, and at a1 off chip."""
    host = Host(io.BytesIO(), io.BytesIO(), io.BytesIO())
    machine = Machine(load_program(source), system=system, host=host, energy=level)
    copies = (machine.allocate(_data(data), off_chip) for off_chip in (False, True))
    machine.prepare_call("run", *copies)
    machine.run(WARM_UP)
    return machine
