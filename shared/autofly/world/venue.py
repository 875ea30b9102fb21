"""Where episodes are flown: a suite of the embedded world, or an AirSim scene on one simulator or more."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from typing import Any

from autofly import parallel
from autofly.errors import InputError, ServiceError
from autofly.flight.airsim_rpc import Connection
from autofly.world import episodes
from autofly.world.airsim import AirSimWorld
from autofly.world.base import World
from autofly.world.scene_file import SceneFile
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation


@cache
def _idle(simulators: tuple[str, ...]) -> SimpleQueue[str]:
    idle = SimpleQueue[str]()
    for address in simulators:
        idle.put(address)
    return idle


def _unpause(sim: Connection) -> None:
    with suppress(ServiceError):
        sim.call("simPause", False, timeout=1)


@dataclass(frozen=True)
class Venue:
    suite: str = "seen"
    scene: SceneFile | None = None
    simulators: tuple[str, ...] = ()
    absent: bool = False
    """The target is taken away."""
    nearby: bool = False

    def __post_init__(self) -> None:
        episodes.suite_named(self.suite)
        if self.scene and (self.absent or self.nearby):
            raise InputError("a scene file sets its own targets and starts, so they cannot be absent or nearby")

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides its episodes."""
        if self.scene:
            return {"scene": self.scene.model_dump(mode="json")}
        return {"suite": self.suite, "absent": self.absent, "nearby": self.nearby}

    def episode(self, stream: Stream, seed: int, index: int) -> episodes.Episode:
        episode = episodes.draw(episodes.suite_named(self.suite), stream, seed, index)
        episode = episode.from_nearby() if self.nearby else episode
        return episode.without_target() if self.absent else episode

    @contextmanager
    def open(self, stream: Stream, seed: int, index: int) -> Iterator[World]:
        if not self.scene:
            yield Simulation(self.episode(stream, seed, index))
            return
        with ExitStack() as stack:
            address = _idle(self.simulators).get()
            stack.callback(_idle(self.simulators).put, address)
            sim = stack.enter_context(closing(Connection(address)))
            stack.callback(_unpause, sim)
            yield AirSimWorld(sim, self.scene, stream.rng(seed, index), index)

    def spread[T, R](self, function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
        """`function` of each item, in order: on processes, or on a thread for each simulator."""
        if not self.scene or len(self.simulators) == 1:
            yield from parallel.spread(function, items, 1 if self.scene else workers)
            return
        with ThreadPoolExecutor(len(self.simulators)) as threads:
            yield from threads.map(function, items)
