"""The programs that a table is validated on. None of them takes part in the fit.

By default, only the start of a run is measured in full, and the rest is priced from samples. So
each program first runs past that start, and the gates check a stretch that is priced from samples.
"""

import io
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from rvhd.costs.sampling import EnergyLevel
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.learn import Hardware, Settings, load_dataset
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import kernel_path
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.tuning import choose_scaling
from rvhd.program import Program
from rvhd.rtl_model.gates.validation import WORTH_SKIPPING, Case
from rvhd.simulator import Host, Machine, load_program
from rvhd.simulator.trace import Stretches
from rvhd.system import System

#: The instructions that a long program runs before the gates join it.
WARM_UP = 1_000_000
#: The instructions of scalar code that the gates run.
STRETCH = 6000
#: The most instructions of a measured function that they run.
MEASURED_STRETCH = 30_000
#: How far a program that may never end is searched for that function's calls.
_LONGEST_SEARCH = 5_000_000_000
_loaded = cache(load_program)


def bundled_cases(has_streams: bool) -> Iterator[Case]:
    """The bundled kernels. They need all of RV32IM and, if the core has streams, all of Xhd."""
    for data in ("small", "random"):
        yield Case(f"matvec, {data}", partial(_matvec, data, False), None)
    if has_streams:
        for data in ("small", "random"):
            yield Case(f"matvec_int8, {data}", partial(_matvec, data, True), None)
    for bits, name in ((8, "integer"), (1, "binary")):
        prepare = partial(_onlinehd, bits)
        yield Case(f"OnlineHD, {name}, scalar", partial(prepare, True), None)
        if has_streams:
            yield Case(f"OnlineHD, {name}", partial(prepare, False), None)


def program_case(program: Program, isa: InstructionSet = STANDARD_ISA) -> Case:
    """A stretch of a long program, or the start of a short one. It gets no input."""

    def prepare(system: System, energy: EnergyLevel) -> Machine:
        machine = _machine(program, isa, system, energy)
        is_long = machine.run(WARM_UP).reason == "limit"
        return machine if is_long else _machine(program, isa, system, energy)

    return Case(Path(program.name).name, prepare, STRETCH)


def measured_case(program: Program, function: str, isa: InstructionSet = STANDARD_ISA) -> Case:
    """A function's calls from the first on, or as much of them as the gates have time for."""
    prepare = partial(_machine, program, isa, measure=function)
    machine = prepare(None, "counts")
    end = 0
    with Stretches(machine, WORTH_SKIPPING, MEASURED_STRETCH) as stretches:
        for limit in stretches.limits(_LONGEST_SEARCH):
            for _ in machine.trace(limit):
                end = machine.instructions
    if machine.outcome and machine.outcome.reason == "interrupt":
        raise KeyboardInterrupt
    return Case(Path(program.name).name, prepare, end)


def _machine(
    program: Program,
    isa: InstructionSet,
    system: System | None,
    energy: EnergyLevel,
    measure: str | None = None,
) -> Machine:
    host = Host(io.BytesIO(), io.BytesIO(), io.BytesIO())
    return Machine(program, system=system, isa=isa, host=host, energy=energy, measure=measure)


def _matvec(data: str, is_int8: bool, system: System, energy: EnergyLevel) -> Machine:
    name, rows, columns = ("matvec_int8", 24, 512) if is_int8 else ("matvec", 16, 32)
    machine = _machine(_loaded(kernel_path(f"{name}.s")), STANDARD_ISA, system, energy)
    dtype = np.int8 if is_int8 else np.int32
    low, high = (0, 8) if data == "small" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    random = np.random.RandomState(1)
    addresses = [machine.allocate(4 * rows * columns) for _ in range(3)]
    while True:
        for address, size in zip(addresses[1:], (rows * columns, columns), strict=True):
            machine.write(address, random.randint(low, high, size).astype(dtype))
        machine.prepare_call(name, *addresses, rows, columns)
        if machine.instructions > WARM_UP // 8:
            return machine
        machine.run()


@cache
def _digits(settings: Settings) -> tuple[Array, Array]:
    data = load_dataset("digits")
    return choose_scaling(data, settings).rows(data.x_train), data.y_train


def _onlinehd(bits: int, is_scalar: bool, system: System, energy: EnergyLevel) -> Machine:
    """About to encode and learn from new samples, some way into the first pass over the digits."""
    settings = Settings(dim=128 if is_scalar else 1024, bits=bits, bandwidth=1.0)
    rows, labels = _digits(settings)
    hardware = Hardware(scalar=is_scalar, isa=STANDARD_ISA, system=system, energy=energy)
    kernel = OnlineHDKernel(rows.shape[1], 10, settings, hardware)
    samples = kernel.load(rows, labels)
    learned = 60 if is_scalar else 300
    kernel.bundle(samples, np.arange(20))
    kernel.learn(samples, np.arange(20, learned), 8)
    order = np.arange(learned, learned + (1 if is_scalar else 3), dtype=np.int32)
    kernel.machine.write(samples.order, order)
    kernel.machine.prepare_call("hd_train", samples.descriptor, samples.order, len(order), 8)
    return kernel.machine
