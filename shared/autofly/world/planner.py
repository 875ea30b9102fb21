"""The shortest flight to a target: A* on a grid, then pulled straight. It sets PER and the time limit."""

import heapq
import math

import numpy as np

from autofly.arrays import Array, Floats
from autofly.world.quadrotor import RADIUS
from autofly.world.scenes import CEILING, HALF_SIZE
from autofly.world.solids import distance, extent, jit, nearest

STEP = 0.5
SIDE = int(2 * HALF_SIZE / STEP) + 1
LEVELS = int(CEILING / STEP)
ORIGIN = (-HALF_SIZE, -HALF_SIZE, STEP)
SHAPE = (SIDE, SIDE, LEVELS)
CLEARANCE = RADIUS + 0.14
"""At the grid's points, so that the drone also fits between two of them that are diagonal neighbours."""


@jit
def _blocked(solids: Array) -> Array:
    blocked = np.zeros(SHAPE, np.bool_)
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for solid in solids:
        for axis in range(3):
            middle, reach = solid["centre"][axis] - ORIGIN[axis], extent(solid, axis) + CLEARANCE
            low[axis] = max(0, math.ceil((middle - reach) / STEP))
            high[axis] = min(SHAPE[axis], math.floor((middle + reach) / STEP) + 1)
        for i in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for k in range(low[2], high[2]):
                    if distance(solid, ORIGIN[0] + i * STEP, ORIGIN[1] + j * STEP, ORIGIN[2] + k * STEP) < CLEARANCE:
                        blocked[i, j, k] = True
    return blocked


@jit
def _search(blocked: Array, start: tuple[int, int, int], goal: Floats, radius: float) -> Array:
    """The cells from the start to the first one within `radius` of `goal`, all in grid units; none if it is shut in."""
    cost = np.full(SHAPE, 1e9)
    came = np.zeros((*SHAPE, 3), np.int16)
    done = blocked.copy()
    cost[start], done[start] = 0.0, False
    frontier = [(0.0, start[0], start[1], start[2])]
    while frontier:
        _, i, j, k = heapq.heappop(frontier)
        if done[i, j, k]:
            continue
        done[i, j, k] = True
        if (i - goal[0]) ** 2 + (j - goal[1]) ** 2 + (k - goal[2]) ** 2 <= radius**2:
            cells = [(i, j, k)]
            while cells[-1] != start:
                before = came[cells[-1]]
                cells.append((int(before[0]) + 0, int(before[1]) + 0, int(before[2]) + 0))
            return np.array(cells[::-1])
        for a in range(max(i - 1, 0), min(i + 2, SIDE)):
            for b in range(max(j - 1, 0), min(j + 2, SIDE)):
                for c in range(max(k - 1, 0), min(k + 2, LEVELS)):
                    through = cost[i, j, k] + math.sqrt((a - i) ** 2 + (b - j) ** 2 + (c - k) ** 2)
                    if not done[a, b, c] and through < cost[a, b, c]:
                        cost[a, b, c], came[a, b, c] = through, (i, j, k)
                        left = math.sqrt((a - goal[0]) ** 2 + (b - goal[1]) ** 2 + (c - goal[2]) ** 2)
                        heapq.heappush(frontier, (through + left, a, b, c))
    return np.zeros((0, 3), np.int64)


@jit
def _is_clear(solids: Array, start: Floats, end: Floats) -> bool:
    length, flown = math.sqrt(((end - start) ** 2).sum()), 0.0
    while flown < length:
        point = start + (end - start) * (flown / length)
        room = nearest(solids, point[0], point[1], point[2], 3.0)[0] - RADIUS
        if room < 0.02:
            return False
        flown += room
    return True


def shortest_path(solids: Array, start: Floats, goal: Floats, radius: float) -> Floats | None:
    """The corners of a flight from `start` to within `radius` of `goal`, or None if there is no way."""
    i, j, k = np.rint((start - ORIGIN) / STEP).astype(int).tolist()
    cells = _search(_blocked(solids), (i, j, k), (goal - ORIGIN) / STEP, radius / STEP)
    if not len(cells):
        return None
    points = np.vstack([start, cells * STEP + ORIGIN])
    corners = [0]
    while (last := corners[-1]) < len(points) - 1:
        visible = (end for end in range(len(points) - 1, last + 1, -1) if _is_clear(solids, points[last], points[end]))
        corners.append(next(visible, last + 1))
    return points[corners]


def length_of(path: Floats) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
