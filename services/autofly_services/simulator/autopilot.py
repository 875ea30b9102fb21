"""The simulated drone's flight controller. It behaves as AirSim's SimpleFlight does."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autofly.arrays import Floats
from autofly.control import CRUISE_ALTITUDE, Odometry
from autofly.world.episodes import Episode
from autofly.world.quadrotor import RADIUS, Quadrotor
from autofly.world.simulation import Simulation

STEP = 0.02
RESTING = RADIUS + 0.01
VERTICAL_SPEED = 1.0

Steering = Callable[[], tuple[Floats, float] | None]
"""Gives a velocity and a yaw rate, or None once its manoeuvre is done."""


@dataclass(frozen=True)
class Manoeuvre:
    steer: Steering
    until: float
    done: asyncio.Future[bool]


class ExternalQuadrotor(Quadrotor):
    """A drone whose dynamics are simulated elsewhere, as in SITL. Each step moves it to `next_position`."""

    def __init__(self, position: Floats) -> None:
        north, east, up = position.tolist()
        super().__init__(np.random.default_rng(0), (north, east, up), 0.0)
        self.next_position = position

    def step(self, velocity: Floats, yaw_rate: float, seconds: float) -> None:
        self.position = self.next_position
        self.time += seconds

    @property
    def odometry(self) -> Odometry:
        return self.pose


class Autopilot:
    def __init__(self, episode: Episode) -> None:
        self.world = Simulation(episode)
        self.drone = self.world.drone
        self.drone.place(np.array([*episode.scene.start, RESTING]), self.drone.heading)
        self.landed, self.armed, self.api_control = True, True, False
        self.clock = 0.0
        """Unlike the episode's time, this also runs on the ground."""
        self.hit: int | None = None
        self.hit_unread = False
        self._manoeuvre: Manoeuvre | None = None
        self._station = self.drone.position

    def begin(self, steer: Steering, seconds: float) -> asyncio.Future[bool]:
        """The result is True when the manoeuvre has run its course, and False if another replaced it."""
        self.end(False)
        self._manoeuvre = Manoeuvre(steer, self.clock + seconds, asyncio.get_running_loop().create_future())
        return self._manoeuvre.done

    def end(self, completed: bool) -> None:
        if self._manoeuvre:
            self._manoeuvre.done.set_result(completed)
            self._manoeuvre, self._station = None, self.drone.position

    def take_off(self) -> tuple[Floats, float] | None:
        left = CRUISE_ALTITUDE - self.drone.position[2]
        return (np.array([0, 0, min(1.5 * left, VERTICAL_SPEED)]), 0.0) if left > 0.1 else None

    def land(self) -> tuple[Floats, float] | None:
        if self.drone.position[2] < RESTING + 0.05:
            self.landed, self.drone.velocity = True, np.zeros(3)
        return None if self.landed else (np.array([0, 0, -VERTICAL_SPEED / 2]), 0.0)

    def place(self, position: Floats, heading: float) -> None:
        self.drone.place(position, heading)
        self._station, self.landed = position, bool(position[2] <= RESTING)

    def set_external_pose(self, position: Floats, roll: float, pitch: float, heading: float) -> None:
        """From now on the drone follows these poses instead of its own dynamics. Collisions are still detected."""
        if not isinstance(self.drone, ExternalQuadrotor):
            self.drone = self.world.drone = ExternalQuadrotor(position)
        self.drone.next_position = position
        self.drone.roll, self.drone.pitch, self.drone.heading = roll, pitch, heading
        self.landed = False

    def step(self) -> None:
        self.clock += STEP
        wanted = self._manoeuvre.steer() if self._manoeuvre and self.clock <= self._manoeuvre.until else None
        if wanted is None:
            self.end(True)
        if wanted is None or not (self.api_control and self.armed):
            wanted = 0.5 * (self._station - self.drone.position), 0.0
        elif wanted[0][2] > 0:
            self.landed = False
        if self.landed:
            return
        if self.drone.position[2] < RESTING + 0.05:  # a gust must not push a rising drone into the ground
            self.drone.velocity[2] = max(self.drone.velocity[2], min(wanted[0][2], 0.2))
        self.world.step(wanted[0], wanted[1], STEP)
        if self.world.touching is not None:
            self.hit, self.hit_unread = self.world.touching, True
