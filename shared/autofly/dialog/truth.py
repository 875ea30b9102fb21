"""A perceiver that knows the answer. What it still misses, the geometry has lost."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import rasterize
from shapely import Polygon

from autofly.dialog.andh import Corners
from autofly.dialog.geo import Place
from autofly.dialog.maps import Map
from autofly.dialog.perceiver import Candidate, Look, Perceiver


class Truth(Perceiver):
    """The goal is painted on a blank map in the real one's pixels, and found in the views that a model gets."""

    def __init__(self, ground: Map, goal: Corners) -> None:
        corners = np.array([ground.pixel(Place(*corner)) for corner in goal])
        low = np.floor(corners.min(0)) - 2
        width, height = (np.ceil(corners.max(0)) + 2 - low).astype(int)
        paint = rasterize([(Polygon(corners - low), 255)], (height, width), dtype="uint8")
        placed = {"crs": ground.crs, "transform": ground.transform @ rasterio.Affine.translation(*low)}
        with tempfile.TemporaryDirectory() as folder:
            with rasterio.open(
                file := Path(folder) / "goal.tif", "w", "GTiff", width, height, 1, dtype="uint8", **placed
            ) as out:
                out.write(paint, 1)
            self._painted = Map(file)
        self._painted.plane = ground.plane

    def search(self, look: Look) -> list[Candidate]:
        pixels = look.memory.settings.pixels
        box = self._painted.render(look.view, pixels).getchannel("R").point(lambda level: level > 200).getbbox()
        return [Candidate(look.view.boxed(*np.array(box) / pixels), 5.0)] if box else []

    def confirm(self, look: Look, candidate: Candidate) -> Candidate | None:
        return next(iter(self.search(look)), None)
