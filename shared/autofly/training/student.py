"""The checkpoint that is being taught, as it runs in flight."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from autofly import loading, parallel, stages
from autofly.arrays import Array, Arrays, Floats, Picture
from autofly.checkpoint import Checkpoint
from autofly.engines import Runtime
from autofly.model.action_tokens import Prediction
from autofly.model.memory import Situation
from autofly.model.prompt import Prompts
from autofly.model.seeking import Seeker

if TYPE_CHECKING:  # a worker need not load torch
    from accelerate import Accelerator

log = logging.getLogger(__name__)


class Student:
    """Its stages, with what passes between them laid open. Each is loaded only if it is needed."""

    def __init__(self, folder: Path, runtime: Runtime, depth: str | None = None) -> None:
        checkpoint = Checkpoint.open(folder, depth)
        self.config = checkpoint.config
        self.words = Prompts(self.config, checkpoint.tokenizer()).encode
        self._stage = cache(lambda name: loading.load(checkpoint, runtime, [name])[name])

    @property
    def seeker(self) -> Seeker:
        stage = self._stage("vision")
        assert isinstance(stage, Seeker)
        return stage

    def encode(self, image: Picture, depth: Floats | None = None, vision: Array | None = None) -> Arrays:
        """What the store keeps of a picture. What is given need not be made."""
        arrays: Arrays = {"image": image}
        if vision is None:
            seen = arrays if self.config.pretrained else self._stage("vision")(arrays)
        else:
            seen = {"vision": vision}
        return seen | (self._stage("depth")(arrays) if depth is None else {"depth": depth})

    def predict(self, instruction: str, encoded: Arrays, situation: Situation) -> Prediction:
        seen, decoder = self._stage("vision")(encoded) if self.config.pretrained else {}, self._stage("decoder")
        assert isinstance(decoder, stages.Decoder)
        return decoder.predict(instruction, self._stage("projector")(encoded | seen)["tokens"], situation)


student_in = lru_cache(1)(Student)


class Job(Protocol):
    @property
    def file(self) -> Path:
        """Which it writes."""


def share_out[J: Job](
    accelerator: "Accelerator", work: Callable[[J], None], jobs: Sequence[J], workers: int, what: str
) -> None:
    """Does the jobs that are not done yet, each with a student of its own process."""
    mine = [job for job in jobs[accelerator.process_index :: accelerator.num_processes] if not job.file.exists()]
    for done, _ in enumerate(parallel.spread(work, mine, workers), 1):
        if done % 50 == 0 or done == len(mine):
            log.info("%s: %d of %d", what, done, len(mine))
    student_in.cache_clear()
    accelerator.wait_for_everyone()
