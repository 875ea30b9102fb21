"""What the test autopilot flies: a fixed point, a point mass with ArduCopter's lag, or the simulator's drone."""

import math
import time

import numpy as np

from autofly.control import Odometry, wrap
from autofly.flight.airsim import AirSimVehicle

GUIDED_LAG_SECONDS = 0.9
BRAKE_LAG_SECONDS = 1.65
"""From 2 m/s, ArduCopter stops in 1.8 m on zero setpoints, and in 3.3 m if it enters Brake while it moves."""
VERTICAL_LAG_SECONDS = 0.3


class FixedAirframe:
    def __init__(self):
        self.pose = Odometry(0, 1, 2, 2, math.pi / 2)
        self.velocity = np.zeros(3)
        """North, east and up."""
        self.fix = (47.0, 8.0)

    def step(self, setpoint, seconds, is_braking):
        pass

    def close(self):
        pass


class PointMassAirframe(FixedAirframe):
    def __init__(self, altitude=2.0):
        super().__init__()
        self.pose = Odometry(0, 0, 0, altitude, 0)

    def step(self, setpoint, seconds, is_braking):
        pose = self.pose
        heading = wrap(pose.heading + setpoint.yaw_rate * seconds)
        target = np.array([setpoint.forward * math.cos(heading), setpoint.forward * math.sin(heading), setpoint.climb])
        lag = BRAKE_LAG_SECONDS if is_braking else GUIDED_LAG_SECONDS
        self.velocity = target + (self.velocity - target) * np.exp(
            -seconds / np.array([lag, lag, VERTICAL_LAG_SECONDS])
        )
        position = (pose.north, pose.east, pose.altitude) + self.velocity * seconds
        self.pose = Odometry(time.monotonic(), *position.tolist(), heading)


class SimulatorAirframe:
    def __init__(self, address):
        self._vehicle = AirSimVehicle(address)
        self._vehicle.prepare()
        self._previous_pose = self.pose
        self.velocity = np.zeros(3)

    @property
    def pose(self):
        return self._vehicle.state.odometry

    @property
    def fix(self):
        return self._vehicle.state.fix

    def step(self, setpoint, seconds, is_braking):
        """The velocity is derived from the poses, so that both agree even when the simulator's clock lags."""
        self._vehicle.send(setpoint)
        previous, self._previous_pose = self._previous_pose, (pose := self.pose)
        self.velocity = np.array([pose.north - previous.north, pose.east - previous.east, 0.0]) / seconds

    def close(self):
        self._vehicle.close()
