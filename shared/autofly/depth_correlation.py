"""The within-row rank correlation of pseudo-depth with measured depth.

A plain rank correlation mostly rewards "lower in the image is nearer", which a fixed vertical ramp satisfies.
Subtracting each row's mean rank leaves whether obstacles are told from the free space beside them.
"""

import numpy as np

from autofly.arrays import Array, Floats
from autofly.images import Camera

MIN_POINT_COUNT = 200
"""The number of measured pixels below which a frame is not ranked."""
MIN_RELIEF = 0.05
"""The value of `compute_relief` below which a frame is not ranked."""
MIN_CORRELATION = 0.5
"""The correlation that a depth generator needs to command an aircraft. docs/depth.md has the measurements behind it."""


def resample_depth(depth: Floats, fov: float, camera: Camera) -> Floats:
    """Return `depth`, whose horizontal field of view is `fov` radians, on the pixels of `camera`.

    Each pixel gets the harmonic mean of the measurements inside it, or 0 if there is none, so sparse LiDAR works too.
    """
    height, width = depth.shape
    zoom = camera.focal / Camera(width, height, fov).focal
    source_rows, source_columns = np.nonzero(depth > 0)
    rows = np.floor((source_rows + 0.5 - height / 2) * zoom + camera.height / 2).astype(int)
    columns = np.floor((source_columns + 0.5 - width / 2) * zoom + camera.width / 2).astype(int)
    is_inside = (rows >= 0) & (rows < camera.height) & (columns >= 0) & (columns < camera.width)
    pixel_indices, pixel_count = (rows * camera.width + columns)[is_inside], camera.height * camera.width
    counts = np.bincount(pixel_indices, minlength=pixel_count)
    inverse_sums = np.bincount(pixel_indices, 1 / depth[source_rows, source_columns][is_inside], pixel_count)
    return (counts / np.where(counts, inverse_sums, 1)).reshape(camera.height, camera.width)


def _compute_ranks(values: Floats) -> Floats:
    """Return the rank of each value. Equal values get their mean rank."""
    _, value_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[value_indices], float)


def _subtract_row_means(values: Floats, rows: Array) -> Floats:
    row_means = np.bincount(rows, values) / np.maximum(np.bincount(rows), 1)
    return np.asarray(values - row_means[rows])


def compute_relief(depth: Floats) -> float:
    """Return how far the measured pixels of `depth` depart from a plane, as a fraction of their mean inverse depth.

    A plane's inverse depth is linear in the pixel coordinates. After each row's mean and a common horizontal slope are
    removed, an open field or a bare wall leaves only sensor noise. The 95th percentile ignores isolated outliers.
    """
    rows, columns = np.nonzero(depth > 0)
    inverse_depth = 1 / depth[rows, columns].astype(float)
    residuals = _subtract_row_means(inverse_depth, rows)
    offsets = _subtract_row_means(columns.astype(float), rows)
    residuals -= offsets * (residuals @ offsets) / max(float(offsets @ offsets), 1.0)
    return float(np.percentile(abs(residuals), 95) / inverse_depth.mean())


def compute_within_row_correlation(pseudo_depth: Floats, depth: Floats) -> float | None:
    """Return the correlation, from -1 to 1, or None if `depth` has nothing to rank.

    Args:
        pseudo_depth: Relative inverse depth, [height, width].
        depth: Measured depth in any unit on the same pixels, and 0 where nothing was measured.
    """
    rows, columns = np.nonzero(depth > 0)
    if len(rows) < MIN_POINT_COUNT or compute_relief(depth) < MIN_RELIEF:
        return None
    expected = _subtract_row_means(_compute_ranks(-depth[rows, columns]), rows)
    actual = _subtract_row_means(_compute_ranks(pseudo_depth[rows, columns]), rows)
    return float(expected @ actual / np.sqrt((expected @ expected) * (actual @ actual))) if actual.any() else 0.0
