"""Files: errors that name them, and writes that are whole or nothing."""

import errno
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from rvhd.errors import RvhdError
from rvhd.platforms import platform
from rvhd.termination import cleaning_up

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """The system's refusals in this block become messages about `path`."""
    try:
        yield
    except OSError as error:
        raise RvhdError(f"{path}: cannot read: {error.strerror or error}") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Like `reading`. A closed pipe is left to end the command quietly."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RvhdError(f"{path}: cannot write: {error.strerror}") from error


class _Output(io.BufferedWriter):
    """Names itself when a write fails. Otherwise the latest output to be opened would be blamed."""

    def __init__(self, raw: io.FileIO, path: Path) -> None:
        super().__init__(raw)
        self._path = path

    def write(self, data: "ReadableBuffer") -> int:
        with writing(self._path):
            return super().write(data)

    def flush(self) -> None:
        with writing(self._path):
            super().flush()


@contextmanager
def replacing(path: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[BinaryIO]:
    """Open `path` for writing. It changes only if the block succeeds, and is never an input."""
    path = Path(path)
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with _Output(io.FileIO(path, "w"), path) as stream:
                yield stream
            return
        refuse_replacing([path], inputs)
        if (descriptor := _standard_stream(path)) is not None:
            # Replacing the file behind `--json /dev/stdout >> log` would lose the log.
            duplicate = io.FileIO(path, "w", opener=lambda *_: os.dup(descriptor))
            with _Output(duplicate, path) as stream:
                yield stream
            return
        target = path.resolve()
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}")
        with cleaning_up(draft.unlink):
            with _Output(io.FileIO(draft, "x", opener=platform.open_file), path) as stream:
                with suppress(OSError):  # a private file stays private
                    draft.chmod(target.stat().st_mode & 0o777)
                yield stream
            draft.replace(target)


def write_all(contents: Mapping[Path, bytes], inputs: Sequence[str | Path]) -> None:
    """Write several files. If one of them cannot be written, none is changed."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(replacing(path, inputs))
            stream.write(content)
            stream.flush()


def refuse_replacing(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    for read, path in product(inputs, filter(Path.is_file, outputs)):
        if os.path.exists(read) and path.samefile(read):
            raise RvhdError(f"{path}: is an input; choose another name for the output")


def _standard_stream(path: Path) -> int | None:
    """1 or 2, if `path` is the file that stdout or stderr was sent to."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
