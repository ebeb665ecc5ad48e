"""The framing of GDB's remote protocol, over one loopback connection."""

import re
import select
import socket

from rvhd.platforms import platform

MAX_PACKET = 0x4000
_WAIT_STEP_SECONDS = 0.2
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
        _wait_for(self._socket)
        data = self._socket.recv(MAX_PACKET)
        if not data or len(self._received) > 4 * MAX_PACKET:
            raise ConnectionError
        self._received += data


def accept_own_user(listener: socket.socket) -> socket.socket:
    """Anyone on this computer can reach the port, so other users' connections are closed."""
    while True:
        _wait_for(listener)
        connected, peer = listener.accept()
        if platform.is_own_connection(peer, connected.getsockname()):
            return connected
        connected.close()


def _wait_for(source: socket.socket) -> None:
    """In short steps, since on Windows Ctrl-C does not end a wait for a socket."""
    while not select.select([source], [], [], _WAIT_STEP_SECONDS)[0]:
        pass


def escape(data: bytes) -> bytes:
    return re.sub(rb"[#$}*]", lambda found: bytes([0x7D, found[0][0] ^ 0x20]), data)
