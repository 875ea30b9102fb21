"""Tiling grey patterns, computed so that the package ships no pictures."""

from functools import cache

import numpy as np

from autofly.arrays import Floats
from autofly.world.solids import jit

SIZE = 256
COUNT = 13
CLOUD, GRAIN, BARK, BRICK, PLANKS, STRIPES, CHECKS, WINDOWS, LEAVES, GRID, MOSAIC, VEINS, BLOTCHES = range(COUNT)


@jit
def spot(texture: int, u: np.float32, v: np.float32) -> np.uint32:
    """Where the atlas has a pattern's value at a point, in units of its repeat."""
    row, column = np.int32(np.floor(v * np.float32(SIZE))), np.int32(np.floor(u * np.float32(SIZE)))
    return np.uint32((texture * SIZE + (row & (SIZE - 1))) * SIZE + (column & (SIZE - 1)))


@cache
def atlas() -> Floats:
    """All patterns in one row, with values from -1 to 1."""
    rng = np.random.default_rng(0)
    frequency = np.fft.fftfreq(SIZE) * SIZE

    def noise(falloff: float, lowest: float, stretch: float = 1.0) -> Floats:
        radius = np.hypot(frequency[:, None] * stretch, frequency[None, :])
        field = np.fft.ifft2(np.fft.fft2(rng.normal(size=(SIZE, SIZE))) / (radius + lowest) ** falloff).real
        return np.asarray((field - field.mean()) / field.std() / 2)

    v, u = np.mgrid[:SIZE, :SIZE] / SIZE
    course = (v * 8).astype(int)
    brick = (u * 4 + course % 2 / 2) % 4
    mortar = (v * 8 % 1 < 0.14) | (brick % 1 < 0.07)
    grain = noise(1.2, 4)
    patterns = [
        noise(2.4, 2),
        grain,
        noise(1.6, 6, stretch=7),
        np.where(mortar, 0.9, rng.uniform(-0.6, 0.2, (8, 4))[course, brick.astype(int)]) + grain / 3,
        np.where(v * 8 % 1 < 0.1, -1, rng.uniform(-0.3, 0.4, 8)[course]) + noise(1.5, 6, stretch=0.15) / 2,
        np.sign(np.sin(u * 8 * np.pi)) * 0.6 + grain / 4,
        np.sign(np.sin(u * 4 * np.pi) * np.sin(v * 4 * np.pi)) * 0.6 + grain / 4,
        np.where((abs(u * 2 % 1 - 0.5) < 0.2) & (abs(v * 2 % 1 - 0.5) < 0.24), -1, 0.2 + grain / 5),
        np.tanh(3 * noise(3.0, 22)),
        np.where((u * 4 % 1 < 0.06) | (v * 4 % 1 < 0.06), -1.0, 0.1),
        np.kron(rng.uniform(-1, 1, (16, 16)), np.ones((SIZE // 16, SIZE // 16))),
        np.sin(9 * noise(2.6, 2)),
        np.sign(noise(3.0, 6)) * 0.7,
    ]
    return np.array(patterns, np.float32).clip(-1, 1).ravel()
