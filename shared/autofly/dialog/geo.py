"""Places on the earth, and the flat plane that a search works on.

A point on the plane is a complex number of metres, north + east j. Its phase is therefore a bearing.
"""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pyproj import Transformer

from autofly.arrays import Array
from autofly.errors import InputError

METRES_A_DEGREE = 111_300.0
"""ANDH's, along both axes."""


class Place(NamedTuple):
    latitude: float
    longitude: float

    def checked(self) -> "Place":
        if abs(self.latitude) <= 90 and abs(self.longitude) <= 180:
            return self
        swapped = abs(self.longitude) <= 90 and abs(self.latitude) <= 180
        cause = "latitude and longitude are swapped" if swapped else "give degrees"
        raise InputError(f"{self} is not a latitude and a longitude: {cause}")

    def __str__(self) -> str:
        return f"{self.latitude:.6f},{self.longitude:.6f}"


class Plane:
    """True metres around `origin`, or with `in_degrees`, ANDH's: a degree east counts as much as a degree north."""

    def __init__(self, origin: Place, in_degrees: bool = False) -> None:
        form = f"eqc +R={math.degrees(METRES_A_DEGREE)}" if in_degrees else "aeqd +ellps=WGS84"
        pipeline = f"+proj={form} +lat_0={origin.latitude:.9f} +lon_0={origin.longitude:.9f}"
        self._projection = Transformer.from_pipeline(pipeline)

    def point(self, place: tuple[float, float]) -> complex:
        east, north = self._projection.transform(place[1], place[0])
        return complex(north, east)

    def place(self, point: complex) -> Place:
        longitude, latitude = self._projection.transform(point.imag, point.real, direction="INVERSE")
        return Place(latitude, longitude)


@dataclass(frozen=True)
class View:
    """A square of ground, seen with `heading` up."""

    centre: complex
    side: float
    heading: float = 0.0

    def at(self, right: float | Array, down: float | Array) -> Array:
        """The points at these shares of the picture's width and height, from its top left."""
        return np.asarray(self.centre + (0.5 - down + 1j * (right - 0.5)) * cmath.rect(self.side, self.heading))

    def cells(self, count: int) -> Array:
        """The middles of a grid's cells, by row and column."""
        middles = (np.arange(count) + 0.5) / count
        return self.at(*np.meshgrid(middles, middles))

    def shares(self, points: complex | Array) -> tuple[Array, Array]:
        """The inverse of `at`."""
        inside = np.asarray((points - self.centre) / cmath.rect(self.side, self.heading))
        return 0.5 + inside.imag, 0.5 - inside.real

    def holds(self, points: complex | Array) -> Array:
        right, down = self.shares(points)
        return np.asarray(np.maximum(abs(right - 0.5), abs(down - 0.5)) <= 0.5)

    @property
    def corners(self) -> list[complex]:
        """Front left, front right, back right, back left."""
        return list(self.at(np.array([0, 1, 1, 0]), np.array([0, 0, 1, 1])))

    def boxed(self, left: float, top: float, right: float, bottom: float) -> "View":
        """The square for a box in the picture, given in shares of it."""
        centre = self.at((left + right) / 2, (top + bottom) / 2)
        return View(complex(centre), self.side * max(right - left, bottom - top))

    def overlaps(self, other: "View") -> bool:
        """So far that the two are taken for one thing."""
        return bool(self.holds(other.centre) or other.holds(self.centre))

    @classmethod
    def bounding(cls, points: Array) -> "View":
        """The smallest north-up square that holds them."""
        low, high = (complex(pick(points.real), pick(points.imag)) for pick in (min, max))
        return cls((low + high) / 2, max((high - low).real, (high - low).imag))

    @classmethod
    def around(cls, views: "list[View]") -> "View":
        """North up, with a margin."""
        tight = cls.bounding(np.array([corner for view in views for corner in view.corners]))
        return cls(tight.centre, 1.1 * tight.side)
