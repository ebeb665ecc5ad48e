"""The one cache on disk. Any trouble with it only means doing the work again.

An entry is a file that starts with the SHA-256 of its name and contents, so a damaged one is never
used. Entries appear by atomic rename, and the least recently used go when the cache is full. Every
key includes a digest of the package, so a caller names only its inputs from outside rvhd.
"""

import functools
import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import rvhd
from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.platforms import platform

MAX_BYTES = 256 << 20
MAX_ENTRIES = 4096
#: The kinds of file that the package is made of. Editors' and users' other files do not count.
PACKAGE_SUFFIXES = (
    *(".py", ".lark", ".toml", ".s", ".inc", ".c", ".h", ".ld", ".cpp", ".v", ".sv"),
    *(".html", ".css", ".js", ".svg"),
)
_CHECKSUM_SIZE = 32
#: On the coarsest file systems, two edits this close can leave the same time stamps.
_TIME_STAMP_NS = 2 * 10**9


def key_for(*inputs: object) -> str:
    """An entry's name. The `repr` of the inputs must show all that it depends on outside rvhd."""
    return _name((package_digest(), sys.version, inputs))


def fetch(key: str, make: Callable[[], bytes]) -> bytes:
    """The entry, which is made and saved if it is missing or damaged."""
    contents = load(key)
    if contents is None:
        contents = make()
        save(key, contents)
    return contents


def load(key: str) -> bytes | None:
    return None if _package().was_edited else _read(key)


def save(key: str, contents: bytes) -> None:
    with suppress(OSError):
        # After an edit, this process's work must not pass for that of the new code.
        if _last_change(_package_files()) <= rvhd.IMPORTED_NS:
            _write(key, contents)


def keys(prefix: str) -> list[str]:
    if place := folder():
        with suppress(OSError):
            return sorted(name for name in os.listdir(place) if name.startswith(prefix))
    return []


def remove(key: str) -> None:
    if place := folder():
        with suppress(OSError):
            (place / key).unlink()


def folder() -> Path | None:
    """Where the entries are. None if there is no folder that only this user can write to."""
    root = os.environ.get("RVHD_CACHE_DIR")
    if not root:
        from platformdirs import user_cache_dir

        root = user_cache_dir("rvhd")
    place = Path(root, "code")
    try:
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        # What is cached gets executed, so nobody else may have put it there.
        return place if platform.is_private(place) else None
    except OSError:
        return None


def package_digest() -> str:
    """The digest of rvhd's files, kernels included. It is the same wherever they are installed."""
    return _package().digest


class _Package(NamedTuple):
    digest: str
    #: A file has changed since rvhd was imported, so the digest is not that of the running code.
    was_edited: bool


@functools.cache
def _package() -> _Package:
    """The package as it is when the cache is first used.

    Reading every file would slow each start, so the digest is itself an entry. Its key is the
    files' time stamps, among them any inode's change time, which no edit can put back.
    """
    files = _package_files()
    statuses = [entry.stat() for entry in files.values()]
    stamps = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses]
    key = _name((rvhd.__file__, list(files), stamps))
    last_change = _last_change(files)
    if (digest := _read(key)) is None:
        checksums = [_checksum(name, Path(files[name]).read_bytes()) for name in sorted(files)]
        digest = _name(checksums).encode()
        if last_change < time.time_ns() - _TIME_STAMP_NS:
            _write(key, digest)
    return _Package(digest.decode(), last_change > rvhd.IMPORTED_NS)


def _last_change(files: dict[str, os.DirEntry[str]]) -> int:
    """Times in the future come from a wrong clock, and are left out."""
    changes = [platform.changed_ns(entry.stat()) for entry in files.values()]
    now = time.time_ns()
    return max((change for change in changes if change <= now), default=0)


def _package_files() -> dict[str, os.DirEntry[str]]:
    """The keys are the names in a wheel. A checkout has the kernels in a folder of their own."""
    files = dict(_files_under(os.path.dirname(rvhd.__file__), ""))
    if (kernels := find_spec("rvhd.kernels")) and kernels.origin:
        files.update(_files_under(os.path.dirname(kernels.origin), "kernels/"))
    return files


def _files_under(path: str, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in os.scandir(path):
        if entry.name.startswith((".", "__pycache__")):
            continue
        if entry.is_dir():
            yield from _files_under(entry.path, f"{prefix}{entry.name}/")
        elif entry.name.endswith(PACKAGE_SUFFIXES) and entry.is_file():
            yield prefix + entry.name, entry


def _name(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:40]


def _checksum(key: str, contents: bytes) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(contents)
    return checksum.digest()


def _read(key: str) -> bytes | None:
    place = folder()
    if place is None:
        return None
    try:
        with open(place / key, "rb", buffering=0) as stream:  # a buffer would copy it all
            checksum = stream.read(_CHECKSUM_SIZE)
            contents = stream.read()
    except OSError:
        return None
    if checksum != _checksum(key, contents):
        return None
    with suppress(OSError):
        os.utime(place / key)  # so that `_trim` keeps it
    return contents


def _write(key: str, contents: bytes) -> None:
    if place := folder():
        with suppress(OSError, RvhdError):
            with replacing(place / key) as stream:
                stream.write(_checksum(key, contents) + contents)
            _trim(place)


def _trim(place: Path) -> None:
    entries = []
    for entry in os.scandir(place):
        with suppress(OSError):  # another process may be trimming too
            entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
    kept = 0
    for rank, (_, size, name) in enumerate(sorted(entries, reverse=True)):
        kept += size
        if kept > MAX_BYTES or rank >= MAX_ENTRIES:
            remove(name)
