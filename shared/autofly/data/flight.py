"""One episode of a data set, and the checks that it passes on its way in and before it is trained on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from autofly.arrays import Arrays, Floats, Picture
from autofly.control import STATUSES
from autofly.errors import InputError
from autofly.observation import check_instruction

FORMAT = 1
ACTION, STATE, GUIDANCE = "action", "observation.state", "observation.guidance"
STATUS, TARGET, FREE = "label.status", "label.target", "label.free"
NAMES: dict[str, list[str]] = {
    ACTION: ["forward", "yaw_rate", "climb"],
    STATE: ["north", "east", "altitude", "roll", "pitch", "heading"],
    GUIDANCE: ["bearing", "distance"],  # a distance of -1 is not known
    STATUS: ["status"],
    TARGET: ["bearing", "distance", "left", "right"],  # a distance of 0 is not recognisable; its edges are bearings
    FREE: [f"{level}_{heading}" for level in ("cruise", "over", "under") for heading in range(-48, 49, 4)],
}
LIMITS = {"forward": (10.0, "m/s"), "yaw_rate": (3.5, "rad/s"), "climb": (6.0, "m/s")}
"""Beyond any flight among obstacles, and so a sign of other units."""
LOG, UNFINISHED = LOGS = "log", "unfinished log"
"""The flyer of a piece of a flight log. Its guidance leads exactly to where its instruction ended.

In an unfinished one, that was not before its target.
"""
ADVISERS = ("dagger", "policy")
"""Flyers whose actions on record need not be the ones that were flown."""


@dataclass(frozen=True)
class About:
    source: str = ""
    """Names what it was made from, so that nothing is added twice. After a space, it says how that was changed."""
    flyer: str = ""
    scene: str = ""
    target: str = ""
    encounters: int = -1


@dataclass(frozen=True)
class Flight:
    instruction: str
    columns: Arrays
    """A row for each frame. Only the actions are always there."""
    pictures: Callable[[], Iterator[Picture]]
    fps: float
    fov: float | None
    about: About = field(default_factory=About)
    first_seen: int | None = None
    """The frame at which seeking begins, which is the length if it never does. None where that is not known."""

    def __len__(self) -> int:
        return len(self.columns[ACTION])

    @property
    def metres(self) -> float:
        """From the positions, or else from the commanded speeds."""
        if STATE in self.columns:
            return float(np.linalg.norm(np.diff(self.columns[STATE][:, :3], axis=0), axis=1).sum())
        return float(np.linalg.norm(self.columns[ACTION][:, [0, 2]], axis=1).sum() / self.fps)


def _check_against_motion(actions: Floats, state: Floats, fps: float) -> None:
    """A drone does roughly what it is told, within half a second."""
    lag = max(1, round(0.5 * fps))
    moved = (state[lag:, :3] - state[:-lag, :3]) * fps / lag
    heading = np.unwrap(state[:, 5])
    flown = np.column_stack([np.hypot(*moved.T[:2]), (heading[lag:] - heading[:-lag]) * fps / lag, moved[:, 2]])
    for name, told, done in zip(NAMES[ACTION], actions[:-lag].T, flown.T, strict=True):
        if told @ told < 0.3 * fps or not done.any():  # too little to judge by
            continue
        ratio, likeness = told @ done / (told @ told), told @ done / np.sqrt((told @ told) * (done @ done))
        if likeness < -0.6:
            raise InputError(f"{name} has the wrong sign for the path; yaw_rate is clockwise, and climb is up")
        if likeness > 0.8 and not 0.15 < ratio < 2.5:
            raise InputError(
                f"the path shows {ratio:.2g} times the {name} on record; check the units and the frame rate"
            )


def check(flight: Flight) -> None:
    check_instruction(flight.instruction)
    columns = flight.columns
    if not len(flight):
        raise InputError("it has no frames")
    for key, values in columns.items():
        if values.shape != (len(flight), len(NAMES[key])):
            raise InputError(f"{key} must have {len(NAMES[key])} values a frame, and has the shape {values.shape}")
        if len(bad := np.argwhere(~np.isfinite(values))):
            frame, column = bad[0]
            raise InputError(f"{key} {NAMES[key][column]} is {values[frame, column]} at frame {frame}")
    if STATUS in columns and not np.isin(columns[STATUS], range(len(STATUSES))).all():
        raise InputError(f"{STATUS} must be from 0 to {len(STATUSES) - 1}")
    for (name, (limit, unit)), values in zip(LIMITS.items(), columns[ACTION].T, strict=True):
        if abs(values).max() > limit:
            raise InputError(f"{name} reaches {abs(values).max():.4g}, so its unit cannot be {unit}")
    if np.median(columns[ACTION][:, 0]) < -0.1:
        raise InputError("forward is mostly negative; it must be in m/s along the heading, and not normalised")
    angles = [columns[key][:, which] for key, which in ((STATE, slice(3, 5)), (GUIDANCE, 0)) if key in columns]
    if any(abs(values).max() > 6.3 for values in angles):
        raise InputError("its attitude or its guidance is not in radians")
    if STATE in columns and flight.about.flyer not in ADVISERS and len(flight) > 3 * flight.fps:
        _check_against_motion(columns[ACTION], columns[STATE], flight.fps)
