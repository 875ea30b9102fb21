"""Flies episodes into a data set. Whoever flies, the simulator gives the labels."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from autofly.control import STATUSES, Action
from autofly.data import writer
from autofly.data.flight import ACTION, FREE, GUIDANCE, STATE, STATUS, TARGET, About, Flight
from autofly.errors import InputError, ServiceError
from autofly.images import Camera
from autofly.policy import Policy
from autofly.world import expert
from autofly.world.base import World
from autofly.world.renderer import View
from autofly.world.seeds import Stream
from autofly.world.venue import Venue

FlyerName = Literal["expert", "dagger", "sac", "keyboard"]
Flyer = Callable[[World, View, Action], Action]
"""Takes the expert's advice too, and gives what to fly."""
Mapper = Callable[[Callable[[int], writer.Packed | str], Sequence[int]], Iterator[writer.Packed | str]]
MOST_FAILURES = 30
"""In a row."""


@dataclass(frozen=True)
class Plan:
    venue: Venue
    flyer: FlyerName
    seed: int
    camera: Camera
    checkpoint: str = "nano"
    """Flies for `dagger`."""
    agent: Path | None = None
    """Flies for `sac`."""
    depth: str | None = None


@lru_cache(16)
def _policy(checkpoint: str, depth: str | None, _thread: int) -> Policy:
    return Policy.load(checkpoint, depth, threads=1)


def _flyer(plan: Plan) -> Flyer:
    if plan.flyer == "dagger":
        (policy := _policy(plan.checkpoint, plan.depth, threading.get_ident())).reset()
        return lambda world, view, _: policy.act(
            view.rgb, world.task.instruction, world.guidance, odometry=world.odometry, fov=view.camera.fov
        )
    if plan.flyer == "sac":
        from autofly.data.agent import Agent

        if not plan.agent:
            raise InputError("the sac flyer needs --agent, a folder that `autofly agent` made")
        agent = Agent.load(plan.agent)
        return lambda world, _view, _advice: agent(world)
    if plan.flyer == "keyboard":
        from autofly.data.keyboard import Keyboard

        keyboard = Keyboard()
        return lambda world, view, _: keyboard(view.rgb, world.task.instruction, world.guidance)
    return lambda _world, _view, advice: advice


def _target(world: World, view: View) -> list[float]:
    seen, (columns,) = expert.sighting(world, view), np.nonzero((view.owners == 0).any(0))
    edges = (columns[0], columns[-1] + 1) if len(columns) else (view.camera.width / 2,) * 2
    sides = [math.atan((edge - view.camera.width / 2) / view.camera.focal) for edge in edges]
    return [seen.bearing, seen.distance or 0.0, *sides] if seen else [0.0, 0.0, *sides]


def _record(plan: Plan, attempt: int, world: World) -> writer.Packed | str:
    teacher, flyer, dagger = expert.Expert(), _flyer(plan), plan.flyer == "dagger"
    rows, pictures, flown = [], [], Action()
    while not (world.failed or flown.ends_mission):
        view, odometry = world.view(plan.camera), world.odometry
        advice = teacher.advise(world, view)
        flown = flyer(world, view, advice.action)
        label = advice.action if dagger else flown
        status = label.status if label.ends_mission else "target_seen" if expert.sighting(world, view) else "searching"
        label = Action(status=status) if label.ends_mission else replace(label, status=status)
        pictures.append(view.rgb)
        rows.append(
            {
                ACTION: [label.forward, label.yaw_rate, label.climb],
                STATE: [odometry.north, odometry.east, odometry.altitude, *world.tilt, odometry.heading],
                GUIDANCE: list(vars(world.guidance).values()),
                STATUS: [STATUSES.index(status)],
                TARGET: _target(world, view),
                FREE: advice.free.ravel().tolist(),
            }
        )
        if not flown.ends_mission:
            world.fly(flown)
    score, task = world.score(flown.status == "arrived"), world.task
    if not (score.stop_success or dagger):  # DAgger's failures are the most useful of its flights
        return "a collision" if score.collision else "it did not arrive"
    about = About(
        str(attempt), plan.flyer, task.scene, task.target, -1 if score.encounters is None else score.encounters
    )
    columns = {key: np.array([row[key] for row in rows], float) for key in rows[0]}
    return writer.pack(Flight(task.instruction, columns, partial(iter, pictures), writer.FPS, view.camera.fov, about))


def fly(plan: Plan, attempt: int) -> writer.Packed | str:
    """The episode, or why it is not kept."""
    try:
        with plan.venue.open(Stream.COLLECTION, plan.seed, attempt) as world:
            return _record(plan, attempt, world)
    except ServiceError as error:
        return str(error)


def collect(folder: Path, plan: Plan, episodes: int, spread: Mapper) -> Iterator[int]:
    """Fly until the data set has so many episodes. Yields how many it has, at first and after each flight."""
    _flyer(plan)  # fails early
    if plan.venue.scene:
        with plan.venue.open(Stream.COLLECTION, plan.seed, 0):
            pass
    size = {} if plan.venue.scene else {"camera": vars(plan.camera)}
    with writer.writing(folder, flyer=plan.flyer, seed=plan.seed, **size, **plan.venue.settings) as out:
        attempt, failures = int(out.sources[-1]) + 1 if out.sources else 0, 0
        yield out.episodes
        while out.episodes < episodes:
            attempts = range(attempt, attempt := attempt + episodes - out.episodes)
            for packed in spread(partial(fly, plan), attempts):
                failures = failures + 1 if isinstance(packed, str) else 0
                if not isinstance(packed, str):
                    out.add(packed)
                elif failures == MOST_FAILURES:
                    raise ServiceError(f"{MOST_FAILURES} flights in a row failed; the last: {packed}")
                yield out.episodes
