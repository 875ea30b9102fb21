"""The pilot's line to the console: telemetry out, and the operator's orders in. The flight loop never waits for it."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import zmq

from autofly import link, wire
from autofly.client import Client
from autofly.control import HOVER
from autofly.errors import AutoFlyError, WireError, describe
from autofly.flight.pilot import Pilot
from autofly.instructions import is_stop_command

REPORT_SECONDS = 0.25
HALT_SECONDS = 1.0


class Station(threading.Thread):
    """With `standby`, an instruction that comes between missions is kept for the next one. Otherwise it is refused."""

    def __init__(
        self, server: str, key: Path | None, client: str, name: str, standby: bool = False, offers_tour: bool = False
    ) -> None:
        super().__init__(daemon=True)
        self._socket, self._reader = link.connect(server, key), Client(server, key=key, timeout=2.0)
        self._about = {"client": client, "name": wire.sendable(name, wire.MAX_NAME), "offers_tour": offers_tour}
        self._standby, self._closing, self._lock = standby, threading.Event(), threading.Lock()
        self._pilot: Pilot | None = None
        self._ages: list[float] = []
        self._interventions: Counter[str] = Counter()
        self._outcomes: Counter[str] = Counter()
        self._setpoint, self._message = HOVER, ""
        self._order: wire.Order | None = None
        self._trying: Future[float] | None = None
        self._acknowledgement: wire.Acknowledgement | None = None
        self._instruction: str | None = None
        self._destination: wire.Destination | None = None
        self._idle = False
        """It stands by, and no mission is being flown or started."""
        self.touring = offers_tour
        """The simulator's episodes follow one another, until the operator says anything else."""
        self.held = False
        """The last order was `stop`. No mission may start until another comes."""
        self.start()

    @contextmanager
    def attending(self, pilot: Pilot) -> Iterator[None]:
        with self._lock:
            self._pilot = pilot
            if self.held:  # these may have come during the take-off
                pilot.tell("stop")
            elif self._instruction:
                pilot.instruct(self._instruction)
            self._instruction = None
        try:
            yield
        finally:
            with self._lock:
                self._collect()
                self._pilot, self._setpoint = None, HOVER

    def next_mission(self, planned: str | None) -> tuple[str | None, wire.Destination | None]:
        """An instruction or a place, if there is one. `planned` stands unless the console has said otherwise."""
        with self._lock:
            text, place = self._instruction or (None if self.held else planned), self._destination
            self._instruction = self._destination = None
            self._idle = not (text or place or self.touring)
        return text, place

    def say(self, message: str) -> None:
        self._message = wire.sendable(message, wire.MAX_LINE)

    def count(self, outcome: str) -> None:
        with self._lock:
            self._outcomes[outcome] += 1

    def close(self) -> None:
        self._closing.set()
        self.join()

    def run(self) -> None:
        with self._socket as socket, self._reader, ThreadPoolExecutor(1) as helper:
            due = 0.0
            while not self._closing.is_set():
                before = self._acknowledgement
                if link.readable(socket, 0.01 if self._trying else due - time.monotonic()):
                    with suppress(WireError):
                        body, _ = wire.decode(socket.recv_multipart())
                        if isinstance(body, wire.Order) and body != self._order:
                            self._obey(body, helper)
                if self._trying and self._trying.done():
                    self._take_up(self._trying)
                if time.monotonic() >= due or self._acknowledgement is not before:
                    self._report()
                    due = time.monotonic() + REPORT_SECONDS
            self._report()
            socket.linger = 300

    def _obey(self, order: wire.Order, helper: ThreadPoolExecutor) -> None:
        self._order, self._trying = order, None
        if order.what == "instruct" and not is_stop_command(order.text):
            # One that the checkpoint cannot read must not end the mission in hand.
            self._trying = helper.submit(self._reader.check, order.text)
        elif order.destination:
            with self._lock:
                if idle := self._idle:
                    self._destination, self._instruction, self.held = order.destination, None, False
            refusal = "only a pilot with --standby takes a place, between missions; stop this one first"
            self._acknowledge(None if idle else refusal, "place taken")
        elif order.what == "tour":
            if offered := self._about["offers_tour"]:
                self.touring, self.held = True, False
            self._acknowledge(None if offered else "this pilot was not started with --tour", "the tour goes on")
        else:
            with self._lock:
                self.held, self.touring, self._instruction, pilot = True, False, None, self._pilot
                self._destination = None
            if pilot is None:
                self._acknowledge(None, "no mission is being flown, and none will start")
                return
            pilot.tell("stop")
            late = None if pilot.halted.wait(HALT_SECONDS) else "the flight loop has not confirmed the stop: take over"
            self._acknowledge(late, "stopped: the mission is over, and the setpoint is zero")

    def _take_up(self, tried: Future[float]) -> None:
        assert self._order
        self._trying, text, refusal = None, self._order.text, None
        try:
            tried.result()
        except AutoFlyError as error:
            self._acknowledge(describe(error), "")
            return
        with self._lock:
            if self._pilot and not self._pilot.halted.is_set():
                refusal = self._pilot.instruct(text)
            elif self._standby:
                self._instruction, self._destination, self.held = text, None, False
            else:
                refusal = "no mission is being flown; a pilot that is started with --standby waits for instructions"
            self.touring = False
        self._acknowledge(refusal, "instruction taken")

    def _acknowledge(self, refusal: str | None, otherwise: str) -> None:
        assert self._order
        detail = wire.sendable(refusal or otherwise, wire.MAX_LINE)
        self._acknowledgement = wire.Acknowledgement(order=self._order.id, done=not refusal, detail=detail)

    def _collect(self) -> None:
        while self._pilot and self._pilot.ticks:
            self._setpoint, age, applied = self._pilot.ticks.popleft()
            self._ages.append(max(age, 0.0))
            self._interventions.update(applied)
        del self._ages[: -wire.MAX_AGES]

    def _report(self) -> None:
        with self._lock, suppress(zmq.Again):  # the gateway is away, and the counts wait for it
            self._collect()
            setpoint = self._setpoint
            telemetry = self._about | {
                "mode": self._pilot.authority.mode if self._pilot else "standby",
                "message": self._message,
                "setpoint": (setpoint.forward, setpoint.yaw_rate, setpoint.climb),
                "ages": self._ages,
                "interventions": self._interventions,
                "outcomes": self._outcomes,
                "acknowledgement": self._acknowledgement,
            }
            self._socket.send_multipart(wire.encode(msgspec.convert(telemetry, wire.Telemetry)), zmq.DONTWAIT)
            for counted in (self._ages, self._interventions, self._outcomes):
                counted.clear()
