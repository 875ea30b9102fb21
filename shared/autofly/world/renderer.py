"""Pictures of a scene, with true depth and the owner of each pixel."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from autofly.arrays import Array, Floats, Picture
from autofly.images import Camera
from autofly.world.look import Look
from autofly.world.raycast import GROUND, SKY, Lens, cast
from autofly.world.shading import SHADOW_LENS, SHADOW_SIZE, SUN_DISTANCE, expose, shade
from autofly.world.solids import rotation
from autofly.world.textures import atlas

GRAIN_SHIFTS = 1 << 16


@dataclass(frozen=True)
class View:
    rgb: Picture
    depth: Floats
    """Metres along the optical axis."""
    owners: Array
    """The index of the body in each pixel; negative for ground and sky."""
    camera: Camera


@lru_cache(maxsize=8)
def _grain(values: int) -> Floats:
    """Drawing fresh noise would cost more than the picture, so each frame reads this from another offset."""
    return np.random.default_rng(0).standard_normal(values + GRAIN_SHIFTS, np.float32)


def _lens(camera: Camera) -> Lens:
    return camera.focal, camera.width / 2, camera.height / 2


def trace(solids: Array, eye: Floats, axes: Floats, camera: Camera) -> tuple[Floats, Array]:
    """Each pixel's depth, and the index of its solid."""
    return cast(solids, atlas(), eye, np.ascontiguousarray(axes), _lens(camera), camera.width, camera.height)


class Renderer:
    def __init__(self, look: Look, rng: np.random.Generator) -> None:
        self._look, self._rng = look, rng
        self._sun_axes = np.ascontiguousarray(rotation(look.sun_azimuth + math.pi, -look.sun_elevation, 0.0))
        self._shadows: Floats = np.zeros(1, np.float32)
        self._shadows_of: Array | None = None

    def render(self, solids: Array, eye: Floats, axes: Floats, camera: Camera) -> View:
        """What a camera at `eye` sees. `axes` are its rows ahead, right and up."""
        rgb, depth, seen = self.photograph(solids, eye, axes, camera)
        owners = np.append(solids["owner"], np.array([SKY, GROUND], np.int32))  # the two keep their values
        return View(rgb, depth, owners.take(seen), camera)

    def photograph(self, solids: Array, eye: Floats, axes: Floats, camera: Camera) -> tuple[Picture, Floats, Array]:
        """The picture, and what `trace` gives."""
        look, textures, axes = self._look, atlas(), np.ascontiguousarray(axes)
        if look.shadow and solids is not self._shadows_of:
            sun = -SUN_DISTANCE * self._sun_axes[0]
            self._shadows = cast(solids, textures, sun, self._sun_axes, SHADOW_LENS, SHADOW_SIZE, SHADOW_SIZE)[
                0
            ].ravel()
            self._shadows_of = solids
        depth, seen = trace(solids, eye, axes, camera)
        light = shade(solids, textures, look, self._shadows, self._sun_axes, eye, axes, _lens(camera), depth, seen)
        grain = _grain(light.size)[self._rng.integers(GRAIN_SHIFTS) :]
        return expose(light, look.blur, look.noise, grain), depth, seen
