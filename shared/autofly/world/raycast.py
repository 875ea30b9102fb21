"""Which solid each pixel sees, and how far away it is."""

from typing import Any

import numpy as np

from autofly.arrays import Array, Floats
from autofly.world.solids import BOX, CONE, ELLIPSOID, Vector, along, jit
from autofly.world.textures import LEAVES, spot

SKY, GROUND = -2, -1
FAR = 1e4
NEAR = 0.05
f32, u32 = np.float32, np.uint32
ONE, MISS = f32(1), f32(FAR)
LANES = 8
"""A row's rays are traced in whole vectors of this many."""

Single = tuple[np.float32, np.float32, np.float32]
Triple = tuple[Any, Any, Any]
"""Of either precision."""
Lens = tuple[float, float, float]
"""The focal length, and the column and row of the optical axis, in pixels."""


@jit
def _bounds(
    solid: Array, eye: Floats, axes: Floats, lens: Lens, corners: Floats
) -> tuple[float, float, float, float, float]:
    """The screen rectangle and least depth of a solid's bounding box, from the part that is in front of the lens."""
    centre, half = solid["centre"], solid["half"]
    for axis in range(3):
        x, y, z = axes[axis, 0], axes[axis, 1], axes[axis, 2]
        middle = x * (centre[0] - eye[0]) + y * (centre[1] - eye[1]) + z * (centre[2] - eye[2])
        a, b, c = (
            along(solid, 0, x, y, z) * half[0],
            along(solid, 1, x, y, z) * half[1],
            along(solid, 2, x, y, z) * half[2],
        )
        for corner in range(8):
            corners[corner, axis] = middle + (a if corner & 1 else -a) + (b if corner & 2 else -b)
            corners[corner, axis] += c if corner & 4 else -c
    left, right, top, bottom, depth = 1e9, -1e9, 1e9, -1e9, FAR
    for corner in range(8):
        if corners[corner, 0] < NEAR:
            continue
        for flip in (0, 1, 2, 4):  # the corner itself, then the points at which its edges cross the near plane
            other = corner ^ flip
            if flip and corners[other, 0] >= NEAR:
                continue
            share = (corners[corner, 0] - NEAR) / (corners[corner, 0] - corners[other, 0]) if flip else 0.0
            x = corners[corner, 0] + share * (corners[other, 0] - corners[corner, 0])
            u = lens[1] + lens[0] * (corners[corner, 1] + share * (corners[other, 1] - corners[corner, 1])) / x
            v = lens[2] - lens[0] * (corners[corner, 2] + share * (corners[other, 2] - corners[corner, 2])) / x
            left, right, top, bottom, depth = min(left, u), max(right, u), min(top, v), max(bottom, v), min(depth, x)
    return left, right, top, bottom, depth


@jit
def _ellipsoid(point: Single, ray: Single) -> np.float32:
    """Where a ray enters the solid of half-size 1, in lengths of the ray; `MISS` where it does not."""
    (x, y, z), (dx, dy, dz) = point, ray
    a, b = dx * dx + dy * dy + dz * dz, x * dx + y * dy + z * dz
    square = b * b - a * (x * x + y * y + z * z - ONE)
    return (-b - np.sqrt(abs(square))) / a if square > 0 else MISS


@jit
def _slab(at: np.float32, along: np.float32) -> tuple[np.float32, np.float32]:
    """Where a ray enters and leaves the space from -1 to 1 on one axis."""
    step = ONE / along
    return -at * step - abs(step), -at * step + abs(step)


@jit
def _box(point: Single, ray: Single) -> np.float32:
    (a, b), (c, d), (e, f) = _slab(point[0], ray[0]), _slab(point[1], ray[1]), _slab(point[2], ray[2])
    return max(a, c, e) if max(a, c, e) < min(b, d, f) else MISS


@jit
def _taper(kind: int) -> np.float32:
    return f32(0.5 if kind == CONE else 0)


@jit
def _round(point: Single, ray: Single, taper: np.float32) -> np.float32:
    """A cylinder or a cone."""
    (x, y, z), (dx, dy, dz), (enter, leave) = point, ray, _slab(point[2], ray[2])
    radius, widening = ONE - taper * (ONE + z), -taper * dz
    a, b = dx * dx + dy * dy - widening * widening, x * dx + y * dy - radius * widening
    c = x * x + y * y - radius * radius
    square = b * b - a * c
    side = (-b - np.sqrt(abs(square))) / a
    on_end, on_side = (enter < leave) & ((a * enter + b + b) * enter + c < 0), (enter <= side) & (side <= leave)
    return (enter if on_end else side) if (square > 0) & (on_end | on_side) else MISS


@jit
def _enter(kind: int, point: Single, ray: Single) -> np.float32:
    if kind == ELLIPSOID:
        return _ellipsoid(point, ray)
    return _box(point, ray) if kind == BOX else _round(point, ray, _taper(kind))


@jit
def _moved(start: Triple, step: Triple, times: Any) -> Triple:
    return start[0] + times * step[0], start[1] + times * step[1], start[2] + times * step[2]


@jit
def _single(vector: Vector, times: float = 1.0) -> Single:
    return f32(vector[0] * times), f32(vector[1] * times), f32(vector[2] * times)


@jit
def _unit(solid: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A world vector in the frame in which the solid has half-size 1."""
    half = solid["half"]
    return along(solid, 0, x, y, z) / half[0], along(solid, 1, x, y, z) / half[1], along(solid, 2, x, y, z) / half[2]


@jit
def _hit_row(
    hits: Floats, count: np.int32, kind: int, point: Single, shift: Single, ray: Single, sweep: Single
) -> None:
    """One loop for each kind, so that none has a branch."""
    lanes, taper = (count + LANES - 1) // LANES * LANES, _taper(kind)
    if kind == ELLIPSOID:
        for i in range(lanes):
            hits[i] = _ellipsoid(_moved(point, shift, f32(np.int32(i))), _moved(ray, sweep, f32(np.int32(i))))
    elif kind == BOX:
        for i in range(lanes):
            hits[i] = _box(_moved(point, shift, f32(np.int32(i))), _moved(ray, sweep, f32(np.int32(i))))
    else:
        for i in range(lanes):
            hits[i] = _round(_moved(point, shift, f32(np.int32(i))), _moved(ray, sweep, f32(np.int32(i))), taper)


@jit
def _through_leaves(textures: Floats, kind: int, point: Single, ray: Single, hit: np.float32) -> bool:
    """A ray that only grazes foliage may pass between the leaves."""
    x, y, z = _moved(point, ray, hit)
    gap = textures[spot(LEAVES, (x + f32(0.6) * y) * f32(0.3), z * f32(0.3))] < f32(-0.1)
    return bool(gap and _enter(kind, _moved(point, point, f32(0.25)), ray) == MISS)


@jit
def cast(
    solids: Array, textures: Floats, eye: Floats, axes: Floats, lens: Lens, width: int, height: int
) -> tuple[Floats, Array]:
    """For each pixel: the depth along the optical axis, and the solid's index, `GROUND` or `SKY`."""
    focal, centre_u, centre_v = lens
    depth, seen = np.empty((height, width), np.float32), np.empty((height, width), np.int32)
    altitude, step, level = np.float32(eye[2]), np.float32(-axes[1, 2] / focal), np.float32(eye[2] / FAR)
    for row in range(height):
        first = np.float32(-axes[0, 2] - (axes[1, 2] * (0.5 - centre_u) + axes[2, 2] * (centre_v - row - 0.5)) / focal)
        for column in range(width):
            fall = first + np.float32(column) * step
            depth[row, column] = altitude / fall if fall > level else np.float32(FAR)
            seen[row, column] = GROUND if fall > level else SKY

    bounds, corners = np.empty((len(solids), 5)), np.empty((8, 3))
    for index in range(len(solids)):
        bounds[index] = _bounds(solids[index], eye, axes, lens, corners)
    shown = np.flatnonzero(
        (bounds[:, 1] >= 0) & (bounds[:, 0] <= width) & (bounds[:, 3] >= 0) & (bounds[:, 2] <= height)
    )
    hits = np.empty(width + LANES, f32)
    for index in shown[np.argsort(bounds[shown, 4])]:  # near to far, so that hidden pixels are skipped
        left, right, top, bottom, least = bounds[index]
        solid = solids[index]
        centre, kind, leafy = solid["centre"], solid["kind"], solid["texture"] == LEAVES
        origin = _unit(solid, eye[0] - centre[0], eye[1] - centre[1], eye[2] - centre[2])
        ahead = _unit(solid, axes[0, 0], axes[0, 1], axes[0, 2])
        across = _unit(solid, axes[1, 0] / focal, axes[1, 1] / focal, axes[1, 2] / focal)
        upward = _unit(solid, axes[2, 0] / focal, axes[2, 1] / focal, axes[2, 2] / focal)
        # Rays start at the solid's least depth. From a far eye, float32 would not tell a hit from a miss.
        skipped, sweep, shift = f32(least), _single(across), _single(across, least)
        for row in range(u32(max(top, 0)), u32(min(bottom + 1, height))):
            start, end = u32(max(left, 0)), u32(min(right + 1, width))
            while start < end and depth[row, start] <= skipped:
                start += u32(1)
            while start < end and depth[row, end - u32(1)] <= skipped:
                end -= u32(1)
            if start >= end:
                continue
            exact = _moved(_moved(ahead, across, start + 0.5 - centre_u), upward, centre_v - row - 0.5)
            point, ray, count = _single(_moved(origin, exact, least)), _single(exact), u32(end - start)
            _hit_row(hits, np.int32(count), kind, point, shift, ray, sweep)
            for j in range(count):
                t = hits[j] + skipped
                if not f32(NEAR) < t < depth[row, start + j]:
                    continue
                if leafy and _through_leaves(
                    textures, kind, _moved(point, shift, f32(j)), _moved(ray, sweep, f32(j)), hits[j]
                ):
                    continue
                depth[row, start + j], seen[row, start + j] = t, index
    return depth, seen
