"""A drone's link to the gateway, which can delay and lose messages, and which audits every answer."""

import math
import queue
import random
import socket
import threading
import time
from contextlib import suppress

from autofly import wire
from support.stand_ins import Relay

GREETING = 64
MORE, LONG, COMMAND = 1, 2, 4
"""The flags of a ZMTP 3 frame."""


def _messages(stream):
    """Each one's bytes, and its frames. ZeroMQ's own greeting and commands have none."""
    for _ in range(GREETING):
        yield stream.read(1), []
    raw, frames = b"", []
    while flags := stream.read(1):
        size = stream.read(8 if flags[0] & LONG else 1)
        body = stream.read(int.from_bytes(size))
        if len(body) != int.from_bytes(size):
            return
        if flags[0] & COMMAND:  # a ping may come between the frames of a message
            yield flags + size + body, []
            continue
        raw, frames = raw + flags + size + body, [*frames, body]
        if not flags[0] & MORE:
            yield raw, frames
            raw, frames = b"", []


class Link(Relay):
    def __init__(self, target):
        self.delay, self.loss, self._random = 0.0, 0.0, random.Random(0)
        self.answered, self.foreign, self._asked = [], 0, {}
        self.captured = []
        """Of each answer's frame."""
        super().__init__(target)

    def audit(self, body, arrays):
        """The decoder gives the pose that it decided from back with the action, and no two drones share a pose."""
        if isinstance(body, wire.Request):
            self._asked[body.ticket] = arrays["odometry"].tolist()
        elif isinstance(body, wire.Answer):
            pose = self._asked.pop(body.ticket, None)
            self.foreign += pose is None or arrays["memory"][: len(pose)].tolist() != pose
            self.captured.append(body.ticket.captured)
            self.answered.append(time.monotonic())

    def first_answer_to_a_frame_from(self, start):
        return next((at for at, taken in zip(self.answered, self.captured, strict=False) if taken > start), math.inf)

    def _pump(self, source, sink):
        held = queue.SimpleQueue()
        threading.Thread(target=self._deliver, args=(held, sink), daemon=True).start()
        with suppress(OSError), source, source.makefile("rb") as stream:
            for raw, frames in _messages(stream):
                if frames and self._random.random() < self.loss:
                    continue
                if frames:
                    self.audit(*wire.decode(frames))
                held.put((time.monotonic(), raw))
        held.put(None)

    def _deliver(self, held, sink):
        with suppress(OSError):
            for came, raw in iter(held.get, None):
                while self.cut or time.monotonic() < came + self.delay:
                    time.sleep(0.005)
                sink.sendall(raw)
            sink.shutdown(socket.SHUT_RDWR)
