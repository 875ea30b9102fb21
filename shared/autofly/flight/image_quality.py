"""Detects images that show nothing to navigate by: a covered lens, darkness, overexposure or fog."""

import math

import numpy as np
from PIL import Image

from autofly.arrays import Picture

GRID_COLUMNS = 32
MIN_FEATURE_CONTRAST = 2.0
"""Intensity levels, of 255, by which a cell must differ from the mean of its two neighbors."""
NOISE_FACTOR = 5.0
MIN_FEATURE_FRACTION = 0.06
"""Above what a small overlay, such as a timestamp, covers."""


def compute_feature_fraction(rgb: Picture) -> float:
    """Return the fraction of grid cells that contain an edge or a spot.

    Averaging over cells removes sensor noise, and second differences remove smooth gradients such as vignetting.
    """
    cell_size = max(rgb.shape[1] // GRID_COLUMNS, 1)
    cells = np.asarray(Image.fromarray(rgb).reduce(cell_size), np.float32)
    if min(cells.shape[:2]) < 3:
        return 0.0
    horizontal = np.abs(np.diff(cells, 2, axis=1))[1:-1]
    vertical = np.abs(np.diff(cells, 2, axis=0))[:, 1:-1]
    contrast = np.maximum(horizontal, vertical).max(axis=2) / 2
    pixel_noise = np.abs(np.diff(rgb[::cell_size, :, 1].astype(np.int16), axis=1)).mean() * math.sqrt(math.pi) / 2
    return float(np.mean(contrast > MIN_FEATURE_CONTRAST + NOISE_FACTOR * pixel_noise / cell_size))


def is_featureless(rgb: Picture) -> bool:
    return compute_feature_fraction(rgb) < MIN_FEATURE_FRACTION
