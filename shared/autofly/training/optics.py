"""Other cameras than the checkpoint's: their field of view, sharpness, colour and compression."""

import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance

from autofly.arrays import Picture
from autofly.images import Camera, fit, resample
from autofly.world.renderer import View


def photometric(rng: np.random.Generator, rgb: Picture) -> Picture:
    """Another exposure, tone curve, white balance, saturation and JPEG quality. Hues stay: they are named."""
    levels = np.linspace(0, 1, 256) ** math.exp(rng.normal(0, 0.16))
    gains = math.exp(rng.normal(0, 0.1)) * np.exp(rng.normal(0, 0.025, (3, 1)))
    table = 0.45 + (levels * gains - 0.45) * math.exp(rng.normal(0, 0.12))
    image = Image.fromarray(rgb).point((table.clip(0, 1) * 255).round().astype(int).ravel().tolist())
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.75, 1.2))
    if rng.random() < 0.35:
        image.save(
            encoded := io.BytesIO(), "JPEG", quality=int(rng.integers(30, 96)), subsampling=2 * int(rng.integers(2))
        )
        image = Image.open(encoded)
    return np.array(image)


@dataclass(frozen=True)
class Optics:
    """A camera to render with, and the way from its picture to the checkpoint's input."""

    camera: Camera
    stated_fov: float
    """What the policy is told, which may be wrong."""
    model: Camera
    photometric_seed: int | None

    @classmethod
    def exact(cls, model: Camera) -> "Optics":
        return cls(model, model.fov, model, None)

    @classmethod
    def draw(cls, rng: np.random.Generator, model: Camera) -> "Optics":
        fov = model.fov if rng.random() < 0.7 else rng.uniform(math.radians(58), model.fov)
        # Most cameras have more pixels than the model, and their edges arrive smoothed.
        sharpness = float(rng.choice([0.65, 1.0, 1.25, 2.0], p=[0.08, 0.42, 0.35, 0.15]))
        width = round(2 * model.focal * math.tan(fov / 2) * sharpness)
        height = round(min(model.height * sharpness, width / float(rng.choice([4 / 3, 16 / 9]))))
        true_fov = fov * (rng.uniform(0.8, 1.2) if rng.random() < 0.15 else 1)
        return cls(
            Camera(width, height, true_fov), fov, model, int(rng.integers(2**31)) if rng.random() < 0.6 else None
        )

    def develop(self, view: View) -> View:
        """As `fit` brings a frame to the checkpoint in flight, with the labels brought along."""
        rgb = fit(view.rgb, self.model, self.stated_fov)
        if self.photometric_seed is not None:
            rgb = photometric(np.random.default_rng(self.photometric_seed), rgb)
        stated = Camera(self.camera.width, self.camera.height, self.stated_fov)
        owners = resample(view.owners, stated, self.model, outside=-1)  # a smeared edge shows no object
        return View(rgb, resample(view.depth, stated, self.model), owners, self.model)
