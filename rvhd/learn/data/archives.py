"""Reads NumPy's .npz and .npy files, never unpickling, and never past a limit of size."""

import lzma
import math
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.learn.data.dataset import Array

MAX_FILE_BYTES = 8 << 30
#: What zipfile and its decompressors, and NumPy's parser of headers, raise for damage.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_NPY_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    MemoryError,
    RecursionError,
    SyntaxError,
    TokenError,
)


def read_npz(
    path: str | Path,
    choose: Callable[[Collection[str]], Iterable[str]],
    kind: str = "an .npz file",
    max_bytes: int = MAX_FILE_BYTES,
) -> dict[str, Array]:
    """The arrays that `choose` picks, given all their names in lower case."""
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            members = {m.filename.lower().removesuffix(".npy"): m for m in archive.infolist()}
            chosen = {name: members[name] for name in choose(members)}
            if sum(member.file_size for member in chosen.values()) > max_bytes:
                raise RvhdError(f"{path}: unpacks to more than {max_bytes >> 30} GiB")
            arrays = {}
            for name, member in chosen.items():
                with archive.open(member) as stream:
                    place = f"{path}: cannot read {member.filename!r}"
                    arrays[name] = _read_array(stream, member.file_size, place)
            return arrays
    except _ZIP_ERRORS as error:
        raise RvhdError(f"{path}: not {kind}, or a damaged one: {error}") from error


def read_npy(path: str | Path) -> Array:
    with reading(path), open(path, "rb") as stream:
        size = min(Path(path).stat().st_size, MAX_FILE_BYTES)
        return _read_array(stream, size, f"{path}: cannot read")


def _read_array(stream: IO[bytes], size: int, place: str) -> Array:
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds Python objects; save it with .astype(float) or .astype(str)")
        if math.prod(shape) * max(1, dtype.itemsize) > size:
            raise ValueError(f"it is too short for its shape, {shape}")
        stream.seek(0)
        array = np.asarray(npy.read_array(stream, allow_pickle=False))
        if stream.read(1):  # and an archive compares its checksum only at a member's end
            raise ValueError(f"more follows its one array of shape {shape}")
        if dtype.kind == "U":
            characters = np.frombuffer(array.tobytes(), f"{dtype.byteorder}u4")
            if (characters > sys.maxunicode).any():
                raise ValueError("its text is not Unicode")
        return array
    except _NPY_ERRORS as error:
        raise RvhdError(f"{place}: {error}") from error
