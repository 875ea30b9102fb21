"""Both ends of the link from a camera's process to the pilot. A stalled driver can hold the GIL, so it gets its own."""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import zmq

from autofly import link, wire
from autofly.arrays import Floats, Picture
from autofly.errors import InputError
from autofly.processes import Child

START_SECONDS = 30.0
STALL_SECONDS = 3.0
RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Frame:
    rgb: Picture
    captured: float
    """On this machine's monotonic clock, which all its processes share."""
    fov: float | None = None
    depth: Floats | None = None
    """Measured metres along the axis, over the same view at any size; 0 where there is no measurement."""


def publish(frames: Iterator[Frame | None], address: str) -> Iterator[None]:
    """In the camera's process: send each frame, and be ready from the first. None stands for an empty picture."""
    with zmq.Context() as context, link.open_socket(zmq.PUSH, context) as socket:
        socket.sndhwm = 4
        socket.connect(address)
        dropped, started = 0, False
        for frame in frames:
            if frame is None:
                dropped += 1
                continue
            arrays = {"rgb": frame.rgb} if frame.depth is None else {"rgb": frame.rgb, "depth": frame.depth}
            if max(array.nbytes for array in arrays.values()) > wire.MAX_ARRAY:
                raise InputError(f"the camera's frames are over {wire.MAX_ARRAY >> 20} MiB; lower its resolution")
            with suppress(zmq.Again):
                header = wire.Picture(captured=frame.captured, fov=frame.fov, dropped=dropped)
                socket.send_multipart(wire.encode(header, arrays), zmq.DONTWAIT)
            if not started:
                started = True
                yield None
        socket.linger = socket.sndtimeo = 5000
        socket.send_multipart(wire.encode(wire.Goodbye()))


class CameraProcess:
    """In the pilot's process: the newest frame. A live camera that stalls or goes away is started again."""

    def __init__(self, function: str, *, live: bool, simulated: bool = False, **settings: Any) -> None:
        self.live, self.simulated, self.ended = live, simulated, False
        self.restarts = self._dropped_before = self._dropped = 0
        self._folder = tempfile.TemporaryDirectory(prefix="autofly-", dir="/tmp")  # a socket's path must be short
        address = f"ipc://{self._folder.name}/frames"
        self._socket = link.open_socket(zmq.PULL)
        self._socket.rcvhwm, self._socket.heartbeat_ivl = 16, 0
        self._socket.bind(address)
        self._launch = partial(Child, function, grace=0.5, address=address, **settings)
        self.child = self._launch()
        self._launched, self._deadline = time.monotonic(), math.inf
        try:
            self.child.ready(START_SECONDS)
        except BaseException:
            self.close()
            raise

    @property
    def dropped(self) -> int:
        """Pictures that came empty from the device."""
        return self._dropped_before + self._dropped

    def newest(self, timeout: float) -> Frame | None:
        frame = None
        while not self.ended and link.readable(self._socket, 0 if frame else timeout):
            body, arrays = wire.decode(self._socket.recv_multipart())
            if isinstance(body, wire.Picture):
                frame, self._dropped = Frame(arrays["rgb"], body.captured, body.fov, arrays.get("depth")), body.dropped
            else:
                self.ended = not self.live
        now, exited = time.monotonic(), self.child.process.poll()
        if frame:
            self._deadline = now + STALL_SECONDS
        elif not self.live:
            if exited:
                self.child.check()
        elif now > self._deadline or (exited is not None and now > self._launched + RETRY_SECONDS):
            self.child.stop()
            self.child, self._launched, self._deadline = self._launch(), now, now + START_SECONDS
            self.restarts, self._dropped_before, self._dropped = self.restarts + 1, self.dropped, 0
        return frame

    def close(self) -> None:
        self.child.stop()
        self._socket.close()
        self._folder.cleanup()
