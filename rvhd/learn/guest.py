"""What the drivers of all kernels share: the program, its machine, and arrays in guest memory."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rvhd.cache import fetch, key_for
from rvhd.dialects import dialect_named
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.march import March
from rvhd.learn.data.dataset import Array
from rvhd.learn.pool import Block, aligned
from rvhd.learn.settings import Hardware
from rvhd.program import SCRATCH, Program
from rvhd.simulator import Machine, load_program

#: Is told the size of each batch of samples that is done.
Advance = Callable[[int], None]


def unreported(samples: int) -> None:
    """An `Advance` that tells nobody."""


def kernel_path(name: str) -> Path:
    """Where an installed kernel, such as `nn/softmax.s`, lies."""
    return Path(str(files("rvhd.kernels") / name))


def kernel_program(name: str, hardware: Hardware, **defines: int) -> Program:
    """A bundled kernel, assembled, or the user's copy of it that `hardware` names."""
    if hardware.scalar:
        defines["SCALAR"] = 1
    chip = hardware.chip
    bundled = kernel_path(name)
    if hardware.kernel is None and chip.isa is STANDARD_ISA:
        return _bundled_program(bundled, chip.march, **defines)
    return _assemble(hardware.kernel or bundled, bundled.parent, chip.isa, chip.march, **defines)


def _assemble(
    path: str | Path, folder: Path, isa: InstructionSet, march: March | None, **defines: int
) -> Program:
    return load_program(path, include_dirs=[folder], defines=defines, isa=isa, march=march)


@cache
def _bundled_program(path: Path, march: March | None, **defines: int) -> Program:
    """Assembled once for each installation: all its files are in the package's digest."""

    def pickled() -> bytes:
        program = _assemble(path, path.parent, STANDARD_ISA, march, **defines)
        lines, data_lines = (
            partial(pickle.loads, pickle.dumps(read()))
            for read in (program.read_lines, program.read_data_lines)
        )
        return pickle.dumps(replace(program, read_lines=lines, read_data_lines=data_lines))

    key = key_for("kernel", path, march and sorted(march), defines)
    program: Program = pickle.loads(fetch(key, pickled))
    return replace(program, dialect=dialect_named(program.dialect.name))  # the original, not a copy


def machine_for(program: Program, hardware: Hardware, **options: Any) -> Machine:
    options.setdefault("energy", hardware.energy_level)
    machine = Machine(program, system=hardware.chip, **options)
    if hardware.profile_calls:
        machine.profile_calls()
    return machine


def new_machine(name: str, hardware: Hardware, **options: Any) -> Machine:
    return machine_for(kernel_program(name, hardware), hardware, **options)


def fits_scratch(size: int, hardware: Hardware) -> bool:
    """Whether vectors of so many bytes belong in a scratch memory. Only streams gain by one."""
    return not hardware.scalar and size <= len(SCRATCH[0])


def allocate_operand(machine: Machine, vector: Array, hardware: Hardware) -> int:
    """Place the vector that meets every row of a matrix where it will not conflict with them."""
    return machine.allocate(vector, scratch=0 if fits_scratch(vector.nbytes, hardware) else None)


@dataclass(frozen=True)
class GuestSamples:
    """Addresses in the guest: the kernel's set, its labels, and room for an order."""

    size: int
    descriptor: int
    labels: int
    order: int
    #: Their memory, which later samples may use once this object is gone.
    blocks: tuple[Block, ...] = ()

    def batches(self, machine: Machine, order: Array, most: int, advance: Advance) -> Iterator[int]:
        """Puts each batch of the order in the guest and yields its size, for a call to visit it."""
        for start in range(0, len(order), most):
            batch = order[start : start + most].astype(np.int32)
            machine.write(self.order, batch)
            yield len(batch)
            advance(len(batch))


def padded(values: Array, dtype: DTypeLike = np.int8, length: int = 0) -> Array:
    """With zeros along the last axis, up to `length` or the next whole number of aligned bytes."""
    rows = np.zeros((*values.shape[:-1], length or aligned(values.shape[-1])), dtype)
    rows[..., : values.shape[-1]] = values
    return rows


def read_padded(
    machine: Machine, address: int, shape: tuple[int, ...], dtype: DTypeLike = np.int8
) -> Array:
    """Undo `padded`."""
    stored = (*shape[:-1], aligned(shape[-1]))
    return machine.read(address, dtype, int(np.prod(stored))).reshape(stored)[..., : shape[-1]]
