"""Stage 1: the depth generator and the vision encoder learn from the simulator's labels. They are frozen afterwards."""

from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional

from autofly.model.config import CELL, DEPTH_STRIDE, ModelConfig
from autofly.model.depth_generator import DepthGenerator, normalise
from autofly.model.vision_encoder import Cells, VisionEncoder
from autofly.training import pictures
from autofly.training.loop import Batch, Losses, Schedule, optimise
from autofly.training.recipe import Recipe

BATCH = 16


def mean_over(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-3)


class _DepthPupil(DepthGenerator):
    def forward(self, batch: Batch) -> Losses:  # type: ignore[override]
        truth, guess = batch["inverse_depth"], self.inverse_depth(batch["image"]).float()
        error = normalise(guess) - normalise(truth)
        return {
            # A thin thing that is missed costs more than one that is imagined.
            "relative": 10 * (error.abs() - 0.2 * error).mean(),
            "edges": 5 * (error.diff(dim=1).abs().mean() + error.diff(dim=2).abs().mean()),
            # The scale is thrown away in flight, but a fixed one is easier to learn than a free one.
            "metric": ((guess + 0.2).log() - (4 * truth + 0.2).log()).abs().mean(),
        }


class _VisionPupil(VisionEncoder):
    def forward(self, batch: Batch) -> Losses:  # type: ignore[override]
        cells = Cells(*(channels.float() for channels in self.cells(batch["image"])))
        present, distance = batch["present"].float(), batch["distance"]
        # A near object covers many cells; without this it would drown out the far ones, which are the hard ones.
        weight = present * batch["cover"] * distance.clamp(4, 14)
        presence = functional.binary_cross_entropy_with_logits(cells.presence[:, 0], present, reduction="none")
        colour = functional.cross_entropy(cells.colour, batch["colour"], reduction="none")
        category = functional.cross_entropy(cells.category, batch["category"], reduction="none")
        nearest = functional.max_pool2d(batch["inverse_depth"], CELL // DEPTH_STRIDE)
        return {
            "presence": 4 * mean_over(presence, batch["certain"].float()),
            "colour": mean_over(colour, weight),
            "category": 2 * mean_over(category, weight),
            "distance": 2 * mean_over((cells.distance[:, 0] - (distance / 10).log()).abs(), present),
            "nearness": 5 * (cells.nearness[:, 0].sigmoid() - nearest / (nearest + 0.25)).abs().mean(),
        }


def train(accelerator: Accelerator, part: str, config: ModelConfig, recipe: Recipe, run: Path) -> dict[str, Tensor]:
    """The weights of `depth` or `vision` after all of the recipe's phases."""
    torch.manual_seed(recipe.seed)
    pupil: nn.Module = _DepthPupil() if part == "depth" else _VisionPupil(config)
    pupil.to(memory_format=torch.channels_last)
    crowded_share = 0.15 if part == "depth" else 0.75
    for number, phase in enumerate(recipe.perception):
        batches = partial(pictures.batches, config, BATCH, crowded_share, phase.varied, recipe.seed + number)
        schedule = Schedule(recipe.scaled(phase.depth_steps if part == "depth" else phase.vision_steps), phase.rate)
        optimise(accelerator, pupil, batches, schedule, run / f"{part}-{number + 1}.pt")
    return pupil.state_dict()
