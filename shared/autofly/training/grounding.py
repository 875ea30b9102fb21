"""Stage 1 of `small`: its grounder learns from rendered pictures, and is taught the names in the data sets."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional

from autofly.arrays import Arrays
from autofly.data.dataset import DataSet
from autofly.engines import Runtime
from autofly.model.config import ModelConfig
from autofly.model.grounder import RIVALS, Grounder
from autofly.model.network import Network
from autofly.model.seeking import Seeker
from autofly.training import encoding, hindsight, looking, loop, store
from autofly.training.loop import Batch, Losses
from autofly.training.perception import mean_over
from autofly.training.recipe import Recipe
from autofly.training.student import Student, share_out
from autofly.world.language import CATEGORY_WORDS

log = logging.getLogger(__name__)

BATCH = 24
RATE, TEACHING_RATE = 2e-3, 1.5e-4
MOST_TAUGHT = 512
MARGIN = 0.13
"""Radians beside a target's place by hindsight, which count neither as it nor as something else."""


class _Pupil(nn.Module):
    def __init__(self, grounder: Grounder) -> None:
        super().__init__()
        self.grounder = grounder

    def forward(self, batch: Batch) -> Losses:
        features, present, certain = batch["features"].float(), batch["present"].float(), batch["certain"].float()
        looks = self.grounder.looks(features)
        # Things in other worlds need not look like things in this one: their outlines may be missed, or imagined.
        outline = looks.presence.detach().sigmoid()
        outline = torch.maximum(outline * batch["kept"], outline.roll(1, 0) * batch["imagined"])
        logits = self.grounder.nouns(features, outline, batch["nouns"])
        kinds = torch.arange(logits.shape[1], device=logits.device)[:, None, None]
        truth = present[:, None] * (batch["category"][:, None] == kinds)
        nouns = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(1)
        presence = functional.binary_cross_entropy_with_logits(looks.presence[:, 0], present, reduction="none")
        colour = functional.cross_entropy(looks.colour, batch["colour"], reduction="none", label_smoothing=0.02)
        return {
            "nouns": 4 * mean_over(nouns, certain),
            "presence": 4 * mean_over(presence, certain),
            "colour": mean_over(colour, present * batch["cover"]),
            "distance": 2 * mean_over((looks.distance[:, 0] - (batch["distance"] / 10).log()).abs(), present),
        }


class _Taught(_Pupil):
    def forward(self, batch: Batch) -> Losses:
        """Some cell in the target's columns shows it, and none elsewhere."""
        chances = self.grounder.eval()(batch["features"].float(), batch["texts"], batch["wanted"])[:, 0].amax(1)
        best, inside = (chances * batch["inside"]).amax(1), batch["inside"].any(1).float()
        return {
            "found": -mean_over((best + 0.02).log(), inside),  # it may be hidden
            "imagined": -((1.01 - chances).log() * batch["outside"]).sum(1).mean() / 2,
            "restraint": 0.02 * self.grounder.probes.square().sum(),
        }


def _with_names(network: Network, texts: Tensor) -> None:
    """Gives the grounder a probe for each new text. Its earlier probes stay."""
    old, config = network.vision.state_dict(), network.config
    assert config.grounding
    texts = texts[(texts @ old["taught"].T).amax(1) < 0.999]
    grown = config.grounding.model_copy(update={"taught": config.grounding.taught + len(texts)})
    network.config = config.model_copy(update={"grounding": grown})
    network.vision = Grounder(network.config)
    probes = functional.pad(old["probes"], (0, 0, 0, len(texts)))
    network.vision.load_state_dict(old | {"taught": torch.cat([old["taught"], texts]), "probes": probes})


def _sides(config: ModelConfig, distance: float, left: float, right: float) -> Arrays:
    inside = hindsight.covered(config, left, right) & bool(distance)
    return {"inside": inside, "outside": ~hindsight.covered(config, left - MARGIN, right + MARGIN)}


@dataclass(frozen=True)
class Stage:
    accelerator: Accelerator
    recipe: Recipe
    folder: Path
    checkpoint: Path
    """The run's start. Only its backbones are used."""
    workers: int
    runtime: Runtime

    def train(self, network: Network, datasets: Sequence[DataSet]) -> None:
        seeker = Student(self.checkpoint, self.runtime).seeker
        if not self.recipe.init:
            self._learn(network, seeker)
        if datasets:
            self._teach(network, seeker, datasets)

    def _look(self, source: int | Path, files: list[Path], what: str) -> None:
        jobs = [looking.Job(self.checkpoint, self.runtime, source, index, file) for index, file in enumerate(files)]
        share_out(self.accelerator, looking.look, jobs, self.workers, f"Looking at {what}")

    def _optimise(
        self, pupil: _Pupil, draw: Callable[[np.random.Generator], Arrays], steps: int, rate: float, name: str
    ) -> None:
        def batches_from(first: int, rank: int) -> Iterator[Arrays]:
            for step in count(first):
                torch.manual_seed(self.recipe.seed + step)  # for the dropout
                yield draw(np.random.default_rng([self.recipe.seed, step, rank]))

        schedule = loop.Schedule(self.recipe.scaled(steps), rate)
        loop.optimise(self.accelerator, pupil, batches_from, schedule, self.folder / f"{name}.pt")

    def _learn(self, network: Network, seeker: Seeker) -> None:
        grounder, scenes = network.vision, max(1, self.recipe.scaled(self.recipe.pictures) // looking.PER_SCENE)
        assert isinstance(grounder, Grounder)
        files = [self.folder / "pictures" / f"{index:05}.npy" for index in range(scenes)]
        self._look(self.recipe.seed, files, "rendered scenes")
        grounder.rivals.copy_(torch.from_numpy(np.stack([seeker.embed(name) for name in RIVALS])))
        words = [[seeker.embed(word) for word in CATEGORY_WORDS[name][:3]] for name in network.config.categories]

        def draw(rng: np.random.Generator) -> Arrays:
            rows = np.stack([rng.choice(np.load(files[index], "r")) for index in rng.integers(scenes, size=BATCH)])
            step = rng.choice([-1, 1])  # mirrored
            nouns = np.stack([own[rng.integers(len(own)) * (rng.random() < 0.4)] for own in words])
            return {name: rows[name][:, :, ::step].copy() for name in rows.dtype.names or ()} | {
                "nouns": nouns[None],
                "kept": rng.random((BATCH, 1, 1, 1)) > 0.45,
                "imagined": rng.random((BATCH, 1, 1, 1)) < 0.25,
            }

        self._optimise(_Pupil(grounder), draw, self.recipe.grounding_steps, RATE, "grounder")

    def _teach(self, network: Network, seeker: Seeker, datasets: Sequence[DataSet]) -> None:
        episodes = []
        for number, data in enumerate(datasets, 1):
            files = [encoding.features_of(store.file_of(self.folder / f"data-{number}", i)) for i in range(len(data))]
            self._look(data.folder, files, str(data.folder))
            for index, file in enumerate(files):
                track, query = hindsight.track(data, index), seeker.query(data[index].instruction)
                if track is not None and query:
                    episodes.append((file, track[:: encoding.STRIDE], query))
        log.info("%d episodes name a thing and show where it was, and so teach its name", len(episodes))
        if not (episodes and self.recipe.teaching_steps):
            return
        texts = Counter(tuple(text.tolist()) for _, _, query in episodes for text in query["texts"])
        _with_names(network, torch.tensor([text for text, _ in texts.most_common(MOST_TAUGHT)]))
        grounder = network.vision
        assert isinstance(grounder, Grounder)
        grounder.requires_grad_(False).probes.requires_grad_()

        def draw(rng: np.random.Generator) -> Arrays:
            frames = []
            for file, track, query in (episodes[index] for index in rng.integers(len(episodes), size=BATCH)):
                step = rng.integers(len(track))
                frames.append(
                    {"features": np.load(file, "r")[step], **query, **_sides(network.config, *track[step, 1:])}
                )
            return {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}

        self._optimise(_Taught(grounder), draw, self.recipe.teaching_steps, TEACHING_RATE, "names")
