"""Depth tokens: the depth map is cut into patches, and each is embedded linearly at the vision tokens' width."""

from typing import Self

from torch import Tensor, nn
from torch.nn import functional

from autofly.model.config import CELL, DEPTH_STRIDE, ModelConfig
from autofly.model.vision_encoder import VisionEncoder


def patches(depth: Tensor, config: ModelConfig) -> Tensor:
    """Each covers the same pixels as a vision token. In `nano` that is the full height of a column."""
    cells: Tensor = depth.unflatten(2, (config.columns, -1)).unflatten(1, (config.bands, -1)).transpose(2, 3)
    return cells.flatten(3).flatten(1, 2) * 4 - 2


class DepthProjector(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, height = config, config.camera.height // DEPTH_STRIDE // config.bands
        self.embed = nn.Linear(height * CELL // DEPTH_STRIDE, config.vision_width)

    def forward(self, depth: Tensor) -> Tensor:
        """[batch, height, width] to [batch, bands x columns, vision width]."""
        tokens: Tensor = self.embed(patches(depth, self.config))
        return tokens


class EncoderAsProjector(nn.Module):
    """For the paper's ablation: a frozen copy of the vision encoder looks at the depth map as a grey picture."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.encoder = VisionEncoder(config).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, depth: Tensor) -> Tensor:
        grey = functional.interpolate(depth[:, None], scale_factor=DEPTH_STRIDE)[:, 0] * 255
        tokens: Tensor = self.encoder(grey[..., None].expand(-1, -1, -1, 3))
        return tokens * 2
