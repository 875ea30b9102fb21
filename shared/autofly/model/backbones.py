"""Pretrained networks from transformers as stages: Depth Anything, and vision towers whose patches are fused."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.utils import logging

from autofly.errors import CheckpointError, describe
from autofly.images import Camera
from autofly.model.config import DEPTH_STRIDE, Input, ModelConfig
from autofly.model.depth_generator import normalise

LOADING: dict[str, Any] = {"dtype": torch.float32, "use_kernels": False}
"""Left to itself, transformers may download kernels from the Hub and run them."""


def load(kind: Any, name: str | Path | None, **options: Any) -> PreTrainedModel:
    """By one of transformers' classes. It would fill weights that are missing with noise; here that is an error."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = kind.from_pretrained(name, output_loading_info=True, **LOADING | options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise CheckpointError(f"{name or 'a backbone'} could not be loaded: {describe(error):.300}") from None
    if missing := sorted(report["missing_keys"]):
        raise CheckpointError(f"{name or 'a backbone'} lacks {len(missing)} weights, such as {missing[0]}")
    assert isinstance(model, PreTrainedModel)
    return model


class Resize(nn.Module):
    """Of the last two axes, as two matrix products: every engine has those, and all give the same result."""

    rows: Tensor
    columns: Tensor

    def __init__(self, old: tuple[int, int], new: tuple[int, int], mode: str) -> None:
        super().__init__()
        for name, before, after in zip(("rows", "columns"), old, new, strict=True):
            weights = functional.interpolate(
                torch.eye(before)[None, None], (after, before), mode=mode, antialias=mode == "bicubic"
            )
            self.register_buffer(name, weights[0, 0], persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        with torch.autocast(planes.device.type, enabled=False):
            return self.rows @ planes.float() @ self.columns.T


class Preprocessing(nn.Module):
    """A backbone's own, but that nothing is cropped: the sides of a drone's view matter."""

    mean: Tensor
    std: Tensor

    def __init__(self, camera: Camera, wanted: Input) -> None:
        super().__init__()
        self.resize = Resize((camera.height, camera.width), (wanted.height, wanted.width), "bicubic")
        self.register_buffer("mean", 255 * torch.tensor(wanted.mean)[:, None, None], persistent=False)
        self.register_buffer("std", 255 * torch.tensor(wanted.std)[:, None, None], persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        resized: Tensor = self.resize(image.permute(0, 3, 1, 2))
        return (resized.clamp(0, 255) - self.mean) / self.std


class DepthAnything(nn.Module):
    def __init__(self, camera: Camera, wanted: Input, model: PreTrainedModel) -> None:
        super().__init__()
        self.preprocess, self.model = Preprocessing(camera, wanted), model
        small = (camera.height // DEPTH_STRIDE, camera.width // DEPTH_STRIDE)
        self.shrink = Resize((wanted.height, wanted.width), small, "area")

    def forward(self, image: Tensor) -> Tensor:
        plane = self.model(self.preprocess(image)).predicted_depth[:, None]  # with three axes it would pass for tokens
        return normalise(self.shrink(plane)[:, 0])


class Tower(nn.Module):
    def __init__(self, config: ModelConfig, wanted: Input, model: PreTrainedModel) -> None:
        super().__init__()
        self.preprocess, self.model = Preprocessing(config.camera, wanted), model
        self.grid = (wanted.height // model.config.patch_size, wanted.width // model.config.patch_size)
        self.pool = Resize(self.grid, (config.bands, config.columns), "area")

    def forward(self, image: Tensor) -> Tensor:
        """The last block but one, as in Prismatic. Class and register tokens come first, and are left out."""
        hidden = self.model(self.preprocess(image), output_hidden_states=True).hidden_states[-2]
        patches = hidden[:, -self.grid[0] * self.grid[1] :].mT.unflatten(2, self.grid)
        pooled: Tensor = self.pool(patches)
        return pooled.flatten(2).mT


class FusedVision(nn.Module):
    def __init__(self, config: ModelConfig, models: Sequence[PreTrainedModel]) -> None:
        super().__init__()
        assert config.pretrained
        pairs = zip(config.pretrained.towers, models, strict=True)
        self.towers = nn.ModuleList(Tower(config, wanted, model) for wanted, model in pairs)

    def forward(self, image: Tensor) -> Tensor:
        """[batch, bands x columns, the towers' widths together]."""
        return torch.cat([tower(image) for tower in self.towers], dim=2)
