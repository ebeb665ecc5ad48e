"""Machines for the kernels in kernels/nn, and arrays laid out as those kernels expect."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rvhd.isa import STANDARD_ISA
from rvhd.learn.data.dataset import Array
from rvhd.learn.onlinehd.kernel import kernel_path
from rvhd.learn.pool import aligned
from rvhd.learn.settings import Hardware
from rvhd.program import Program
from rvhd.simulator import Machine, load_program


@cache
def kernel_program(name: str, scalar: bool = False) -> Program:
    """A bundled kernel, such as `nn/softmax.s`, assembled."""
    return load_program(kernel_path(name), defines=_defines(scalar))


def program_for(name: str, hardware: Hardware) -> Program:
    """The same, or the user's copy of it that `hardware` names."""
    if hardware.kernel is None and hardware.isa is STANDARD_ISA:
        return kernel_program(name, hardware.scalar)
    return load_program(
        hardware.kernel or kernel_path(name),
        include_dirs=[kernel_path(name).parent],
        defines=_defines(hardware.scalar),
        isa=hardware.isa,
    )


def _defines(scalar: bool) -> dict[str, int]:
    return {"SCALAR": 1} if scalar else {}


def new_machine(name: str, hardware: Hardware, **options: Any) -> Machine:
    program = program_for(name, hardware)
    options.setdefault("costs", hardware.priced)
    return Machine(program, core=hardware.core, lanes=hardware.lanes, isa=hardware.isa, **options)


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
