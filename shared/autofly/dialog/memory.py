"""The Structured Spatial Memory: three scales, a north-up map of what was seen, and the 5x5 grids' labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from autofly.dialog.drawing import RED, YELLOW, Sketch
from autofly.dialog.geo import View
from autofly.dialog.maps import Map
from autofly.dialog.settings import Settings

CELLS = 5
SCALES = {"close": 3 / 5, "wide": 7 / 5}
UNKNOWN = "unknown"


class Memory:
    """Of one search."""

    def __init__(self, ground: Map, settings: Settings) -> None:
        self.ground, self.settings = ground, settings
        self.views: list[View] = []
        self.rejected: list[View] = []
        self._grids: list[tuple[View, Sequence[Sequence[str]]]] = []

    def note(self, view: View, labels: Sequence[Sequence[str]]) -> None:
        self._grids.append((view, labels))

    def grid(self, view: View) -> list[list[str]] | None:
        """What earlier looks called the ground under each of this view's cells, however it is moved and turned."""
        if "grid" in self.settings.without or not self._grids:
            return None
        points = view.cells(CELLS)
        cells = np.full((CELLS, CELLS), UNKNOWN, object)
        for seen, labels in self._grids:
            columns, rows = ((CELLS * share).astype(int).clip(0, CELLS - 1) for share in seen.shares(points))
            said = np.array(labels, object)[rows, columns]
            cells = np.where(seen.holds(points) & (said != UNKNOWN), said, cells)
        return list(cells.tolist())

    def pictures(self, view: View) -> dict[str, Image.Image]:
        """The main view, and those beside it. No two have one size: some servers take such a pair for a video."""
        pixels, without = self.settings.pixels, self.settings.without
        main = Sketch(self.ground, view, pixels)
        for square in self.rejected:
            main.cross(square, RED)
        pictures = {"main": main.image}
        for name, scale in {} if "scales" in without else SCALES.items():
            scaled = replace(view, side=scale * view.side)
            pictures[name] = Sketch(self.ground, scaled, pixels - 32 * len(pictures)).image
        if "trail" not in without:
            trail = Sketch(self.ground, View.around([*self.views, view]), pixels - 32 * len(pictures))
            trail.keep([*self.views, view])
            trail.line([seen.centre for seen in (*self.views, view)], YELLOW)
            trail.drone(view, RED)
            pictures["trail"] = trail.image
        return pictures
