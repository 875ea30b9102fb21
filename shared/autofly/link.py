"""ZeroMQ sockets with our settings. One that leaves loopback needs a key."""

import ipaddress
import math
import re
from pathlib import Path
from typing import Any

import zmq

from autofly import keys, wire
from autofly.arrays import Arrays
from autofly.errors import InputError, ServiceError

Socket = zmq.Socket[bytes]
# pyzmq's calls for whole messages spend most of their time on these enumerations.
_POLLIN, _LAST, _MORE = int(zmq.POLLIN), int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def is_local(address: str) -> bool:
    return address.startswith("ipc://") or is_loopback(address.removeprefix("tcp://").rpartition(":")[0])


def open_socket(kind: int, context: zmq.Context[Socket] | None = None) -> Socket:
    socket: Socket = (context or zmq.Context.instance()).socket(kind)
    socket.linger = 0
    socket.maxmsgsize = wire.MAX_ARRAY
    socket.copy_threshold = 1 << 18  # below this, a copy costs less than keeping track of the original
    # A cut cable closes no connection. Pings find that out, and the connecting side then dials again.
    socket.heartbeat_ivl, socket.heartbeat_timeout = 500, 3000
    return socket


def connect(address: str, key: Path | None = None) -> Socket:
    """A DEALER that redials by itself, and queues nothing for a peer that is not there."""
    if not re.fullmatch(r"tcp://([\w.-]+|\[[\w:.%]+\]):\d{1,5}|ipc://.+", address):
        raise InputError(f"{address!r} is not an address such as tcp://127.0.0.1:5555")
    if key is None and not is_local(address):
        raise InputError(f"{address} is not on this machine, so it needs a key; make one there with `autofly keys`")
    curve = keys.read(key, "server", "public", "secret") if key else None
    socket = open_socket(zmq.DEALER)
    socket.immediate, socket.connect_timeout, socket.ipv6 = 1, 1000, "[" in address
    if curve:
        socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = curve
    try:
        socket.connect(address)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"cannot connect to {address}: {error.strerror}") from None
    return socket


def bind(socket: Socket, host: str, port: int) -> int:
    """Listen, and give the port; 0 asks for any free one."""
    socket.ipv6 = ":" in host
    try:
        socket.bind(f"tcp://{f'[{host}]' if ':' in host else host.replace('localhost', '127.0.0.1')}:{port or '*'}")
    except zmq.ZMQError as error:
        raise cannot_listen(host, port, error.errno) from None
    return int(socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])


def send(socket: Socket, body: wire.Body, arrays: Arrays | None = None, peer: bytes | None = None) -> bool:
    """Whether the other side was there to take it. A large array is sent from where it lies, and must not change."""
    *frames, last = wire.encode(body, arrays)
    try:
        for frame in frames if peer is None else (peer, *frames):
            socket.send(frame, _MORE, False)
        socket.send(last, _LAST, False)
    except zmq.ZMQError as error:
        if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):
            raise
        return False
    return True


def receive(socket: Socket) -> list[Any]:
    """A message's frames, where ZeroMQ has put them. Each is a buffer, which pyzmq's types do not say."""
    frames = [socket.recv(0, False)]
    while frames[-1].more:
        frames.append(socket.recv(0, False))
    return frames


def readable(socket: Socket, seconds: float) -> bool:
    """Wait up to `seconds` for a message."""
    return bool(zmq.zmq_poll([(socket, _POLLIN)], math.ceil(max(seconds, 0) * 1000)))


def cannot_listen(host: str, port: int, errno: int | None) -> ServiceError:
    return ServiceError(f"cannot listen on {host} port {port}: {zmq.strerror(errno or 0).lower()}")
