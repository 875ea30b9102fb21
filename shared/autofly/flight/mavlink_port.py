"""Bytes to and from an autopilot. Writing never blocks, and a link that was lost is dialled again.

pymavlink's own connections print on errors, may block a writer, and let a second program steal a UDP port.
"""

import re
import select
import socket
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import serial

from autofly import link
from autofly.errors import InputError, ServiceError

WAIT = 0.02
REDIAL_SECONDS = 0.5
OWN_PORTS = range(20000, 30000)


class _Socket:
    def __init__(self, scheme: str, host: str, port: int) -> None:
        self._listens = scheme == "udpin"
        self._peers: set[tuple[str, int]] = set()
        self._socket = socket.socket(type=socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM)
        try:
            self._socket.settimeout(1.0)
            if scheme == "tcp":
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if scheme == "udpout":  # until it is restarted, PX4 answers only the port that first called it
                self._socket.bind(("", OWN_PORTS[zlib.crc32(f"{host}:{port}".encode()) % len(OWN_PORTS)]))
            (self._socket.bind if self._listens else self._socket.connect)((host, port))
        except OSError:
            self.close()
            raise
        self._socket.setblocking(False)

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self, size: int) -> bytes:
        received, peer = self._socket.recvfrom(size)
        if self._listens:
            self._peers = self._peers | {peer}  # a new set: the pilot's thread may be writing to the old one
        elif not received and self._socket.type == socket.SOCK_STREAM:
            raise ConnectionResetError
        return received

    def write(self, data: bytes) -> None:
        if not self._listens:
            self._socket.send(data)
        for peer in self._peers:
            self._socket.sendto(data, peer)

    def close(self) -> None:
        self._socket.close()


def _dialler(address: str) -> Callable[[], _Socket | serial.Serial]:
    if device := re.fullmatch(r"(/dev/[^,]+)(?:,([1-9]\d{2,6}))?", address):
        return partial(
            serial.Serial, device[1], int(device[2] or 115_200), timeout=0, write_timeout=0.01, exclusive=True
        )
    network = re.fullmatch(r"(udpin|udpout|tcp):([\w.-]+):(\d+)", address)
    if not network or not 0 < int(network[3]) < 2**16:
        raise InputError(f"{address!r} is not udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/DEVICE,BAUD")
    if network[1] == "udpin" and not link.is_loopback(network[2]):
        raise InputError("MAVLink has no keys, so udpin listens on loopback only; use udpout, tcp or a serial port")
    return partial(_Socket, network[1], network[2], int(network[3]))


class Port:
    """One thread reads, and any may write. A lost link shows only as silence."""

    def __init__(self, address: str) -> None:
        self._dial = _dialler(address)
        self.last_empty_time = time.monotonic()
        """When the receive buffer was last seen empty. What `read` returns arrived no earlier."""
        try:
            self._line = self._dial()
        except (OSError, ValueError) as error:
            raise ServiceError(f"cannot open {address}: {getattr(error, 'strerror', None) or error}") from None

    def read(self) -> bytes:
        try:
            check_time = time.monotonic()  # taken first, because the process can be suspended at any point
            if not select.select([self._line], [], [], 0)[0]:
                self.last_empty_time = check_time
            return self._line.read(4096) if select.select([self._line], [], [], WAIT)[0] else b""
        except (OSError, ValueError):
            self._line.close()
            time.sleep(REDIAL_SECONDS)
            with suppress(OSError):
                self._line = self._dial()
            return b""

    def write(self, data: bytes) -> None:
        with suppress(OSError, TypeError):  # pyserial's, when the reader closes the port under it
            self._line.write(data)

    def close(self) -> None:
        self._line.close()
