"""Flies episodes, and scores each."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from PIL import Image

from autofly.arrays import Picture
from autofly.checkpoint import Checkpoint
from autofly.control import CONTROL_PERIOD, HOVER, MAX_FORWARD, MAX_YAW_RATE, Action, Guidance
from autofly.engines import Runtime
from autofly.errors import ServiceError, describe
from autofly.images import Camera
from autofly.interface import BasePolicy
from autofly.policy import Policy
from autofly.world.base import Score, World
from autofly.world.expert import Expert
from autofly.world.seeds import Stream
from autofly.world.venue import Venue

CAMERA = Camera(320, 240)
MOST_VIDEOS = 24
MOST_FAULTS = 5
"""In a row. After these the simulator or the server is taken to be down."""

Flyer = Callable[[World], Action]
Told = Literal["full", "bearing", "none"]


def _straight(world: World) -> Action:
    """Turn to the guidance and fly at it."""
    bearing = world.guidance.bearing
    return Action(MAX_FORWARD * max(math.cos(bearing), 0), min(max(2 * bearing, -MAX_YAW_RATE), MAX_YAW_RATE))


BASELINES: dict[str, Callable[[], Flyer]] = {
    "hover": lambda: lambda _: HOVER,
    "straight": lambda: _straight,
    "expert": Expert,
}


@dataclass(frozen=True)
class Trial:
    """All that decides a benchmark's result."""

    venue: Venue = field(default_factory=Venue)
    episodes: int = 200
    seed: int = 0
    checkpoint: str = "nano"
    depth: str | None = None
    baseline: str | None = None
    swap_instruction: bool = False
    guidance: Told = "full"
    connect: Callable[[], BasePolicy] | None = None
    """Gives a client of the services, to fly in place of `checkpoint`. The world then moves while it decides."""
    stream: Stream = Stream.BENCHMARK
    runtime: Runtime = field(default_factory=lambda: Runtime(threads=1))

    def policy(self) -> BasePolicy:
        return _policy(self.checkpoint, self.depth, self.runtime, self.connect, threading.get_ident())


@lru_cache(16)
def _policy(
    checkpoint: str, depth: str | None, runtime: Runtime, connect: Callable[[], BasePolicy] | None, _thread: int
) -> BasePolicy:
    return connect() if connect else Policy(Checkpoint.open(checkpoint, depth), runtime)


@dataclass(frozen=True)
class Result:
    index: int
    ending: str
    """`arrived`, `not_found`, `collision`, `strayed`, `out_of_time`, or the message of a fault."""
    score: Score | None = None
    """None after a fault of the simulator or the services."""
    scene: str = ""
    target: str = ""
    instruction: str = ""
    centre: tuple[float, ...] = ()
    path: tuple[tuple[float, float], ...] = ()
    """North and east, a point each second or so."""


def camera_for(model: Camera) -> Camera:
    """`CAMERA`, less the pixels and rows that the checkpoint would drop. It never has more."""
    scale = min(1.0, model.focal / CAMERA.focal)
    rows = 2 * math.ceil(model.height / 2 * CAMERA.focal * scale / model.focal - 1e-6)
    return Camera(round(CAMERA.width * scale), min(round(CAMERA.height * scale), rows))


class _PolicyFlyer:
    """Pixels, text, guidance and odometry: nothing else of the simulator reaches the policy."""

    def __init__(self, trial: Trial, text: str) -> None:
        self._policy, self._text, self._told = trial.policy(), text, trial.guidance
        self._policy.reset()
        self._camera = camera_for(self._policy.card.camera)
        self.seen: list[Picture] = []

    def __call__(self, world: World) -> Action:
        rgb, fov = world.picture(self._camera)
        self.seen.append(rgb)
        guidance = {"full": world.guidance, "bearing": Guidance(world.guidance.bearing)}.get(self._told)
        return self._policy.act(rgb, self._text, guidance, odometry=world.odometry, fov=fov)


def _film(frames: list[Picture], file: Path) -> None:
    """At twice the speed."""
    first, *rest = (Image.fromarray(rgb).reduce(max(1, rgb.shape[1] // CAMERA.width)) for rgb in frames[::-2][::-1])
    durations = [1000 * CONTROL_PERIOD] * len(rest) + [1500]
    first.save(file, save_all=True, append_images=rest, duration=durations, quality=50, method=0)


def fly_in(world: World, trial: Trial, index: int, videos: Path | None = None) -> Result:
    task, action, path = world.task, HOVER, []
    text = task.swapped_instruction if trial.swap_instruction else task.instruction
    flyer = BASELINES[trial.baseline]() if trial.baseline else _PolicyFlyer(trial, text)
    while not world.failed:
        path.append(world.pose)
        held, asked = action, time.perf_counter()
        action = flyer(world)
        late = time.perf_counter() - asked if trial.connect else 0.0
        world.fly(held, late)
        if action.ends_mission:
            break
        world.fly(action, max(CONTROL_PERIOD - late, 0.0))
    endings = {"collision": world.collided, "strayed": world.strayed, action.status: action.ends_mission}
    ending = next((name for name, happened in endings.items() if happened), "out_of_time")
    score = world.score(declared_arrival=action.status == "arrived")
    wrong = not score.success if task.present else ending != "not_found"
    if videos and wrong and isinstance(flyer, _PolicyFlyer) and len(list(videos.iterdir())) < MOST_VIDEOS:
        _film(flyer.seen, videos / f"{index}.webp")
    points = tuple((round(pose.north, 1), round(pose.east, 1)) for pose in [*path[::4], world.pose])
    return Result(index, ending, score, task.scene, task.target, text, tuple(task.centre[:2].round(1).tolist()), points)


def fly(trial: Trial, videos: Path | None, index: int) -> Result:
    """An episode ends with a collision, on leaving the scene, at the time limit, or when the policy ends it."""
    try:
        with trial.venue.open(trial.stream, trial.seed, index) as world:
            return fly_in(world, trial, index, videos)
    except ServiceError as error:
        return Result(index, describe(error))


def check(trial: Trial) -> str:
    """Fail early. Gives the name of what flies."""
    return trial.baseline or trial.policy().card.checkpoint


def run(trial: Trial, workers: int, skip: Iterable[int] = (), videos: Path | None = None) -> Iterator[Result]:
    """Each episode's result, in order. The number of workers changes nothing but the time."""
    check(trial)
    indices, faults = sorted(set(range(trial.episodes)) - set(skip)), 0
    try:
        for result in trial.venue.spread(partial(fly, trial, videos), indices, workers):
            faults = 0 if result.score else faults + 1
            if faults == min(MOST_FAULTS, trial.episodes):
                raise ServiceError(result.ending)
            yield result
    finally:
        _policy.cache_clear()
