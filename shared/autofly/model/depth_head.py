"""The depth generator of `small`: a trained head on the patch tokens of frozen DINOv2."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from autofly.images import Camera
from autofly.model.backbones import Preprocessing, Resize
from autofly.model.config import DEPTH_STRIDE, DINO_PATCH_SIZE, DepthHeadConfig, Input
from autofly.model.depth_generator import normalise

DETAIL_WIDTH = 32
"""The number of channels at twice the patch grid's resolution."""


class DinoFeatures(nn.Module):
    """The frozen backbone. It keeps only the blocks up to the last one in `block_numbers`, which count from 1."""

    position_embeddings: Tensor

    def __init__(self, camera: Camera, input_spec: Input, model: Any, block_numbers: tuple[int, ...]) -> None:
        super().__init__()
        self.preprocess = Preprocessing(camera, input_spec)
        self.model = model
        self.block_numbers = block_numbers
        model.encoder.layer = model.encoder.layer[: max(block_numbers)]
        patch_count = input_spec.height * input_spec.width // DINO_PATCH_SIZE**2
        tokens = torch.zeros(1, 1 + patch_count, model.config.hidden_size)
        embeddings = model.embeddings.interpolate_pos_encoding(tokens, input_spec.height, input_spec.width)
        self.register_buffer("position_embeddings", embeddings.detach())

    def forward(self, image: Tensor) -> Tensor:
        """Return the chosen blocks' normalized patch tokens, [batch, patches, blocks x backbone width]."""
        embeddings = self.model.embeddings
        patches = embeddings.patch_embeddings(self.preprocess(image))
        tokens = torch.cat([embeddings.cls_token.expand(len(patches), -1, -1), patches], 1)
        tokens = tokens + self.position_embeddings.to(tokens.dtype)
        outputs = []
        for block_number, block in enumerate(self.model.encoder.layer, 1):
            tokens = block(tokens)
            if block_number in self.block_numbers:
                outputs.append(self.model.layernorm(tokens[:, 1:]))
        return torch.cat(outputs, 2)


class _MixingBlock(nn.Module):
    """Mixes neighboring patches with a depthwise convolution, and all patches with attention."""

    def __init__(self, width: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        self.convolution = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.attention_norm = nn.LayerNorm(width)
        self.attention_input = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.convolution(tokens.mT.unflatten(2, self.grid)).flatten(2).mT
        projected = self.attention_input(self.attention_norm(tokens)).unflatten(2, (3, 4, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(queries, keys, values)
        tokens = tokens + self.attention_output(attended.transpose(1, 2).flatten(2))
        output: Tensor = tokens + self.mlp(tokens)
        return output


class DepthHead(nn.Module):
    """Turns the output of `DinoFeatures` into pseudo-depth at a quarter of the camera's resolution."""

    def __init__(self, camera: Camera, config: DepthHeadConfig) -> None:
        super().__init__()
        self.grid = rows, columns = config.get_patch_grid(camera)
        self.embedding = nn.Linear(config.feature_width, config.width)
        self.position_embeddings = nn.Parameter(0.02 * torch.randn(rows * columns, config.width))
        self.blocks = nn.Sequential(*(_MixingBlock(config.width, self.grid) for _ in range(config.layer_count)))
        self.norm = nn.LayerNorm(config.width)
        self.upsample = nn.Sequential(
            nn.Conv2d(config.width, 4 * DETAIL_WIDTH, 1),
            nn.PixelShuffle(2),
            nn.GELU(),
            nn.Conv2d(DETAIL_WIDTH, DETAIL_WIDTH, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(DETAIL_WIDTH, 4, 3, padding=1),
            nn.PixelShuffle(2),
        )
        output_size = camera.height // DEPTH_STRIDE, camera.width // DEPTH_STRIDE
        self.resize = Resize((4 * rows, 4 * columns), output_size, "bilinear")

    def compute_inverse_depth(self, features: Tensor) -> Tensor:
        """Return inverse depth of an arbitrary scale, [batch, height, width]."""
        tokens = self.norm(self.blocks(self.embedding(features) + self.position_embeddings))
        logits = self.upsample(tokens.mT.unflatten(2, self.grid))
        inverse_depth: Tensor = self.resize(functional.softplus(logits.float()))[:, 0]
        return inverse_depth

    def forward(self, features: Tensor) -> Tensor:
        return normalise(self.compute_inverse_depth(features))
