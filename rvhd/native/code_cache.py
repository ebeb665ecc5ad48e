"""Compiled code on disk. Any trouble with it only means compiling again.

An entry is a file that starts with the SHA-256 of its name and contents, so a damaged one is never
run. Entries appear by atomic rename, and the least recently used go when the cache is full.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.files import cache_folder, replacing

MAX_BYTES = 256 << 20
MAX_ENTRIES = 4096
_DIGEST_SIZE = 32


def load(key: str) -> bytes | None:
    if folder := cache_folder("code"):
        with suppress(OSError):
            stored = (folder / key).read_bytes()
            if stored[:_DIGEST_SIZE] == _digest(key, stored[_DIGEST_SIZE:]):
                with suppress(OSError):
                    os.utime(folder / key)
                return stored[_DIGEST_SIZE:]
    return None


def save(key: str, contents: bytes) -> None:
    if folder := cache_folder("code"):
        with suppress(OSError, RvhdError):
            with replacing(folder / key) as stream:
                stream.write(_digest(key, contents) + contents)
            _trim(folder)


def keys(prefix: str) -> list[str]:
    if folder := cache_folder("code"):
        with suppress(OSError):
            return sorted(name for name in os.listdir(folder) if name.startswith(prefix))
    return []


def remove(key: str) -> None:
    if folder := cache_folder("code"):
        with suppress(OSError):
            (folder / key).unlink()


def _digest(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def _trim(folder: Path) -> None:
    entries = []
    for entry in os.scandir(folder):
        with suppress(OSError):  # another process may be trimming too
            entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
    kept = 0
    for rank, (_, size, name) in enumerate(sorted(entries, reverse=True)):
        kept += size
        if kept > MAX_BYTES or rank >= MAX_ENTRIES:
            remove(name)
