"""Flight logs as episodes: one for each unbroken stretch that has one instruction, at the control rate.

The actions are what the drone did. What a policy asked for may have been overruled, or in shadow mode never sent.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from autofly.control import CONTROL_PERIOD
from autofly.data.flight import ACTION, GUIDANCE, LOG, STATE, UNFINISHED, About, Flight
from autofly.data.writer import FPS
from autofly.flight import replay
from autofly.flight.log import LogReader

LEAST_FRAMES = 5
OUTCOME_PREFIX = "outcome: "


def _stretches(log: LogReader) -> Iterator[list[replay.Step]]:
    """A step that the policy could not have flown, such as one sideways, is left out."""
    stretch: list[replay.Step] = []
    for step in replay.steps(log, as_flown=True):
        if step.action is None or step.sideways:
            continue
        if stretch and (
            (step.mission, step.instruction) != (stretch[-1].mission, stretch[-1].instruction)
            or step.captured - stretch[-1].captured > replay.LONGEST_GAP
        ):
            yield stretch
            stretch = []
        stretch.append(step)
    if stretch:
        yield stretch


def _read_outcome(log: LogReader) -> str | None:
    """Return how the flight ended, or None if the log was cut before that."""
    events = (record["text"] for topic, record in log if topic == "/event")
    return next((text.removeprefix(OUTCOME_PREFIX) for text in events if text.startswith(OUTCOME_PREFIX)), None)


def _flight(steps: list[replay.Step], flyer: str) -> Flight:
    rows: dict[str, list[Any]] = {
        ACTION: [s.action and [s.action.forward, s.action.yaw_rate, s.action.climb] for s in steps],
        STATE: [(p := s.odometry) and [p.north, p.east, p.altitude, 0.0, 0.0, p.heading] for s in steps],
        GUIDANCE: [(g := s.guidance) and [g.bearing, g.distance] for s in steps],
    }
    source = hashlib.sha256(b"".join(step.jpeg for step in steps) + repr(rows).encode()).hexdigest()[:16]
    columns = {key: np.array(values) for key, values in rows.items()}
    return Flight(
        steps[0].instruction, columns, lambda: (s.rgb for s in steps), FPS, steps[0].fov, About(source, flyer)
    )


def flights(path: Path) -> Iterator[Flight]:
    log = LogReader(path)
    outcome = _read_outcome(log)
    if outcome == "discarded":
        return
    # A person types `stop` in front of the target; a policy reports its arrival.
    arrived = outcome == ("stopped" if log.mission["flown_by"] == "person" else "arrived")
    stretches = list(_stretches(log))
    for number, stretch in enumerate(stretches):
        finished = arrived and all(later[0].instruction == stretch[0].instruction for later in stretches[number:])
        times = np.array([step.captured for step in stretch])
        wanted = np.arange(times[0], times[-1] + 1e-6, CONTROL_PERIOD)
        if len(wanted) >= LEAST_FRAMES:
            nearest = np.interp(wanted, times, np.arange(len(times))).round().astype(int)
            yield _flight([stretch[index] for index in nearest], LOG if finished else UNFINISHED)
