"""A dialog with a person. Its whole state goes out with each reply and comes back, so a server keeps none."""

import cmath
import math
import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat

from autofly.dialog.drawing import BLUE, GREEN, RED, YELLOW, Sketch
from autofly.dialog.geo import Place, Plane, View
from autofly.dialog.maps import Map
from autofly.dialog.navigator import Navigator, Outcome, Status
from autofly.dialog.parse import Turn
from autofly.dialog.settings import FURTHEST, Metres
from autofly.errors import InputError
from autofly.observation import check_instruction

LABELS = "ABC"
TURNS_KEPT, REJECTED_KEPT = 8, 24
YES = r"(?:(?:y|yes|yep|yeah|ok|okay|confirm|confirmed|correct|please|thanks|that (?:s|is) (?:it|right))\b ?)+"
NO = r"(?:n|no|nope|neither|none|wrong|not (?:that|this|there)|that (?:s not|is not|isn t))\b"
QUESTIONS = {
    "found": "I found {what}, {where}. Is it the place?",
    "ambiguous": "More than one place looks like {what}: {where}. Which is it?",
    "not_found": "I did not find {what}. The words alone lead {where}. Is that the place?",
    "guessed": "I looked for nothing. The words alone lead {where}. Is that the place?",
    "confirmed": "Confirmed: {what}, {where}.",
}


class Spot(BaseModel):
    latitude: FiniteFloat
    longitude: FiniteFloat
    side: Metres = 40.0
    heading: FiniteFloat = 0.0
    """Radians from north."""

    @classmethod
    def of(cls, plane: Plane, view: View) -> "Spot":
        return cls(**plane.place(view.centre)._asdict(), side=min(max(view.side, 1), FURTHEST), heading=view.heading)

    @property
    def place(self) -> Place:
        return Place(self.latitude, self.longitude).checked()

    def view(self, plane: Plane) -> View:
        return View(plane.point(self.place), self.side, self.heading)


class Dialog(BaseModel):
    start: Spot
    """Of the last turn."""
    status: Status | Literal["confirmed"] | None = None
    drone: Spot | None = None
    """The first turn's start, where the drone still is."""
    turn: Turn | None = None
    turns: Annotated[list[str], Field(max_length=TURNS_KEPT)] = []
    offered: Annotated[list[Spot], Field(max_length=len(LABELS))] = []
    rejected: Annotated[list[Spot], Field(max_length=REJECTED_KEPT)] = []

    @property
    def destination(self) -> str | None:
        return self.turn.destination if self.turn else None


class Reply:
    def __init__(self, ground: Map, dialog: Dialog, outcome: Outcome | None = None) -> None:
        self._ground, self.dialog, self._outcome = ground, dialog, outcome
        self._start, *self._offered = (
            spot.view(ground.plane) for spot in (dialog.drone or dialog.start, *dialog.offered)
        )

    def summary(self) -> dict[str, Any]:
        dialog, best = self.dialog, self.dialog.offered[0]
        ways = [cmath.polar(view.centre - self._start.centre) for view in self._offered]
        where = [f"{metres:.0f} m away at {round(math.degrees(bearing)) % 360} degrees" for metres, bearing in ways]
        where[0] += "" if self._ground.covers(best.place) else ", which is off the map"
        listed = "; ".join(map("{} is {}".format, LABELS, where)) if len(where) > 1 else where[0]
        return {
            "status": dialog.status,
            "message": QUESTIONS[str(dialog.status)].format(what=dialog.destination or "the place", where=listed),
            "destination": dialog.destination,
            **best.model_dump(exclude={"heading"}),
            "seconds": dict(self._outcome.seconds) if self._outcome else {},
        }

    def geojson(self) -> dict[str, Any]:
        def positions(points: list[complex]) -> list[tuple[float, float]]:
            return [self._ground.plane.place(point)[::-1] for point in points]

        def feature(kind: str, coordinates: object, **properties: object) -> dict[str, Any]:
            return {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": coordinates}}

        dialog, path = self.dialog, self._outcome.path if self._outcome else [self._start, self._offered[0]]
        features = [feature("LineString", positions([view.centre for view in path]), role="path")]
        for label, spot, view in zip(LABELS, dialog.offered, self._offered, strict=False):
            about = {"label": label, "status": dialog.status, "description": dialog.destination}
            ring = positions([view.corners[0], *view.corners[::-1]])
            features.append(
                feature("Polygon", [ring], role="destination", **about, **spot.model_dump(exclude={"heading"}))
            )
        return {"type": "FeatureCollection", "features": features}

    def picture(self, pixels: int = 900) -> Image.Image:
        """North up: the looks in blue, the way in yellow, what was ruled out in red, and what is offered."""
        looks, plane = self._outcome.looks if self._outcome else [], self._ground.plane
        sketch = Sketch(self._ground, View.around([self._start, *looks, *self._offered]), pixels)
        for view in looks:
            sketch.square(view, BLUE)
        for view in self._outcome.rejected if self._outcome else [spot.view(plane) for spot in self.dialog.rejected]:
            sketch.cross(view, RED)
        sketch.line([self._start.centre, self._offered[0].centre], YELLOW)
        for label, view in zip(LABELS, self._offered, strict=False):
            sketch.square(view, YELLOW if self.dialog.status in ("guessed", "not_found") else GREEN, label)
        sketch.drone(self._start, RED)
        return sketch.image


def answer(navigator: Navigator, dialog: Dialog, text: str) -> Reply:
    """A turn goes on from the place that was offered, facing the way that led there.

    One that refuses that place rules it out, and begins where the last one did. So does one that gives no direction.
    """
    check_instruction(text)
    ground, said = navigator.ground, re.sub(r"\W+", " ", text.lower()).strip()
    assert ground
    plane, offered, refused = ground.plane, dialog.offered, re.match(NO, said)
    start = last = dialog.start.view(plane)
    if not offered:
        ground.point(dialog.start.place)
    elif re.fullmatch(rf"{YES}|[abc]", said):
        chosen = dict(zip(LABELS.lower(), offered, strict=False))
        if said not in chosen and (len(chosen) > 1 or said in LABELS.lower()):
            raise InputError(f"say {' or '.join(map(str.upper, chosen))}")
        confirmed = {"status": "confirmed", "offered": [chosen.get(said, offered[0])]}
        return Reply(ground, dialog.model_copy(update=confirmed))
    elif not refused:
        way = plane.point(offered[0].place) - last.centre
        start = View(last.centre + way, offered[0].side, cmath.phase(way) if abs(way) > 1 else last.heading)
    outcome, looked = navigator.read(start, text, dialog.turns), dialog.status in ("found", "ambiguous", "confirmed")
    turn = outcome.turn
    if dialog.turn and turn.bearing is None and not (turn.landmark or turn.distance) and turn.nearness != "here":
        if not looked and turn.destination == dialog.turn.destination:
            raise InputError("give another direction or description")
        outcome.turn, outcome.path = replace(dialog.turn, destination=turn.destination), [last]
    rejected = [*dialog.rejected, *(offered if refused and looked else ())][-REJECTED_KEPT:]
    outcome.rejected = [spot.view(plane) for spot in rejected]
    navigator.pursue(outcome, bool(dialog.turns))
    guess = View(outcome.path[-1].centre, navigator.settings.least_side)  # a wide view of a guess is no wide thing
    after = Dialog(
        drone=dialog.drone or dialog.start,
        start=Spot.of(plane, outcome.path[0]),
        status=outcome.status,
        turn=outcome.turn,
        turns=[*dialog.turns, text][-TURNS_KEPT:],
        offered=[Spot.of(plane, view) for view in [one.square for one in outcome.candidates] or [guess]],
        rejected=rejected,
    )
    return Reply(ground, after, outcome)
