"""What the gateway knows of each drone, and the console's orders on their way to the pilots.

The broker's thread only keeps references here. Pictures are encoded in the web's thread, and only for a watcher.
"""

import secrets
import threading
from collections import deque
from dataclasses import dataclass, field

import msgspec

from autofly import wire
from autofly_services.gateway.broker import Frame, Send
from autofly_services.gateway.metrics import Metrics

MAX_DRONES = 256
FORGET_SECONDS = 15.0
IDLE_SECONDS = 1.0
"""After this long, a client that only tried one frame gives up its place in a full fleet."""
TRAIL_SECONDS, TRAIL_POINTS = 0.25, 1200
RESEND_SECONDS = 0.25
ORDER_SECONDS = 3.0
"""An instruction that has not got through by then is withdrawn: nothing starts later by surprise. A stop never is."""


@dataclass(eq=False)
class Drone:
    heard: float
    frame: Frame | None = None
    answered: float = 0.0
    frames_in_mission: int = 0
    trail: deque[list[float]] = field(default_factory=lambda: deque(maxlen=TRAIL_POINTS))
    trailed: float = 0.0
    telemetry: wire.Telemetry | None = None
    """None for a program that uses `Client` without our pilot. It can be watched, but takes no orders."""
    peer: bytes = b""
    order: wire.Order | None = None
    ordered: float = 0.0
    resend: float = 0.0

    @property
    def flying(self) -> bool:
        """A client that only tries an instruction out is not a drone."""
        return self.telemetry is not None or self.frames_in_mission > 1


class Fleet:
    def __init__(self, to_drone: Send, metrics: Metrics) -> None:
        self._to_drone, self._metrics, self._lock = to_drone, metrics, threading.Lock()
        self.drones: dict[str, Drone] = {}
        self.now = 0.0
        """When the broker's loop last went round."""

    def answered(self, frame: Frame, now: float) -> None:
        if drone := self.place_for(frame.ticket.client, now):
            if drone.frame and drone.frame.ticket.mission != frame.ticket.mission:
                drone.trail.clear()
                drone.frames_in_mission = 0
            drone.frame, drone.answered, drone.frames_in_mission = frame, now, drone.frames_in_mission + 1
            if now - drone.trailed >= TRAIL_SECONDS and frame.arrays["odometry"].shape == (5,):
                drone.trailed = now
                drone.trail.append(frame.arrays["odometry"][1:3].round(2).tolist())

    def heard(self, peer: bytes, telemetry: wire.Telemetry, now: float) -> None:
        self._metrics.count(telemetry)
        if drone := self.place_for(telemetry.client, now):
            with self._lock:
                drone.peer, drone.telemetry = peer, telemetry
                if drone.order and telemetry.acknowledgement and telemetry.acknowledgement.order == drone.order.id:
                    drone.order = None

    def order(self, drone: Drone, what: str, **details: object) -> wire.Order | None:
        """From any thread. None while a stop is unacknowledged: nothing may take its place but another stop."""
        order = msgspec.convert({"id": secrets.token_hex(8), "what": what, **details}, wire.Order)
        wire.encode(order)  # what cannot be sent must fail here, and not in the broker's loop
        with self._lock:
            if drone.order and drone.order.what == "stop":
                return drone.order if what == "stop" else None
            drone.order, drone.ordered, drone.resend = order, self.now, 0.0
        return order

    def advance(self, now: float) -> None:
        self.now = now
        with self._lock:
            for client, drone in list(self.drones.items()):
                if drone.order and drone.order.what != "stop" and now - drone.ordered > ORDER_SECONDS:
                    drone.order = None
                if drone.order and now >= drone.resend:
                    drone.resend = now + RESEND_SECONDS
                    self._to_drone(drone.peer, drone.order, {})
                if now - drone.heard > FORGET_SECONDS * (40 if drone.order else 1):  # a stop outlasts a long cut
                    del self.drones[client]
        self._metrics.drones.set(sum(drone.flying for drone in self.drones.values()))

    def place_for(self, client: str, now: float) -> Drone | None:
        """None when the fleet is full. A drone without a place must not fly, since nobody could see or stop it."""
        if client not in self.drones and len(self.drones) >= MAX_DRONES:
            gone = (
                name for name, drone in self.drones.items() if not drone.flying and now - drone.heard > IDLE_SECONDS
            )
            idle = next(gone, None)
            if idle is None:
                return None
            del self.drones[idle]
        drone = self.drones.setdefault(client, Drone(now))
        drone.heard = now
        return drone
