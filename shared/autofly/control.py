"""What goes into a policy beside the picture, and what comes out.

Units are SI. Angles and yaw rates are clockwise seen from above. Positions are north, east and up.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from autofly.errors import InputError

Status = Literal["searching", "target_seen", "arrived", "not_found"]
STATUSES: tuple[Status, ...] = get_args(Status)

MAX_FORWARD = 2.0
MAX_YAW_RATE = 1.0
MAX_CLIMB = 1.0
CONTROL_PERIOD = 0.2
CRUISE_ALTITUDE = 2.0


def wrap(angle: float) -> float:
    """The same angle, between -pi and pi."""
    return math.remainder(angle, math.tau)


@dataclass(frozen=True)
class Action:
    """A velocity command: m/s along the heading, rad/s clockwise, m/s up."""

    forward: float = 0.0
    yaw_rate: float = 0.0
    climb: float = 0.0
    status: Status = "searching"

    @property
    def ends_mission(self) -> bool:
        return self.status in ("arrived", "not_found")


HOVER = Action()


@dataclass(frozen=True)
class Guidance:
    """The coarse goal: radians clockwise from the nose, and metres away where that is known."""

    bearing: float
    distance: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.bearing):
            raise InputError(f"the guidance bearing must be a finite number of radians, not {self.bearing}")
        if self.distance is not None and not 0 <= self.distance < math.inf:
            raise InputError(f"the guidance distance must be finite and not negative, not {self.distance}")


@dataclass(frozen=True)
class Odometry:
    """Where the drone believes it is: metres from any fixed origin and above the ground, at `time` seconds."""

    time: float
    north: float
    east: float
    altitude: float
    heading: float

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, vars(self).values())):
            raise InputError(f"odometry must be finite, not {self}")

    def toward(self, north: float, east: float) -> Guidance:
        """The guidance that leads from here to a point."""
        to_north, to_east = north - self.north, east - self.east
        return Guidance(wrap(math.atan2(to_east, to_north) - self.heading), math.hypot(to_north, to_east))

    def point_at(self, bearing: float, distance: float) -> tuple[float, float]:
        """North and east of the point that lies at a bearing from the nose."""
        course = self.heading + bearing
        return self.north + distance * math.cos(course), self.east + distance * math.sin(course)
