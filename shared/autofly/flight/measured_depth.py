"""What a depth camera's measurements are used for: the brake, and a check of the pseudo-depth. Never the policy."""

import math

import numpy as np

from autofly.arrays import Floats
from autofly.depth_correlation import compute_within_row_correlation, resample_depth
from autofly.images import Camera

CORRIDOR = (0.5, 0.35)
"""Metres to each side, and above and below, that the aircraft needs."""
SPECKS = 4
"""So many points in the corridor may be noise."""
LEAST_POINTS = 200


def clearance(depth: Floats, fov: float) -> float:
    """Metres to the nearest thing straight ahead. `depth` is along the axis, and 0 where nothing was measured."""
    height, width = depth.shape
    focal = Camera(width, height, fov).focal
    across, down = abs(np.arange(width) + 0.5 - width / 2), abs(np.arange(height) + 0.5 - height / 2)[:, None]
    ahead = depth[(depth > 0) & (across * depth < CORRIDOR[0] * focal) & (down * depth < CORRIDOR[1] * focal)]
    return float(np.partition(ahead, SPECKS)[SPECKS]) if len(ahead) > SPECKS else math.inf


def compute_agreement(pseudo_depth: Floats, camera: Camera, depth: Floats, fov: float) -> float | None:
    """Return the within-row rank correlation of `pseudo_depth` with `depth`, or None if there is nothing to rank.

    `camera` is the checkpoint's, and `fov` is the horizontal field of view of `depth`, in radians.
    """
    height, width = pseudo_depth.shape
    return compute_within_row_correlation(pseudo_depth, resample_depth(depth, fov, Camera(width, height, camera.fov)))
