"""The policy, in this process."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from autofly import loading, parallel
from autofly.arrays import Arrays
from autofly.checkpoint import Checkpoint
from autofly.control import Guidance
from autofly.engines import DEFAULT, Device, Name, Runtime
from autofly.interface import BasePolicy, Decision
from autofly.model.memory import last_sighting
from autofly.stages import Stage
from autofly.wire import Card


class Policy(BasePolicy):
    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime | None = None, loaded: dict[str, Stage] | None = None
    ) -> None:
        """Stages that are given as `loaded` run one after another, unless a `runtime` comes with them."""
        super().__init__()
        self._card = checkpoint.card()
        in_turn, runtime = loaded and not runtime, runtime or DEFAULT
        self._stages = loaded or loading.load(checkpoint, runtime)
        self._ready: Decision | None = None
        # Where a stage needs only one core, a second sees while this one makes the depth.
        single = not (runtime.threads or checkpoint.config.large) and runtime.library(checkpoint) != "torch"
        spare = (runtime.device == "gpu" or single) and parallel.cores() > 1
        self._beside = ThreadPoolExecutor(1) if spare and not in_turn else None

    @classmethod
    def load(
        cls,
        name: str | os.PathLike[str] = "nano",
        depth: str | os.PathLike[str] | None = None,
        *,
        device: Device = "cpu",
        engine: Name | None = None,
        threads: int | None = None,
    ) -> "Policy":
        """From a preset, a folder or a Hugging Face id. `depth` names another checkpoint to take the generator from."""
        return cls(Checkpoint.open(name, depth), Runtime(device, engine, threads))

    @property
    def card(self) -> Card:
        return self._card

    @property
    def sighting(self) -> Guidance | None:
        """Where it believes the target to be, if it has seen it lately."""
        return last_sighting(self._memory)

    @property
    def pending(self) -> int:
        return int(self._ready is not None)

    def poll(self, timeout: float = 0.0) -> Decision | None:
        decision, self._ready = self._ready, None
        return decision

    def reset(self) -> None:
        super().reset()
        self._ready = None

    def close(self) -> None:
        self.reset()

    def _start(self, arrays: Arrays, captured: float) -> None:
        seconds = {}

        def run(name: str) -> Arrays:
            started = time.perf_counter()
            given = self._stages[name](arrays)
            seconds[name] = time.perf_counter() - started
            return given

        vision = self._beside.submit(run, "vision").result if self._beside else partial(run, "vision")
        arrays |= run("depth") | vision()
        arrays |= run("projector")
        arrays |= run("decoder")
        self._ready = self._accept(self._frame, captured, arrays, seconds, self._card)

    def _decide(self, submit: Callable[[], int]) -> Decision:
        submit()
        decision = self.poll()
        assert decision is not None
        return decision
