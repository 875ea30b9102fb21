"""AirSim as a camera and as a vehicle. Its frame is north, east, down, and its yaw rates are in degrees."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial

from autofly.control import HOVER, Action
from autofly.errors import InputError, ServiceError
from autofly.flight import airsim_calls as calls
from autofly.flight.airsim_rpc import Connection, Dialect, fields, reading_replies
from autofly.flight.camera import Frame
from autofly.flight.vehicle import State, Vehicle

FRAME_PERIOD = 0.05
STATE_PERIOD = 0.025
COMMAND_SECONDS = 0.15
"""Three setpoints long: the flight is smooth, and stops by itself if the pilot dies."""
MANOEUVRE_SECONDS = 60.0
"""AirSim lands at 0.2 m/s."""
GROUND = 0.7
"""A surface whose normal points up by this much is one that a person takes off from, or lands on."""
GOAL_MARKER = "AutoFlyGoal"


def frames(address: str, vehicle: str, dialect: Dialect | None = None) -> Iterator[Frame | None]:
    """None for each picture that comes back empty."""
    with closing(Connection(address, dialect)) as sim:
        fov = calls.field_of_view(sim, vehicle)
        while True:
            asked = time.monotonic()  # the picture is no older than this
            pictures = calls.pictures(sim, vehicle, calls.SCENE)
            yield Frame(pictures[0], asked, fov) if pictures else None
            time.sleep(max(asked + FRAME_PERIOD - time.monotonic(), 0))


class AirSimVehicle(Vehicle):
    """A thread reads the state, so a slow simulator never delays a setpoint."""

    def __init__(self, address: str, name: str = "", dialect: Dialect | None = None) -> None:
        self._name, self._closing, self._collided, self._watching = name, threading.Event(), False, False
        with ExitStack() as stack:
            self._commands = stack.enter_context(closing(Connection(address, dialect)))
            self._states = stack.enter_context(closing(Connection(address, self._commands.dialect)))
            self._connect = partial(Connection, address, self._commands.dialect)
            if name and name not in (names := self._commands.call("listVehicles")):
                raise InputError(f"the simulator has no vehicle {name!r}, only {', '.join(names)}")
            self._read()
            stack.pop_all()
        self._lost = False
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def marker(self) -> tuple[float, float] | None:
        """North and east of the scene's `AutoFlyGoal` object, if it has one, in this vehicle's frame."""
        goal = calls.locate(self._commands, self._name, GOAL_MARKER)
        return None if goal is None else (float(goal[0]), float(goal[1]))

    def objection(self) -> str | None:
        return None

    def send(self, setpoint: Action) -> None:
        try:
            if not self._lost:
                calls.move(self._commands, self._name, setpoint, COMMAND_SECONDS)
        except ServiceError:
            self._lost = True

    def land(self) -> None:
        self._closing.set()  # asking about collisions clears the contact that its physics needs to rest on the ground
        self._commands.call("land", MANOEUVRE_SECONDS, self._name, timeout=MANOEUVRE_SECONDS + 5)

    def close(self) -> None:
        if self.in_control:
            self.send(HOVER)
        self._closing.set()
        self._reader.join(1.0)
        self._commands.close()
        self._states.close()

    @reading_replies()
    def prepare(self) -> None:
        sim, name = self._commands, self._name
        calls.take_control(sim, name)
        if calls.is_landed(sim, name):
            sim.call("takeoff", MANOEUVRE_SECONDS, name, timeout=MANOEUVRE_SECONDS + 5)
        time.sleep(3 * STATE_PERIOD)  # for the reader to take the last report of the ground that it stood on
        self.in_control = True

    def watch(self) -> None:
        self._watching = True

    @reading_replies()
    def _read(self) -> None:
        _, kinematics, gps, *_ = fields("State", self._states.call("getMultirotorState", self._name))
        received = time.monotonic()
        flying = self.in_control
        touched, _, _, normal, *_ = fields("Collision", self._states.call("simGetCollisionInfo", self._name))
        self._collided |= touched and (flying or (self._watching and -fields("Vector", normal)[2] < GROUND))
        position, orientation, velocity, *_ = fields("Kinematics", kinematics)
        odometry = calls.odometry(received, position, orientation)
        north_speed, east_speed, _ = map(float, fields("Vector", velocity))
        latitude, longitude, _ = fields("GeoPoint", gps)
        self.state = State(odometry, (latitude, longitude), self._collided, (north_speed, east_speed))

    def _follow(self) -> None:
        while not self._closing.wait(0.2 if self._lost else STATE_PERIOD):
            try:
                if self._lost:  # until this works the state grows stale, and the supervisor holds the drone
                    for old in (self._commands, self._states):
                        old.close()
                    self._commands, self._states = self._connect(), self._connect()
                    self._lost = False
                with suppress(InputError):  # a state that is not finite is no state
                    self._read()
            except ServiceError:
                self._lost = True
