"""Marks on a view of the map."""

import cmath
from collections.abc import Sequence

from PIL import Image, ImageDraw

from autofly.dialog.geo import View
from autofly.dialog.maps import Map

RED, YELLOW, GREEN, BLUE = "#ff4040", "#ffd83d", "#4dff9a", "#5cc8ff"


class Sketch:
    def __init__(self, ground: Map, view: View, pixels: int) -> None:
        self._view, self.image = view, ground.render(view, pixels).convert("RGB")
        self._pen, self._width = ImageDraw.Draw(self.image), max(2, pixels // 300)

    def _pixels(self, points: Sequence[complex]) -> list[tuple[float, float]]:
        size = self.image.width
        return [(float(size * right), float(size * down)) for right, down in map(self._view.shares, points)]

    def keep(self, views: Sequence[View]) -> None:
        """Darken all that lies outside these."""
        unseen = Image.new("L", self.image.size, 255)
        for view in views:
            ImageDraw.Draw(unseen).polygon(self._pixels(view.corners), 0)
        self.image.paste("#303030", mask=unseen)

    def line(self, points: Sequence[complex], colour: str) -> None:
        self._pen.line(self._pixels(points), colour, self._width, "curve")

    def square(self, view: View, colour: str, label: str = "") -> None:
        self.line([*view.corners, view.corners[0]], colour)
        corner = self._pixels(view.corners)[0]
        self._pen.text(corner, label, colour, anchor="lb", font_size=9 * self._width, stroke_width=2, stroke_fill=0)

    def cross(self, view: View, colour: str) -> None:
        self.line(view.corners[::2], colour)
        self.line(view.corners[1::2], colour)

    def drone(self, view: View, colour: str) -> None:
        nose = cmath.rect(self._view.side / 45, view.heading)
        arrow = [view.centre + nose * part for part in (1, -0.7 + 0.65j, -0.3, -0.7 - 0.65j)]
        self._pen.polygon(self._pixels(arrow), colour, "black")
