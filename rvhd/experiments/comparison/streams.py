"""The standard streams of a compared run: the same input for both, and output kept for checking."""

import hashlib
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, cast

from rvhd.simulator import Host

#: Output beyond this is compared by its hash alone.
KEPT_BYTES = 16 << 20


class Replay(io.RawIOBase):
    """Reads `source` only when the guest asks, and gives the same bytes again after `rewind`.

    By default, the source is the process's own standard input.
    """

    def __init__(self, source: BinaryIO | None) -> None:
        self._source = source or getattr(sys.stdin, "buffer", None)
        self._seen = io.BytesIO()

    def rewind(self) -> None:
        self._seen.seek(0)

    def read(self, size: int = -1) -> bytes:
        data = self._seen.read(size)
        if not data and self._source:
            data = getattr(self._source, "read1", self._source.read)(size)
            self._seen.write(data)
            self._source = self._source if data else None  # a terminal would be asked again
        return data


class Capture(io.RawIOBase):
    """Keeps the start of what is written to it, and the size and hash of all of it."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self.size = 0
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.kept += data[: KEPT_BYTES - len(self.kept)]
        self.size += len(data)
        self.hash.update(data)
        return len(data)


def host_with(
    stdin: io.IOBase,
    stdout: Capture,
    stderr: Capture | None,
    arguments: Iterable[str],
    folder: str | Path | None,
) -> Host:
    """A host that uses these streams. They do all that it needs of a `BinaryIO`."""
    return Host(
        cast(BinaryIO, stdin), cast(BinaryIO, stdout), cast(BinaryIO, stderr), arguments, folder
    )


def first_difference(a: bytes, b: bytes) -> int:
    """The length of their common prefix."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low
