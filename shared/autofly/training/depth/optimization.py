"""Optimizes a depth head on images with inverse depth labels."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional

from autofly.arrays import Arrays
from autofly.engines.eager import Eager
from autofly.model.depth_head import DepthHead
from autofly.training import loop
from autofly.training.perception import mean_over

FEATURE_DROPOUT = 0.2
LOG_OFFSET = 0.1
"""Added to mean-normalized inverse depth before the logarithm, so that the sky has a finite value."""
GRADIENT_STEPS = (1, 4)
"""The distances, in depth pixels, over which the loss compares differences."""
MAX_CACHED_IMAGE_COUNT = 8000
"""Up to this many images, the backbone runs once for each and its features stay in memory, at 0.4 MB each."""


def _compute_log_depth(inverse_depth: Tensor, is_labeled: Tensor) -> Tensor:
    labeled_count = is_labeled.sum((1, 2), keepdim=True).clamp(min=1)
    mean = (inverse_depth * is_labeled).sum((1, 2), keepdim=True) / labeled_count
    return (inverse_depth / (mean + 1e-6) + LOG_OFFSET).log()


def compute_depth_losses(predicted: Tensor, expected: Tensor) -> loop.Losses:
    """Return scale-invariant losses between two batches of inverse depth. `expected` is NaN where it is unknown."""
    is_labeled = expected.isfinite()
    error = _compute_log_depth(predicted, is_labeled) - _compute_log_depth(expected.nan_to_num(), is_labeled)
    row_error = (error * is_labeled).sum(2, keepdim=True) / is_labeled.sum(2, keepdim=True).clamp(min=1)
    gradient_losses = [
        mean_over((values[..., step:] - values[..., :-step]).abs(), mask[..., step:] & mask[..., :-step])
        for values, mask in ((error, is_labeled), (error.mT, is_labeled.mT))
        for step in GRADIENT_STEPS
    ]
    return {
        "depth": mean_over(error.abs(), is_labeled),
        "within_row": mean_over((error - row_error).abs(), is_labeled),
        "gradient": torch.stack(gradient_losses).mean(),
    }


class _DepthLearner(nn.Module):
    def __init__(self, backbone: nn.Module, head: DepthHead) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head

    def forward(self, batch: loop.Batch) -> loop.Losses:
        features = batch["features"] if "features" in batch else self.backbone.eval()(batch["image"])
        predicted = self.head.compute_inverse_depth(functional.dropout(features.float(), FEATURE_DROPOUT))
        return compute_depth_losses(predicted, batch["inverse_depth"])


def _encode_samples(accelerator: Accelerator, backbone: nn.Module, samples: Arrays) -> Arrays:
    engine = Eager(backbone.to(accelerator.device), accelerator.device.type)
    batches = torch.from_numpy(samples["image"]).split(16)
    features = [engine.run({"image": batch.to(accelerator.device)})[0].half().cpu() for batch in batches]
    return {"features": torch.cat(features).numpy(), "inverse_depth": samples["inverse_depth"]}


def optimize_head(
    accelerator: Accelerator,
    backbone: nn.Module,
    head: DepthHead,
    load_samples: Callable[[], Arrays],
    schedule: loop.Schedule,
    batch_size: int,
    seed: int,
    state_path: Path,
) -> None:
    """Train `head` in place, resuming from `state_path` if that exists.

    `load_samples` returns `image` and `inverse_depth`, and is called only if steps remain.
    """

    def generate_batches(first_step: int, rank: int) -> Iterator[Arrays]:
        samples = load_samples()
        if len(samples["image"]) <= MAX_CACHED_IMAGE_COUNT:
            samples = _encode_samples(accelerator, backbone, samples)
        for step in count(first_step):
            torch.manual_seed(seed + step)  # for the dropout
            rng = np.random.default_rng([seed, step, rank])
            indices = rng.integers(len(samples["inverse_depth"]), size=batch_size)
            batch = {name: values[indices] for name, values in samples.items()}
            if "image" in batch and rng.random() < 0.5:
                batch = {name: torch.from_numpy(values).flip(2).numpy() for name, values in batch.items()}
            yield batch

    loop.optimise(accelerator, _DepthLearner(backbone, head), generate_batches, schedule, state_path)
