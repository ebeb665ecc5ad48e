"""The guest's three standard streams.

Output waits in one buffer, which is emptied when it is full, before anything goes to stderr and
before input has to be waited for. On a terminal nothing waits.
"""

import codecs
import re
import sys
from contextlib import suppress
from io import BufferedIOBase
from typing import BinaryIO, NamedTuple, TextIO, cast

from rvhd.errors import RvhdError
from rvhd.platforms import platform
from rvhd.simulator import ctrl_c
from rvhd.simulator.stops import GuestFault

BUFFER_SIZE = 8192
MAX_LINE = 16 << 20
_LINE_END = re.compile(rb"\n")
_NOT_BLANK = re.compile(rb"[^ \t\r]")
_WORD_START = re.compile(rb"\S")
_WORD_END = re.compile(rb"\s")


class Console:
    def __init__(
        self, stdin: BinaryIO | None, stdout: BinaryIO | None, stderr: BinaryIO | None
    ) -> None:
        self._streams = (stdin, stdout, stderr)
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(3)]
        self._output = bytearray()
        self._room = 0  # until the first write has found out whether stdout is a terminal
        self._input = bytearray()

    def write(self, data: bytes) -> None:
        output = self._output
        output += data
        if len(output) > self._room:
            self.flush()

    def write_error(self, data: bytes) -> None:
        self.flush()
        self._send(2, data)

    def flush(self) -> None:
        if self._output:
            data = bytes(self._output)
            self._output.clear()
            self._send(1, data)
            self._room = 0 if self.is_terminal(1) else BUFFER_SIZE

    def is_terminal(self, descriptor: int) -> bool:
        stream = self._stream(descriptor)
        return stream is not None and stream.isatty()

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, waiting only for the first. Empty at the end of the input."""
        if size and not self._input:
            self._refill(size)
        data = bytes(self._input[:size])
        del self._input[:size]
        return data

    def peek(self) -> bytes | None:
        """The next byte, without taking it. It is empty at the end, and None if none has come."""
        if not self._input:
            if self._would_wait():
                self.flush()
                return None
            with suppress(RvhdError):  # a program that only prints also asks, so this is no fault
                self._refill(0)
        return bytes(self._input[:1])

    def read_line(self) -> bytes:
        """A line with its ending, which the last line may lack."""
        end = self._find(_LINE_END)
        return self.read(end + 1) if self._input else b""

    def read_word(self) -> bytes:
        """Text between white space. If nothing else follows on its line, the line is used up."""
        del self._input[: self._find(_WORD_START)]
        if not self._input:
            return b""
        word = self.read(self._find(_WORD_END))
        if self._input:
            del self._input[: self._find(_NOT_BLANK)]
            if self._input.startswith(b"\n"):
                del self._input[:1]
        return word

    def _find(self, byte: re.Pattern[bytes]) -> int:
        """Where the next such byte is in the buffer, or else where the input ends."""
        searched = 0
        while (found := byte.search(self._input, searched)) is None:
            searched = len(self._input)
            if searched > MAX_LINE:
                raise GuestFault(f"a line of input is longer than {MAX_LINE >> 20} MiB")
            if not self._refill(0):
                return searched
        return found.start()

    def _would_wait(self) -> bool:
        try:
            return not platform.has_input(cast(BinaryIO, self._stream(0)))
        except (AttributeError, OSError, TypeError, ValueError):  # it has no descriptor
            return self.is_terminal(0)

    def _refill(self, wanted: int) -> bool:
        self.flush()
        stream = self._stream(0)
        if stream is None:
            return False
        read = stream.read1 if isinstance(stream, BufferedIOBase) else stream.read
        try:
            with ctrl_c.allowed():
                data = read(max(wanted, BUFFER_SIZE))
        except OSError as error:
            raise RvhdError(f"cannot read the program's input: {error}") from error
        self._input += platform.as_typed(stream, data)
        return bool(data)

    def _send(self, descriptor: int, data: bytes) -> None:
        stream = self._stream(descriptor)
        if stream is None:
            return
        try:
            if self._streams[descriptor] is None and sys.stdout is not None:
                sys.stdout.flush()  # what Python printed earlier comes first
            stream.write(data)
            stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise RvhdError(f"cannot write the program's output: {error.strerror}") from error

    def _stream(self, descriptor: int) -> BinaryIO | None:
        """None where the process was started with that stream closed."""
        if (given := self._streams[descriptor]) is not None:
            return given
        own = (sys.stdin, sys.stdout, sys.stderr)[descriptor]
        if own is None:
            return None
        if hasattr(own, "buffer"):
            return own.buffer
        return cast(BinaryIO, _TextAsBytes(own, self._decoders[descriptor]))


class _TextAsBytes(NamedTuple):
    """A notebook, or `redirect_stdout`, replaces the standard streams with ones for text only."""

    text: TextIO
    decoder: codecs.IncrementalDecoder

    def read(self, _size: int) -> bytes:
        return self.text.readline().encode()

    def write(self, data: bytes) -> None:
        self.text.write(self.decoder.decode(data))

    def flush(self) -> None:
        self.text.flush()

    def isatty(self) -> bool:
        return self.text.isatty()
