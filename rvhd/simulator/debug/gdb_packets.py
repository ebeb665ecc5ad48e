"""The framing of GDB's remote protocol, over one loopback connection."""

import os
import re
import select
import socket
import sys
from contextlib import suppress
from pathlib import Path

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


def accept_own_user(listener: socket.socket) -> socket.socket:
    """Anyone on this computer can reach the port, so other users' connections are closed."""
    while True:
        connected, peer = listener.accept()
        if sys.platform != "linux" or _owner(peer, connected.getsockname()) in (0, os.getuid()):
            return connected
        connected.close()


def _owner(local: tuple[str, int], remote: tuple[str, int]) -> int | None:
    """The user who holds this end of a connection, from Linux's tables of sockets."""
    here, there = (
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (local, remote)
    )
    for table in ("tcp", "tcp6"):  # an IPv6 socket can reach an IPv4 address, which ends its own
        with suppress(OSError):
            for row in Path("/proc/net", table).read_text().splitlines()[1:]:
                _, source, destination, _, _, _, _, user, _, inode, *_ = row.split()
                is_open = inode != "0"  # once it is closed, it is listed as root's
                if is_open and source.endswith(here) and destination.endswith(there):
                    return int(user)
    return None


def escape(data: bytes) -> bytes:
    return re.sub(rb"[#$}*]", lambda found: bytes([0x7D, found[0][0] ^ 0x20]), data)
