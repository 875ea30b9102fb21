"""One real image with its measured depth."""

import hashlib
from dataclasses import dataclass

from autofly.arrays import Floats, Picture


@dataclass(frozen=True)
class DepthFrame:
    name: str
    rgb: Picture
    depth: Floats
    """In any unit, over the same view as `rgb` at any size, and 0 where nothing was measured."""
    fov: float | None
    """The horizontal field of view in radians, if it is known."""

    def compute_digest(self) -> str:
        """Return a short hash of the image's pixels."""
        return hashlib.sha256(self.rgb.tobytes()).hexdigest()[:12]
