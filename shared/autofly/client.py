"""The policy, through the services."""

import math
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import zmq

from autofly import images, link, wire
from autofly.arrays import Arrays
from autofly.errors import InputError, ServiceError, WireError
from autofly.flow import ANSWER
from autofly.interface import BasePolicy, Decision

HELLO_SECONDS = 0.25
LOST_SECONDS = 1.0
"""After this long, a frame no longer counts as pending."""


class _CheckpointChangedError(ServiceError):
    pass


class Client(BasePolicy):
    """Talks to a gateway, and reconnects by itself. No call waits longer than `timeout` seconds for a reply.

    A gateway on another machine needs the `key` file from `autofly keys`. Frames go to it as JPEG, unless `jpeg` says
    otherwise.
    """

    def __init__(
        self,
        address: str = "tcp://127.0.0.1:5555",
        *,
        key: str | os.PathLike[str] | None = None,
        timeout: float = 5.0,
        jpeg: bool | None = None,
    ) -> None:
        super().__init__()
        self._address, self._timeout, self._keyed = address, timeout, key is not None
        self._socket = link.connect(address, None if key is None else Path(key))
        self._jpeg = not link.is_local(address) if jpeg is None else jpeg
        self.id = secrets.token_hex(8)
        """Names this drone to the gateway."""
        self._card: wire.Card | None = None
        self._sent: dict[int, float] = {}
        self._answered = 0
        self._refusal: wire.Refusal | None = None
        self.drops: Counter[str] = Counter()
        """Frames that got no usable answer, by reason."""

    @property
    def card(self) -> wire.Card:
        if self._card is None:
            self._refusal = None
        deadline = time.monotonic() + self._timeout
        while self._card is None:
            if time.monotonic() >= deadline:
                raise self._silence()
            if self._socket.poll(round(HELLO_SECONDS * 1000), zmq.POLLOUT):
                link.send(self._socket, wire.Hello())
                until = min(time.monotonic() + HELLO_SECONDS, deadline)
                while self._card is None and link.readable(self._socket, until - time.monotonic()):
                    self._receive()
        return self._card

    @property
    def pending(self) -> int:
        lost = [frame for frame, sent in self._sent.items() if time.monotonic() - sent > LOST_SECONDS]
        for frame in lost:
            del self._sent[frame]
            self.drops["lost"] += 1
        return sum(frame > self._answered for frame in self._sent)  # one that was overtaken is of no more use

    def poll(self, timeout: float = 0.0) -> Decision | None:
        deadline = time.monotonic() + timeout
        while link.readable(self._socket, deadline - time.monotonic()):
            if decision := self._receive():
                return decision
        return None

    @staticmethod
    def watch(clients: Sequence["Client"]) -> Callable[[float], list["Client"]]:
        """A function that waits up to so many seconds, and gives each client that has something to `poll`."""
        by_socket, poller = {client._socket: client for client in clients}, zmq.Poller()
        for socket in by_socket:
            poller.register(socket, zmq.POLLIN)
        return lambda seconds: [by_socket[socket] for socket, _ in poller.poll(math.ceil(max(seconds, 0) * 1000))]

    def reset(self) -> None:
        super().reset()
        self._sent.clear()

    def close(self) -> None:
        self._socket.close()

    def _start(self, arrays: Arrays, captured: float) -> None:
        if self._jpeg:
            arrays["jpeg"] = np.frombuffer(images.to_jpeg(arrays.pop("image")), np.uint8)
        ticket = wire.Ticket(client=self.id, mission=self._mission, frame=self._frame, captured=captured)
        self._refusal = None
        if link.send(self._socket, wire.Request(ticket=ticket, checkpoint=self.card.checkpoint), arrays):
            self._sent[self._frame] = time.monotonic()
        else:
            self.drops["disconnected"] += 1

    def _decide(self, submit: Callable[[], int]) -> Decision:
        if self._card:  # a connection that is being made again is worth the wait
            self._socket.poll(round(self._timeout * 1000), zmq.POLLOUT)
        with suppress(_CheckpointChangedError):
            return self._wait(submit())
        return self._wait(submit())

    def _wait(self, frame: int) -> Decision:
        deadline = time.monotonic() + self._timeout
        while frame in self._sent and link.readable(self._socket, deadline - time.monotonic()):
            if (decision := self._receive()) and decision.frame == frame:
                return decision
        if self._sent.pop(frame, None) is not None:
            self.drops["lost"] += 1
        raise self._silence()

    def _receive(self) -> Decision | None:
        body, arrays = wire.decode(link.receive(self._socket))
        if isinstance(body, wire.Card):
            self._card = body
        elif isinstance(body, wire.Refusal):
            self._refused(body)
        elif isinstance(body, wire.Answer):
            ticket = body.ticket
            self._sent.pop(ticket.frame, None)
            if (ticket.client, ticket.mission) == (self.id, self._mission) and ticket.frame > self._answered:
                if missing := [name for name in ANSWER if name not in arrays]:
                    raise WireError(f"the answer lacks {', '.join(missing)}")
                self._answered = ticket.frame
                return self._accept(ticket.frame, ticket.captured, arrays, body.stage_seconds, body.card)
            self.drops["late"] += 1
        return None

    def _refused(self, refusal: wire.Refusal) -> None:
        if refusal.reason == "bad_message":
            raise WireError(f"{self._address} refused a message: {refusal.detail}")
        if refusal.ticket:
            if self._sent.pop(refusal.ticket.frame, None) is None:
                return
            self.drops[refusal.reason] += 1
        self._refusal = refusal
        if refusal.reason == "bad_input":
            raise InputError(refusal.detail)
        if refusal.reason == "checkpoint_changed":  # one checkpoint's memory means nothing to another
            self._card = None
            self.reset()

    def _silence(self) -> ServiceError:
        if refusal := self._refusal:
            kind = _CheckpointChangedError if refusal.reason == "checkpoint_changed" else ServiceError
            return kind(f"{self._address} gave no action: {refusal.detail or refusal.reason.replace('_', ' ')}")
        hint = " with this key authorised" if self._keyed else ""
        return ServiceError(f"no answer from {self._address}; is `autofly up` running there{hint}?")
