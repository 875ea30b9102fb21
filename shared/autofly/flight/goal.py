"""The operator's coarse goal, and the guidance that odometry makes of it."""

import math
from dataclasses import dataclass

from autofly.control import Guidance, Odometry, wrap
from autofly.errors import InputError
from autofly.flight.vehicle import State

EQUATOR_RADIUS, ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999e-3  # WGS 84


@dataclass(frozen=True)
class Goal:
    """A compass bearing in radians from where the mission starts, and a distance if that is known."""

    start: Odometry
    bearing: float
    distance: float | None = None
    stand_off: float | None = None
    """With this, nothing is looked for: the mission ends so many metres before the goal."""

    @classmethod
    def at_point(cls, start: Odometry, north: float, east: float) -> "Goal":
        way = start.toward(north, east)
        return cls(start, start.heading + way.bearing, way.distance)

    @classmethod
    def at_coordinates(cls, state: State, latitude: float, longitude: float) -> "Goal":
        """The earth is taken as flat between here and there, which errs by centimetres over a kilometre."""
        if not (abs(latitude) <= 90 and abs(longitude) <= 180):
            raise InputError(f"{latitude}, {longitude} is not a latitude and a longitude in degrees")
        if state.fix is None:
            raise InputError("the vehicle reports no global position; give the goal as a bearing and a distance")
        middle = math.radians(state.fix[0] + latitude) / 2
        squash = 1 - ECCENTRICITY_SQUARED * math.sin(middle) ** 2
        north = math.radians(latitude - state.fix[0]) * EQUATOR_RADIUS * (1 - ECCENTRICITY_SQUARED) / squash**1.5
        east = wrap(math.radians(longitude - state.fix[1])) * EQUATOR_RADIUS / math.sqrt(squash) * math.cos(middle)
        return cls(state.odometry, math.atan2(east, north), math.hypot(north, east))

    def guidance(self, pose: Odometry) -> Guidance:
        if self.distance is None:
            return Guidance(wrap(self.bearing - pose.heading))
        return pose.toward(*self.start.point_at(self.bearing - self.start.heading, self.distance))
