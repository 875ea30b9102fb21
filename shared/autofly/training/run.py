"""A training run from its recipe to its checkpoint. Every finished piece stays in its folder, and is not done again."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from accelerate import Accelerator

from autofly import folders
from autofly.arrays import Arrays
from autofly.checkpoint import HEADS, Checkpoint
from autofly.data.dataset import DataSet
from autofly.engines import Runtime
from autofly.evaluation import benchmark, figures
from autofly.model import export
from autofly.model.prompt import Prompts
from autofly.training import encoding, grounding, imitation, loop, rollouts, sentences, start, store, tuning
from autofly.training.recipe import Recipe
from autofly.training.student import share_out
from autofly.world.seeds import Stream

log = logging.getLogger(__name__)

VALIDATION_BATCHES, VALIDATION_EPISODES = 8, 40
MOST_ON_A_GPU = 4
"""Processes that run the depth generator. Each needs half a gigabyte there."""


@dataclass(frozen=True)
class Run:
    folder: Path
    recipe: Recipe
    workers: int
    precision: loop.Precision | None = None

    def train(self) -> Path:
        """Train, or go on training, and give the finished checkpoint's folder."""
        recipe, accelerator = self.recipe, loop.engine(self.precision)
        datasets = [DataSet(source.path).checked() for source in recipe.data]
        donor = start.donor(recipe)
        inputs = {"start": donor and donor.card().checkpoint, "data_sets": [data.fingerprint for data in datasets]}
        with accelerator.main_process_first():
            folders.claim(self.folder, "recipe.json", recipe.model_dump(mode="json") | inputs)
        torch.set_num_threads(self.workers)
        new_encoders = partial(start.train_encoders, recipe, self.folder, self.precision, self.workers)
        network, words = start.network(recipe, donor, [task for data in datasets for task in data.tasks], new_encoders)
        learner, config = imitation.Learner(network, recipe.auxiliary), network.config
        prompts = Prompts(config, words)
        for data in datasets:
            data.check_tasks(prompts.encode)
        if donor and recipe.init and HEADS in donor.manifest.files:
            learner.heads.load_state_dict(safetensors.torch.load(donor.read(HEADS)))

        def save(folder: Path, trained: bool = True) -> None:
            network.config = network.config.model_copy(update={"trained": trained})
            export.save(network, words, folder, learner.heads.state_dict(), graphs=not config.pretrained)

        def crew(whole_model: bool) -> tuple[int, Runtime]:
            """How many processes run the student, and how. Each would load a copy of a large model."""
            on_gpu = config.large and accelerator.device.type == "cuda"
            workers = (
                1 if whole_model and config.pretrained else min(self.workers, MOST_ON_A_GPU if on_gpu else self.workers)
            )
            return workers, Runtime("gpu" if on_gpu else "cpu", threads=self.workers // workers)

        per_name = max(8, min(sentences.PER_NAME, recipe.scaled(10 * sentences.PER_NAME)))
        rng = np.random.default_rng(recipe.seed)
        bank = (
            sentences.Sentences(config, words, rng, per_name) if recipe.world_share and not config.grounding else None
        )

        untrained = partial(save, trained=bool(recipe.init) and config.trained)
        latest = self._publish(accelerator, untrained, "round-0")
        depth = recipe.encoders if config.grounding else None
        if config.grounding:
            stage = grounding.Stage(accelerator, recipe, self.folder, latest, *crew(False))
            stage.train(network, datasets)
            latest = self._publish(accelerator, untrained, "grounded")
        sources = []
        for number, (source, data) in enumerate(zip(recipe.data, datasets, strict=True), 1):
            files = [store.file_of(self.folder / f"data-{number}", index) for index in range(len(data))]
            workers, runtime = crew(bool(recipe.init))
            job, views = partial(encoding.Job, latest, runtime, depth, bool(recipe.init), source.path), recipe.views
            jobs = [job(index, 1 if config.grounding else views, recipe.seed, file) for index, file in enumerate(files)]
            share_out(accelerator, encoding.encode, jobs, workers, f"Encoding {source.path}")
            sources.append((files, source.share))
        flown: list[Path] = []
        if recipe.world_share:
            sources.append((flown, recipe.world_share))
        for number, plan in enumerate(recipe.rounds, 1):
            indices = range(len(flown), len(flown) + recipe.scaled(plan.episodes) * bool(recipe.world_share))
            flown += (store.file_of(self.folder / "flights", index) for index in indices)
            workers, runtime = crew(plan.student_share > 0)
            flight = partial(
                rollouts.Job, latest, runtime, depth, plan.student_share, plan.stride, recipe.drills, recipe.seed
            )
            flights = [
                flight(index in indices[: recipe.scaled(plan.looking)], index, flown[index]) for index in indices
            ]
            share_out(accelerator, rollouts.fly, flights, workers, f"Flying round {number}")
            self._imitate(accelerator, learner, sources, bank, number)
            name = "checkpoint" if number == len(recipe.rounds) else f"round-{number}"
            latest = self._publish(accelerator, save, name, partial(self._validate, number, depth, *crew(True)))
        return latest

    def _imitate(
        self,
        accelerator: Accelerator,
        learner: imitation.Learner,
        sources: list[tuple[list[Path], float]],
        bank: sentences.Sentences | None,
        number: int,
    ) -> None:
        recipe, plan, config = self.recipe, self.recipe.rounds[number - 1], learner.config
        torch.set_num_threads(self.workers)
        accelerator.free_memory()  # of the student's stages
        rng = np.random.default_rng([recipe.seed, number])
        splits = [(store.split(files), share) for files, share in sources]
        used = [(store.Store(files, config, recipe.rebalance), share) for (files, _), share in splits]
        held = [(store.Store(files, config, 1.0), share) for (_, files), share in splits if files]
        validation = [
            imitation.draw_batch(held, bank, config, recipe.batch, rng) for _ in range(VALIDATION_BATCHES) if held
        ]
        log.info("Round %d trains on %d frames", number, sum(len(frames) for frames, _ in used))

        def batches_from(first: int, rank: int) -> Iterator[Arrays]:
            for step in count(first):
                seeded = np.random.default_rng([recipe.seed, number, step, rank])
                yield imitation.draw_batch(used, bank, config, recipe.batch, seeded)

        schedule = loop.Schedule(recipe.scaled(plan.steps), plan.rate, plan.depth_rate, recipe.optimiser == "muon")
        with ExitStack() as stack:
            if config.pretrained:
                schedule = replace(schedule, as_depth=tuning.NEW)
                stack.enter_context(tuning.tuned(learner, recipe, number, accelerator.mixed_precision == "bf16"))
            file = self.folder / f"policy-{number}.pt"
            loop.optimise(accelerator, learner, batches_from, schedule, file, validation, recipe.shard)

    def _publish(
        self,
        accelerator: Accelerator,
        save: Callable[[Path], None],
        name: str,
        then: Callable[[Path], None] = lambda _: None,
    ) -> Path:
        folder = self.folder / name
        if accelerator.is_main_process and not folder.exists():
            save(folder)
            then(folder)
        accelerator.wait_for_everyone()
        return folder

    def _validate(self, number: int, depth: str | None, workers: int, runtime: Runtime, checkpoint: Path) -> None:
        """Nothing is chosen by the score."""
        if (wanted := self.recipe.validation_episodes) is None:
            wanted = 0 if Checkpoint.open(checkpoint).config.grounding else VALIDATION_EPISODES
        if episodes := round(wanted * min(self.recipe.budget, 1)):
            trial = benchmark.Trial(
                episodes=episodes, checkpoint=str(checkpoint), depth=depth, stream=Stream.VALIDATION, runtime=runtime
            )
            summary = figures.summarise(list(benchmark.run(trial, workers)))
            loop.report(
                self.folder, "rounds", number, {f"flown/{key}": summary[key] for key in ("sr", "stop_sr", "cr")}
            )
