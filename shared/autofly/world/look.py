"""The light, weather, ground and camera faults of one episode."""

import math
from typing import NamedTuple

import numpy as np

from autofly.world import textures
from autofly.world.solids import Vector


class Look(NamedTuple):
    """A named tuple, so that the compiled shader can read it."""

    sun_azimuth: float
    sun_elevation: float
    sunlight: Vector
    ambient: Vector
    shadow: float
    zenith: Vector
    horizon: Vector
    clouds: float
    hills: float
    visibility: float
    ground: Vector
    patches: Vector
    ground_texture: int
    ground_contrast: float
    ground_repeat: float
    noise: float
    blur: float
    fading: float = 0.0015
    """How fast patterns fade with distance, where single samples of them would only shimmer."""


def vary(rng: np.random.Generator, colour: Vector, hue: float = 0.04, brightness: float = 0.15) -> Vector:
    """A colour near the given one."""
    red, green, blue = (np.array(colour) * rng.uniform(1 - brightness, 1 + brightness) + rng.normal(0, hue, 3)).tolist()
    return min(max(red, 0.02), 1.0), min(max(green, 0.02), 1.0), min(max(blue, 0.02), 1.0)


def random_look(rng: np.random.Generator, ground: Vector, paved: bool) -> Look:
    sun, warmth, exposure = rng.uniform(0.1, 0.65), rng.normal(0.02, 0.05), rng.uniform(0.85, 1.15)
    direct, diffuse = sun * exposure, (0.95 - 0.6 * sun) * exposure
    skies = [(0.25, 0.47, 0.88), (0.42, 0.62, 0.92), (0.62, 0.66, 0.72), (0.36, 0.4, 0.58), (0.85, 0.87, 0.9)]
    paving = [textures.GRAIN, textures.CHECKS, textures.BRICK, textures.PLANKS]
    return Look(
        sun_azimuth=rng.uniform(0, math.tau),
        sun_elevation=rng.uniform(0.45, 1.35),
        sunlight=(direct * (1 + 2 * warmth), direct, direct * (1 - 2 * warmth)),
        ambient=(diffuse * (1 + warmth / 2), diffuse, diffuse * (1 - warmth / 2)),
        shadow=float(rng.random() < 0.75),
        zenith=vary(rng, skies[rng.integers(len(skies))]),
        horizon=vary(rng, (0.78 + warmth, 0.82, 0.87 - warmth), 0.025),
        clouds=rng.uniform(0, 1.6),
        hills=max(0.0, rng.uniform(-0.04, 0.12)),
        visibility=math.exp(rng.uniform(math.log(90), math.log(700))),
        ground=vary(rng, ground, 0.045, 0.3),
        patches=vary(rng, ground, 0.08, 0.35),
        ground_texture=int(rng.choice(paving if paved else [textures.GRAIN, textures.LEAVES, textures.CLOUD])),
        ground_contrast=rng.uniform(0.03, 0.35),
        ground_repeat=rng.uniform(2, 6),
        noise=rng.uniform(0, 7),
        blur=max(0.0, rng.uniform(-0.1, 0.25)),
    )
