"""A flight log as a list of steps, and those steps through another policy."""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from autofly import images
from autofly.arrays import Picture
from autofly.control import CONTROL_PERIOD, Action, Guidance, Odometry, wrap
from autofly.flight.log import LogReader, Record
from autofly.interface import BasePolicy

SIDEWAYS_SPEED = 0.3
"""m/s sideways or backward. The policy has no such action, so a step above this is a poor example."""
LONGEST_GAP = 0.5


@dataclass(frozen=True)
class Step:
    frame: int
    mission: int
    instruction: str
    jpeg: bytes
    fov: float | None
    odometry: Odometry | None
    guidance: Guidance | None
    action: Action | None
    """The policy's raw action, or what a person flew. None where the log does not say."""
    sideways: bool
    captured: float

    @property
    def rgb(self) -> Picture:
        return images.from_jpeg(self.jpeg)


def _pose(record: Record) -> Odometry | None:
    return Odometry(*(record[field.name] for field in fields(Odometry))) if "north" in record else None


class _Track:
    """Where a manual flight went."""

    def __init__(self, poses: list[Odometry]) -> None:
        self._times, *self._columns = np.array([list(vars(pose).values()) for pose in poses]).T
        self._columns[3] = np.unwrap(self._columns[3])

    def flown(self, start: float) -> tuple[Action | None, bool]:
        """The action that explains the next control period, and whether there was motion that it leaves out."""
        span = [start, start + CONTROL_PERIOD]
        first, last = np.searchsorted(self._times, span, "right")
        if first == 0 or last == len(self._times) or np.diff(self._times[first - 1 : last + 1]).max() > LONGEST_GAP:
            return None, False
        ends = [np.interp(span, self._times, column) for column in self._columns]
        north, east, up, turn = (float(after - before) / CONTROL_PERIOD for before, after in ends)
        course, speed = wrap(math.atan2(east, north) - ends[3].mean()), math.hypot(north, east)
        forward = speed * math.cos(course)
        return Action(max(forward, 0.0), turn, up), max(abs(speed * math.sin(course)), -forward) > SIDEWAYS_SPEED


def steps(log: LogReader, as_flown: bool = False) -> Iterator[Step]:
    """In a manual flight or `as_flown`, actions come from the odometry, and guidance leads to where the drone was
    when its instruction ended."""
    actions, poses, changes = {}, [], []
    text = log.mission["instruction"]
    for topic, record in log:
        if topic == "/command/raw" and None not in (
            values := [record[key] for key in ("forward", "yaw_rate", "climb")]
        ):
            actions[record["frame"]] = Action(values[0], values[1], values[2], record["status"])
        elif topic == "/state" and (pose := _pose(record)):
            poses.append(pose)
        elif topic == "/observation" and text != (text := record.get("instruction", text)) and poses:
            changes.append((record["frame"], poses[-1]))
    as_flown |= log.mission["flown_by"] == "person"
    track = _Track(poses) if poses and as_flown else None

    seen: Record = {}
    for topic, record in log:
        if topic == "/observation":
            seen = record
        elif topic == "/camera" and record["frame_id"] == str(seen.get("frame")):
            pose, action, sideways = _pose(seen), None if as_flown else actions.get(seen["frame"]), False
            guidance = Guidance(seen["bearing"], seen.get("distance")) if "bearing" in seen else None
            if track and pose:
                end = next((place for frame, place in changes if frame > seen["frame"]), poses[-1])
                guidance, (action, sideways) = pose.toward(end.north, end.east), track.flown(seen["captured"])
            jpeg = base64.b64decode(record["data"])
            yield Step(
                seen["frame"],
                seen["mission"],
                str(seen.get("instruction", log.mission["instruction"])),
                jpeg,
                seen.get("fov"),
                pose,
                guidance,
                action,
                sideways,
                seen["captured"],
            )


def replay(log: LogReader, policy: BasePolicy, instruction: str | None = None) -> Iterator[tuple[Step, Action]]:
    """Each step, and what `policy` makes of it."""
    mission = None
    for step in steps(log):
        if step.mission != mission:
            mission = step.mission
            policy.reset()
        text = step.instruction if instruction is None else instruction
        yield step, policy.act(step.rgb, text, step.guidance, odometry=step.odometry, fov=step.fov)
