"""Where a flight's target was, in each of its frames. A flight that was not labelled shows it by where it ends."""

import math

import numpy as np

from autofly.arrays import Array, Floats
from autofly.control import Odometry
from autofly.data.dataset import DataSet
from autofly.data.flight import GUIDANCE, LOG, STATE, TARGET, UNFINISHED, Flight
from autofly.model.config import CELL, ModelConfig
from autofly.world import expert

ARRIVED_WITHIN = 1.0
"""Metres from its flight's end. A piece of a log that ends further off was cut short."""
SAME_END = 0.01
HALF_WIDTH = 1.0
"""Of a target, in metres."""
SETTLED = 0.3
"""Metres from the last pose. Within them and facing as it does, the drone has arrived."""


def whole(flight: Flight) -> bool:
    """Whether it ends before its target."""
    flyer = flight.about.flyer
    return flyer != UNFINISHED and (flyer != LOG or bool(flight.columns[GUIDANCE][-1, 1] < ARRIVED_WITHIN))


def _poses(flight: Flight) -> list[Odometry]:
    return [Odometry(0, *row) for row in flight.columns[STATE][:, [0, 1, 2, 5]].tolist()]


def _end(piece: Flight) -> tuple[float, float]:
    return _poses(piece)[-1].point_at(*piece.columns[GUIDANCE][-1])


def _last_pose(data: DataSet, index: int) -> Odometry | None:
    """Where its flight stood before the target. A piece of a log leaves that to a later piece with the same end."""
    first = piece = data[index]
    while not whole(piece):
        if piece.about.flyer != LOG or (index := index + 1) == len(data):
            return None
        piece = data[index]
        if (piece.about.flyer, piece.instruction) != (LOG, first.instruction):
            return None
        if math.dist(_end(piece), _end(first)) > SAME_END:
            return None
    return _poses(piece)[-1]


def track(data: DataSet, index: int) -> Floats | None:
    """Each frame's `TARGET` row, if it can be known. Unless it is on record, it takes no account of what hides it."""
    if TARGET in (flight := data[index]).columns:
        return flight.columns[TARGET]
    if STATE not in flight.columns or not (last := _last_pose(data, index)):
        return None
    poses, place = _poses(flight), last.point_at(0, expert.STOP_DISTANCE)
    bearing, distance = np.array([[*vars(pose.toward(*place)).values()] for pose in poses]).T
    half, shows = np.arctan2(HALF_WIDTH, distance), abs(bearing) < (flight.fov or math.pi / 2) / 2
    return np.column_stack([bearing, distance * (shows & (distance < expert.SIGHT)), bearing - half, bearing + half])


def arrival(flight: Flight) -> int:
    """The first of the frames that stand before its target."""
    if not whole(flight):
        return len(flight)
    state = flight.columns[STATE]
    near = np.linalg.norm(state[:, :2] - state[-1, :2], axis=1) < SETTLED
    facing = np.cos(state[:, 5] - state[-1, 5]) > math.cos(expert.STOP_ANGLE)
    return int(np.flatnonzero(~(near & facing)).max(initial=-1)) + 1


def covered(config: ModelConfig, left: float, right: float) -> Array:
    """The columns between two bearings."""
    edges = np.arctan((np.arange(config.columns + 1) * CELL - config.camera.width / 2) / config.camera.focal)
    return np.asarray((edges[1:] > left) & (edges[:-1] < right) & (left < right))
