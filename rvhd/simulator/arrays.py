"""Turns the arrays that users pass in into guest bytes."""

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError


def to_bytes(values: ArrayLike) -> memoryview:
    """A NumPy array keeps its type, up to 32 bits. Wider integers, as Python's, become words."""
    if isinstance(values, bytes | bytearray | memoryview):
        return memoryview(values).cast("B")
    array = np.asarray(values)
    if not array.size:
        return memoryview(b"")
    if array.dtype.kind in "iu" and array.itemsize == 8:
        if array.min() < -(1 << 31) or array.max() >= 1 << 32:
            raise RvhdError(
                "these integers do not fit 32-bit words; to store 64-bit ones, pass array.tobytes()"
            )
        array = array.astype(np.uint32)
    elif array.dtype.kind not in "iub" and array.dtype != np.float32:
        raise RvhdError(
            f"cannot store {array.dtype} in guest memory; convert it to an integer type"
        )
    little_endian = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return little_endian.reshape(-1).view(np.uint8).data
