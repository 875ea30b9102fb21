"""Estimates an aircraft's height above the ground, which a barometric altitude alone does not give."""

import math
from dataclasses import dataclass

from autofly.control import CRUISE_ALTITUDE

RANGE_TIMEOUT_SECONDS = 0.6


@dataclass(frozen=True)
class Height:
    above_ground: float
    """Meters. This is the altitude that the policy receives."""
    descent_margin: float | None = None
    """Meters above the lowest altitude that is known to be safe. None while a rangefinder measures the height."""


class HeightEstimator:
    """Combines the altitude with a rangefinder and a terrain estimate. All altitudes share one fixed origin.

    Without a rangefinder, the altitude at `latch` is taken to be the cruise height and becomes the minimum. If the
    rangefinder drops out, the altitude of its last reading does. A terrain estimate can be wrong by meters, so it only
    ever raises the minimum.
    """

    def __init__(self) -> None:
        self._range_time = -math.inf
        self._measured_ground = 0.0
        self._terrain: float | None = None
        self._latched_altitude: float | None = None
        self._latched_height = CRUISE_ALTITUDE
        self._latched_terrain: float | None = None

    def add_range(self, timestamp: float, altitude: float, height: float) -> None:
        """Record a rangefinder's vertical distance to the ground, measured at `altitude`."""
        self._range_time = timestamp
        self._measured_ground = altitude - height
        self.latch(altitude, height)

    def add_terrain(self, altitude: float, height: float) -> None:
        """Record the autopilot's estimate of the height above terrain at `altitude`."""
        self._terrain = altitude - height
        if self._latched_terrain is None:
            self._latched_terrain = self._terrain

    def latch(self, altitude: float, height: float = CRUISE_ALTITUDE) -> None:
        """Make `altitude` the minimum, and take it to be `height` meters above the ground."""
        self._latched_altitude = altitude
        self._latched_height = height
        self._latched_terrain = self._terrain

    def estimate_height(self, timestamp: float, altitude: float, above_takeoff: float) -> Height:
        """Return the height at `altitude`. Before the first latch, it falls back to `above_takeoff`."""
        if timestamp - self._range_time < RANGE_TIMEOUT_SECONDS:
            return Height(altitude - self._measured_ground)
        if self._latched_altitude is None:
            return Height(above_takeoff, descent_margin=0.0)
        terrain_rise = max((self._terrain or 0.0) - (self._latched_terrain or 0.0), 0.0)
        margin = altitude - self._latched_altitude - terrain_rise
        return Height(self._latched_height + margin, margin)
