"""The framing of GDB's remote protocol, over one loopback connection."""

import re
import select
import socket

MAX_PACKET = 0x4000
_INTERRUPT = b"\x03"
_PACKET = re.compile(rb"\$([^#$]*)#([0-9a-fA-F]{2})")


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected
        self._received = b""
        self._last_sent = b""
        self.acknowledges = True

    def receive(self) -> bytes:
        """The next packet. Raises ConnectionError once the debugger has gone."""
        while True:
            found = _PACKET.search(self._received)
            if found is None:
                if self._received.startswith(b"-") and self.acknowledges:
                    self._socket.sendall(self._last_sent)
                start = self._received.rfind(b"$")
                self._received = self._received[start:] if start >= 0 else b""
                self._read()
                continue
            self._received = self._received[found.end() :]
            is_intact = sum(found[1]) % 256 == int(found[2], 16)
            if self.acknowledges:
                self._socket.sendall(b"+" if is_intact else b"-")
            if is_intact:
                return found[1]

    def send(self, payload: bytes) -> None:
        self._last_sent = b"$%s#%02x" % (payload, sum(payload) % 256)
        self._socket.sendall(self._last_sent)

    def is_interrupted(self) -> bool:
        """Whether the user has pressed Ctrl-C in the debugger. Does not wait."""
        if select.select([self._socket], [], [], 0)[0]:
            self._read()
        before, found, after = self._received.partition(_INTERRUPT)
        self._received = before + after
        return bool(found)

    def _read(self) -> None:
        data = self._socket.recv(MAX_PACKET)
        if not data or len(self._received) > 4 * MAX_PACKET:
            raise ConnectionError
        self._received += data


def escape(data: bytes) -> bytes:
    return re.sub(rb"[#$}*]", lambda found: bytes([0x7D, found[0][0] ^ 0x20]), data)
