"""A velocity-controlled quadrotor: lag, limits, wind, tilt, and odometry that drifts."""

import math

import numpy as np

from autofly.arrays import Floats
from autofly.control import Odometry, wrap
from autofly.world.scenes import CEILING
from autofly.world.solids import Vector, jit, rotation

RADIUS = 0.3
GRAVITY = 9.81
MAX_ACCELERATION = 4.0
MAX_SPEED = 5.0
MAX_YAW_RATE = 2.0
DRAG = 0.3
"""Acceleration for each m/s through the air."""
GUST_SECONDS = 2.0
TILT_LAG = 0.15


@jit
def _at_most(vector: Floats, length: float) -> Floats:
    shortened: Floats = vector * (length / max(math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2), length))
    return shortened


@jit
def _translate(
    position: Floats,
    velocity: Floats,
    gust: Floats,
    puff: Floats,
    wind: Floats,
    asked: Floats,
    lag: float,
    seconds: float,
) -> tuple[Floats, Floats, Floats, tuple[float, float], tuple[float, float]]:
    """The next position, velocity and gust; and north and east of the way flown, and of the thrust."""
    fading = math.exp(-seconds / GUST_SECONDS)
    gust = gust * fading + math.sqrt(1 - fading**2) * puff
    wanted = _at_most(asked, MAX_SPEED) + gust
    wanted[2] = min(wanted[2], CEILING - position[2])
    acceleration = _at_most((wanted - velocity) * (-math.expm1(-seconds / lag) / seconds), MAX_ACCELERATION)
    velocity = velocity + acceleration * seconds
    way, thrust = velocity * seconds, acceleration + DRAG * (velocity - wind)
    position = position + way
    position[2] = min(position[2], CEILING)
    return position, velocity, gust, (way[0], way[1]), (thrust[0], thrust[1])


class Quadrotor:
    """Its state is north, east and up. Each airframe draws its own lags, wind and sensor errors."""

    def __init__(self, rng: np.random.Generator, position: Vector, heading: float) -> None:
        self._rng = rng
        self.time = 0.0
        self.position: Floats = np.array(position, float)
        self.velocity: Floats = np.zeros(3)
        self.heading, self.yaw_rate, self.pitch, self.roll = heading, 0.0, 0.0, 0.0
        self._lag, self._yaw_lag = rng.uniform(0.2, 0.45), rng.uniform(0.08, 0.2)
        self._wind = rng.normal(0, 1.0, 3) * (1, 1, 0)
        # The autopilot cancels the steady wind by leaning into it. Gusts are what it lets through, in m/s.
        self._gustiness = rng.uniform(0.02, 0.12) * np.array([1, 1, 0.4])
        self._gust: Floats = np.zeros(3)
        self._believed = self.position.copy()
        self._scale_error, self._heading_drift = rng.normal(0, 0.012), rng.normal(0, math.radians(0.04))
        self._altitude_error = rng.normal(0, 0.05)

    def step(self, velocity: Floats, yaw_rate: float, seconds: float) -> None:
        """Follow a velocity in the world's frame for a short time."""
        self.position, self.velocity, self._gust, (north, east), thrust = _translate(
            self.position,
            self.velocity,
            self._gust,
            self._gustiness * self._rng.standard_normal(3),
            self._wind,
            velocity,
            self._lag,
            seconds,
        )
        yaw_rate = min(max(yaw_rate, -MAX_YAW_RATE), MAX_YAW_RATE)
        self.yaw_rate += (yaw_rate - self.yaw_rate) * -math.expm1(-seconds / self._yaw_lag)
        self.heading = wrap(self.heading + self.yaw_rate * seconds)
        self.time += seconds

        cos, sin, settle = math.cos(self.heading), math.sin(self.heading), -math.expm1(-seconds / TILT_LAG)
        self.pitch += (-math.atan((thrust[0] * cos + thrust[1] * sin) / GRAVITY) - self.pitch) * settle
        self.roll += (math.atan((thrust[1] * cos - thrust[0] * sin) / GRAVITY) - self.roll) * settle

        drift, scale = self._heading_drift * self.time, 1 + self._scale_error
        self._believed[0] += scale * (north * math.cos(drift) - east * math.sin(drift))
        self._believed[1] += scale * (north * math.sin(drift) + east * math.cos(drift))

    def place(self, position: Floats, heading: float) -> None:
        """Move without flying. Odometry follows."""
        self.position, self._believed, self.heading = position.copy(), position.copy(), heading

    @property
    def axes(self) -> Floats:
        """The camera's, which is fixed to the airframe."""
        return rotation(self.heading, self.pitch, self.roll)

    @property
    def pose(self) -> Odometry:
        """The truth, for scoring and for the expert."""
        north, east, up = self.position.tolist()
        return Odometry(self.time, north, east, up, self.heading)

    @property
    def odometry(self) -> Odometry:
        north, east, _ = self._believed.tolist()
        altitude = float(self.position[2]) + self._altitude_error
        return Odometry(self.time, north, east, altitude, wrap(self.heading + self._heading_drift * self.time))
