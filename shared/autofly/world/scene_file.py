"""A user's AirSim scene, as its YAML file describes it. Places are in metres, in the vehicle's own frame."""

from pathlib import Path
from typing import Annotated, Self

import yaml
from pydantic import Field, FiniteFloat, model_validator

from autofly import settings
from autofly.control import CRUISE_ALTITUDE
from autofly.model.config import Frozen
from autofly.observation import check_instruction

Range = tuple[FiniteFloat, FiniteFloat]


class Bounds(Frozen):
    north: Range
    east: Range

    def hold(self, north: float, east: float) -> bool:
        return min(self.north) <= north <= max(self.north) and min(self.east) <= east <= max(self.east)


class Start(Frozen):
    north: FiniteFloat
    east: FiniteFloat
    altitude: Annotated[float, Field(gt=0, lt=1000)] = CRUISE_ALTITUDE
    heading: FiniteFloat | None = None
    """Degrees from north. Left out, it is drawn within 90 degrees of the goal."""


class Actor(Frozen):
    actor: str
    phrases: Annotated[tuple[str, ...], Field(min_length=1)]


class SceneFile(Frozen):
    name: str
    vehicle: str = ""
    ground: FiniteFloat = 0.0
    """How high the ground is. It is taken to be level."""
    bounds: Bounds
    starts: Annotated[tuple[Start, ...], Field(min_length=1)]
    targets: Annotated[tuple[Actor, ...], Field(min_length=1)]
    goal: Range | None = None
    """North and east of the coarse goal. Left out, it is the middle of the targets."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for start in self.starts:
            if not self.bounds.hold(start.north, start.east):
                raise ValueError(f"the start at north {start.north}, east {start.east} is outside the bounds")
        for target in self.targets:
            for phrase in target.phrases:
                check_instruction(phrase)
        return self

    @classmethod
    def read(cls, path: Path) -> "SceneFile":
        return settings.check(cls, {"name": path.stem} | settings.read(path), path)

    def text(self) -> str:
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return yaml.safe_dump(stated, sort_keys=False, default_flow_style=None)
