"""The four solids that every obstacle and object is built from, and distances to them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numba
import numpy as np

from autofly.arrays import Array, Floats

jit = numba.njit(cache=True, fastmath={"contract", "reassoc", "arcp", "nsz", "afn"}, error_model="numpy", nogil=True)

BOX, CYLINDER, ELLIPSOID, CONE = range(4)
Vector = tuple[float, float, float]

SOLID = np.dtype(
    [
        ("kind", np.int32),
        ("owner", np.int32),  # the obstacle or object that it is part of
        ("centre", np.float64, 3),
        ("axes", np.float64, (3, 3)),  # its own x, y and z as rows; cylinders and cones stand along z
        ("half", np.float64, 3),
        ("reach", np.float64),  # the radius of a sphere around it
        ("colour", np.float64, 3),
        ("texture", np.int32),
        ("contrast", np.float64),
        ("repeat", np.float64),  # metres after which the texture repeats
    ],
    align=True,
)


@dataclass(frozen=True)
class Paint:
    colour: Vector
    texture: int = 0
    contrast: float = 0.1
    repeat: float = 2.0


@dataclass(frozen=True)
class Part:
    """A solid in its owner's frame: x ahead, y right, z up. It is rolled about x, pitched about y, then yawed."""

    kind: int
    centre: Vector
    half: Vector
    paint: Paint
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0


@dataclass(frozen=True)
class Body:
    """An obstacle or object, standing somewhere."""

    parts: list[Part]
    north: float
    east: float
    yaw: float


def rotation(yaw: Floats | float, pitch: Floats | float, roll: Floats | float) -> Floats:
    """Rows: ahead, right and up of something turned clockwise, nose up, and right side down."""
    cy, sy, cp, sp, cr, sr = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch), np.cos(roll), np.sin(roll)
    ahead = np.array([cy * cp, sy * cp, sp])
    right = np.array([-sy, cy, 0 * cy])
    up = np.array([-cy * sp, -sy * sp, cp])
    return np.moveaxis(np.array([ahead, cr * right - sr * up, sr * right + cr * up]), (0, 1), (-2, -1))


def assemble(bodies: Iterable[Body]) -> Array:
    """All parts in the world's frame, as an array of `SOLID`. A solid's owner is its body's index."""
    rows = [(owner, body, part) for owner, body in enumerate(bodies) for part in body.parts]
    solids = np.zeros(len(rows), SOLID)
    solids["owner"] = [owner for owner, _, _ in rows]
    for field in ("kind", "half"):
        solids[field] = [getattr(part, field) for _, _, part in rows]
    for field in ("colour", "texture", "contrast", "repeat"):
        solids[field] = [getattr(part.paint, field) for _, _, part in rows]
    north, east, turn, x, y, z, yaw, pitch, roll = np.array(
        [(body.north, body.east, body.yaw, *part.centre, part.yaw, part.pitch, part.roll) for _, body, part in rows]
    ).T
    cos, sin = np.cos(turn), np.sin(turn)
    solids["centre"] = np.stack([north + x * cos - y * sin, east + x * sin + y * cos, z], axis=1)
    solids["axes"] = rotation(turn + yaw, pitch, roll)
    solids["reach"] = np.linalg.norm(solids["half"], axis=1)
    return solids


@jit
def along(solid: Array, axis: int, x: float, y: float, z: float) -> float:
    """A world vector's component along one of the solid's own axes."""
    axes = solid["axes"]
    return float(axes[axis, 0] * x + axes[axis, 1] * y + axes[axis, 2] * z)


@jit
def extent(solid: Array, axis: int) -> float:
    """Half the size of the solid's bounding box along one of the world's axes."""
    axes, half = solid["axes"], solid["half"]
    return float(abs(axes[0, axis]) * half[0] + abs(axes[1, axis]) * half[1] + abs(axes[2, axis]) * half[2])


@jit
def distance(solid: Array, north: float, east: float, up: float) -> float:
    """Metres from a point to the surface; not positive inside. For an ellipsoid it errs on the near side."""
    centre, half = solid["centre"], solid["half"]
    north, east, up = north - centre[0], east - centre[1], up - centre[2]
    x, y, z = along(solid, 0, north, east, up), along(solid, 1, north, east, up), along(solid, 2, north, east, up)
    a, b, c = float(half[0]), float(half[1]), float(half[2])
    if solid["kind"] == BOX:
        return math.sqrt(max(abs(x) - a, 0.0) ** 2 + max(abs(y) - b, 0.0) ** 2 + max(abs(z) - c, 0.0) ** 2)
    if solid["kind"] == ELLIPSOID:
        level = math.sqrt((x / a) ** 2 + (y / b) ** 2 + (z / c) ** 2)
        slope = math.sqrt((x / a / a) ** 2 + (y / b / b) ** 2 + (z / c / c) ** 2)
        return level * (level - 1) / max(slope, 1e-9)
    radius = math.sqrt(x * x + y * y)
    if solid["kind"] == CYLINDER or z < -c:
        return math.sqrt(max(radius - a, 0.0) ** 2 + max(abs(z) - c, 0.0) ** 2)
    if radius <= a * (c - z) / (2 * c):
        return 0.0
    # The nearest point of a cone is on the line from its tip to its rim.
    share = min(max((radius * a + (c - z) * 2 * c) / (a * a + 4 * c * c), 0.0), 1.0)
    return math.sqrt((radius - share * a) ** 2 + (c - z - share * 2 * c) ** 2)


@jit
def _may_reach(solid: Array, north: float, east: float, up: float, limit: float) -> bool:
    centre = solid["centre"]
    return bool(
        (north - centre[0]) ** 2 + (east - centre[1]) ** 2 + (up - centre[2]) ** 2 < (limit + solid["reach"]) ** 2
    )


@jit
def nearest(solids: Array, north: float, east: float, up: float, limit: float) -> tuple[float, int]:
    """The distance to the nearest surface and its owner, or `limit` and -1 where none is nearer than that."""
    owner = -1
    for solid in solids:
        if _may_reach(solid, north, east, up, limit):
            gap = max(distance(solid, north, east, up), 0.0)
            if gap < limit:
                limit, owner = gap, solid["owner"]
    return limit, owner


@jit
def within(solids: Array, north: float, east: float, up: float, limit: float) -> Array:
    """The solids whose surface is nearer to a point than `limit`."""
    near = np.zeros(len(solids), np.bool_)
    for index, solid in enumerate(solids):
        near[index] = _may_reach(solid, north, east, up, limit) and distance(solid, north, east, up) < limit
    return solids[near]
