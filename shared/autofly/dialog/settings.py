"""What decides a search. Lengths are in metres, and the defaults are the paper's."""

from typing import Annotated, Literal

from pydantic import Field

from autofly.model.config import Frozen

Part = Literal["scales", "trail", "grid", "reasoning", "confirmation"]
Boxes = Literal["thousandths", "thousandths-yx", "pixels", "pixels-28"]
"""How a model gives boxes. The last is in pixels of the picture once its sides are rounded to a multiple of 28."""
FURTHEST = 20_000.0
Metres = Annotated[float, Field(ge=1, le=FURTHEST)]


class Settings(Frozen):
    view: Metres = 400.0
    """The main view's side. Every other length is in proportion."""
    steps: Annotated[int, Field(ge=1, le=20)] = 3
    pixels: Annotated[int, Field(ge=224, le=2048)] = 768
    without: frozenset[Part] = frozenset()
    guess: tuple[Metres, Metres] | None = None
    """A fixed step and final side for what the language alone decides."""

    @property
    def step(self) -> float:
        return 0.3 * self.view

    @property
    def least_side(self) -> float:
        return 0.1 * self.view
