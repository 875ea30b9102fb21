"""From a mounted camera's picture to that of a level camera whose axis is at the picture's centre."""

import math

import numpy as np

from autofly.arrays import Floats, Picture
from autofly.errors import InputError

MAX_PITCH = math.radians(30)


class Leveller:
    """`pitch` is the mount's, in radians, positive looking up. Where the real camera saw nothing, its edge repeats."""

    def __init__(
        self, width: int, height: int, focal: tuple[float, float], centre: tuple[float, float], pitch: float
    ) -> None:
        if not abs(pitch) <= MAX_PITCH:
            raise InputError(f"a camera pitched by {math.degrees(pitch):g} degrees hardly sees ahead; the limit is 30")
        self.fov = 2 * math.atan(width / 2 / focal[0])
        right = (np.arange(width) + 0.5 - width / 2) / focal[0]
        up = (height / 2 - 0.5 - np.arange(height)[:, None]) / focal[0]
        ahead = np.maximum(math.cos(pitch) + up * math.sin(pitch), 1e-3)
        columns = np.floor(centre[0] + focal[0] * right / ahead).astype(int)
        rows = np.floor(centre[1] - focal[1] * (up * math.cos(pitch) - math.sin(pitch)) / ahead).astype(int)
        self._source = rows.clip(0, height - 1) * width + columns.clip(0, width - 1)
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        self._depth_scale = (inside / ahead).astype(np.float32)

    def picture(self, rgb: Picture) -> Picture:
        """Always a copy, so the driver gets its buffer back."""
        return np.asarray(rgb.reshape(-1, 3).take(self._source, axis=0))

    def depth(self, depth: Floats, step: int) -> Floats:
        """Every `step`th pixel's depth along the level axis."""
        sparse = np.s_[step // 2 :: step, step // 2 :: step]
        return np.asarray(depth.take(self._source[sparse]) * self._depth_scale[sparse], np.float32)
