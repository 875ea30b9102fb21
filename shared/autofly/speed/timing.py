"""The frames, the clock and the figures."""

import os
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from autofly import images, parallel
from autofly.arrays import Picture
from autofly.control import Guidance
from autofly.errors import ServiceError
from autofly.images import Camera
from autofly.interface import BasePolicy
from autofly.speed.percentiles import percentiles_ms
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation

CAMERA = Camera(640, 480)
INSTRUCTION = "move forward and avoid the trees to reach the red car"
GUIDANCE = Guidance(0.3, 15.0)
"""Near enough for `small` to look at every frame."""
TURN = 5
"""Timed frames of one way before the next has its turn. One more goes first, untimed."""
SETTLE_SECONDS = 0.05
"""Between turns: PyTorch's threads spin for a while after their work."""
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Sample:
    way: str
    seconds: float
    stages: dict[str, float]

    @property
    def overhead(self) -> float:
        """All that is not compute on the critical path of the services."""
        return self.seconds - sum(self.stages.values()) + min(self.stages["depth"], self.stages["vision"])


def frames(photographs: Sequence[Picture] = ()) -> list[Picture]:
    drawn = (episodes.draw(episodes.SUITES["seen"], Stream.VALIDATION, 0, index) for index in range(10))
    return [Simulation(episode).view(CAMERA).rgb for episode in drawn] + [
        images.fit(rgb, CAMERA) for rgb in photographs
    ]


def _time(way: str, policy: BasePolicy, rgb: Picture) -> Sample:
    """From the caller's picture to the action. Resizing is done here, so that it is seen as a stage of its own."""
    camera, started = policy.card.camera, time.perf_counter()
    fitted, resized = images.fit(rgb, camera), time.perf_counter()
    policy.submit(fitted, INSTRUCTION, GUIDANCE)
    decision, ended = policy.poll(PATIENCE_SECONDS), time.perf_counter()
    if decision is None:
        raise ServiceError(f"{way} gave no action in {PATIENCE_SECONDS} s")
    return Sample(way, ended - started, {"resize": resized - started, **decision.stage_seconds})


def interleaved(policies: Mapping[str, BasePolicy], pictures: Sequence[Picture], count: int) -> Iterator[Sample]:
    """Every way gets the same frames, in short turns, so that the machine's moods fall on all alike."""
    for first in range(0, count, TURN):
        for way, policy in policies.items():
            time.sleep(SETTLE_SECONDS)
            turn = [
                _time(way, policy, pictures[index % len(pictures)])
                for index in range(first - 1, min(first + TURN, count))
            ]
            yield from turn[1:]


def summarise(samples: Sequence[Sample]) -> dict[str, Any]:
    """A way's gain is over the way before it."""
    ways = {way: [sample for sample in samples if sample.way == way] for way in dict.fromkeys(s.way for s in samples)}
    latency = {way: percentiles_ms([sample.seconds for sample in own]) for way, own in ways.items()}
    medians = {f"{way}_ms": spread["p50"] or 0.0 for way, spread in latency.items()}
    steps = [way for way in ways if way != "served"]
    return medians | {
        "speedup": round(medians["plain_ms"] / medians["tuned_ms"], 2),
        "speedup_over_eager": round(medians["eager_ms"] / medians["tuned_ms"], 2),
        "gains": {way: round(medians[f"{last}_ms"] / medians[f"{way}_ms"], 2) for last, way in pairwise(steps)},
        "overhead_ms": percentiles_ms([s.overhead for s in ways["served"]])["p50"] if "served" in ways else None,
        "latency_ms": latency,
        "stage_ms": {
            way: {stage: percentiles_ms([sample.stages[stage] for sample in own]) for stage in own[0].stages}
            for way, own in ways.items()
        },
    }


def hardware() -> dict[str, Any]:
    import torch

    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": named[1] if named else platform.machine(),
        "vectors": torch.backends.cpu.get_cpu_capability(),
        "cores": parallel.cores(),
        "torch_threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "load": round(os.getloadavg()[0], 1),
    }
