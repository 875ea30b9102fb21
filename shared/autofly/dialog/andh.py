"""The ANDH benchmark's files, and its official score."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError, field_validator
from shapely import MultiPoint, Point, Polygon

from autofly.dialog.geo import METRES_A_DEGREE, Place
from autofly.errors import InputError

Corner = tuple[FiniteFloat, FiniteFloat]
Corners = Annotated[list[Corner], Field(min_length=4, max_length=4)]
"""Latitudes and longitudes: front left, front right, back right, back left."""
_CORNERS = TypeAdapter(Corners)
LEAST_OVERLAP = 0.4
LEAST_SIDE = 40.0
"""Of a goal, in metres."""


@dataclass(frozen=True)
class Task:
    """All of a round that a navigator may know."""

    start: Corners
    heading: float
    turns: tuple[str, ...]
    earlier: tuple[str, ...]


def _commands(dialog: str) -> list[str]:
    """The commander's turns, without the drone's questions."""
    first, *tagged = re.split(r"\[(ins|que)\]", dialog, flags=re.IGNORECASE)
    said = [first, *(text for tag, text in zip(tagged[::2], tagged[1::2], strict=True) if tag.lower() == "ins")]
    return [text.strip() for text in said if text.strip()]


class Round(BaseModel, coerce_numbers_to_str=True):
    map_name: str
    route_index: str
    instructions: str
    pre_dialogs: list[str] | Literal[""] | None = None
    angle: FiniteFloat
    gps_botm_left: Place
    gps_top_right: Place
    gt_path_corners: Annotated[list[Any], Field(min_length=1)]
    last_round_idx: Any = None
    georeferenced: Literal[True] | None = None
    """Ours. The map's own georeference holds, and views are square in metres and not in degrees."""

    @field_validator("gt_path_corners")
    @classmethod
    def _starts(cls, views: list[Any]) -> list[Any]:
        start = _CORNERS.validate_python(views[0])
        if not Polygon([Place(*corner).checked() for corner in start]).area:
            raise ValueError("the first view has no area")
        return [start, *views[1:]]

    @property
    def key(self) -> tuple[str, str]:
        return self.map_name, self.route_index

    @property
    def task(self) -> Task:
        earlier = tuple(turn for dialog in self.pre_dialogs or () for turn in _commands(dialog))
        return Task(self.gt_path_corners[0], math.radians(self.angle), tuple(_commands(self.instructions)), earlier)

    @property
    def goal(self) -> Corners | None:
        """None where it is blanked out."""
        try:
            corners = _CORNERS.validate_python(self.gt_path_corners[-1])
        except ValidationError:
            return None
        return corners if Polygon(corners).area else None


def read(file: Path) -> list[Round]:
    try:
        rounds = TypeAdapter(list[Round]).validate_json(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as that") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = "entry {}, {}: ".format(*first["loc"]) if len(first["loc"]) > 1 else ""
        raise InputError(f"{file} is not an ANDH file: {where}{first['msg']}") from None
    if not rounds:
        raise InputError(f"{file} has no rounds")
    if len({entry.key for entry in rounds}) < len(rounds):
        raise InputError(f"{file} has two rounds with the same map_name and route_index")
    return rounds


def joined(rounds: Sequence[Round]) -> list[Round]:
    """ANDH-Full: each dialog that is there from its first round to its last, as one episode."""
    dialogs: dict[tuple[str, str], dict[str, Round]] = defaultdict(dict)
    for entry in rounds:
        trajectory, _, number = entry.route_index.rpartition("_")
        dialogs[entry.map_name, trajectory][number] = entry
    whole = []
    for (_, trajectory), parts in dialogs.items():
        order = [str(number + 1) for number in range(len(parts))]
        if set(order) == set(parts) and str(parts["1"].last_round_idx) not in map(str, range(len(parts) + 1, 100)):
            text = " ".join(f"[INS] {turn}" for number in order for turn in parts[number].task.turns)
            views = [parts["1"].task.start, *(view for number in order for view in parts[number].gt_path_corners[1:])]
            update = {"route_index": trajectory, "instructions": text, "gt_path_corners": views}
            whole.append(parts["1"].model_copy(update=update))
    if not whole:
        raise InputError("the file has no dialog with all its rounds; one that is already joined needs no --full")
    return whole


def _metres(one: Corners, other: Corners) -> float:
    return math.dist(np.mean(one, 0), np.mean(other, 0)) * METRES_A_DEGREE


def succeeds(view: Corners, goal: Corners) -> bool:
    """The overlap is over the convex hull of both, and not over their union."""
    one, other = (MultiPoint(corners).convex_hull for corners in (view, goal))
    overlap = one.intersection(other).area / MultiPoint([*view, *goal]).convex_hull.area
    return (
        overlap >= LEAST_OVERLAP and one.contains(Point(np.mean(goal, 0))) and other.contains(Point(np.mean(view, 0)))
    )


def score(rounds: Sequence[Round], paths: Sequence[Sequence[Corners]]) -> dict[str, float | None]:
    """SPL and SR in percent, and GP in metres. They are None for a file whose goals are masked."""
    rows = []
    masked = all(entry.goal in (None, entry.task.start) for entry in rounds)
    for entry, path in zip(rounds, paths, strict=True):
        if (goal := entry.goal) and not masked:
            straight, flown = _metres(entry.task.start, goal), sum(_metres(*leg) for leg in pairwise(path))
            success = 100.0 * succeeds(path[-1], goal)
            rows.append((success * straight / max(flown, straight, 0.01), success, straight - _metres(path[-1], goal)))
    means: Sequence[float | None] = [round(fmean(column), 3) for column in zip(*rows, strict=True)]
    return {
        "rounds": len(rounds),
        "scored": len(rows),
        **dict(zip(("spl", "sr", "gp"), means or [None] * 3, strict=True)),
    }
