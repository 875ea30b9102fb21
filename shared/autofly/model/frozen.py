"""The frozen backbones of `small`: SigLIP's two towers, and DINOv2 or Depth Anything."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model, SiglipTextModel, SiglipVisionModel

from autofly import pulled
from autofly.errors import CheckpointError
from autofly.images import Camera
from autofly.model.backbones import DepthAnything, Preprocessing
from autofly.model.config import CELL, DINO_PATCH_SIZE, DepthHeadConfig, Input, ModelConfig
from autofly.model.depth_head import DinoFeatures
from autofly.model.sources import Source, depth_anything

NEIGHBOUR = 0.4
"""What a patch beside a window's middle counts for."""


class Pictures(nn.Module):
    """For each cell: its patch's token, and the embedding of the window around it, which can be compared with a text's.

    SigLIP's pooling head makes that embedding, with its attention held to the window.
    """

    places: Tensor
    windows: Tensor

    def __init__(self, camera: Camera, wanted: Input, model: Any, neighbour: float = NEIGHBOUR) -> None:
        super().__init__()
        self.preprocess, self.model = Preprocessing(camera, wanted), model
        self.grid = wanted.height // CELL, wanted.width // CELL
        patches = torch.zeros(1, math.prod(self.grid), model.config.hidden_size)
        places = model.embeddings.interpolate_pos_encoding(patches, wanted.height, wanted.width)
        self.register_buffer("places", places.detach())
        cells = torch.cartesian_prod(*map(torch.arange, self.grid))
        apart = (cells[:, None] - cells).abs()
        self.register_buffer("windows", torch.where(apart.amax(2) > 1, -1e4, math.log(neighbour) * apart.sum(2)))

    def forward(self, image: Tensor) -> Tensor:
        """[batch, rows, columns, 2, width]."""
        model, head, attention = self.model, self.model.head, self.model.head.attention
        patches = model.embeddings.patch_embedding(self.preprocess(image)).flatten(2).mT + self.places
        patches = model.post_layernorm(model.encoder(inputs_embeds=patches).last_hidden_state)
        weights, biases = (
            stacked.unflatten(0, (3, -1)) for stacked in (attention.in_proj_weight, attention.in_proj_bias)
        )
        # Every window asks with the same probe, so the keys' projection folds into it.
        probe = functional.linear(head.probe[0, 0], weights[0], biases[0]) * attention.head_dim**-0.5
        scores = patches @ (weights[1] * probe[:, None]).unflatten(0, (attention.num_heads, -1)).sum(1).T
        values = functional.linear(patches, weights[2], biases[2]).unflatten(2, (attention.num_heads, -1))
        mixed = (scores.mT[:, :, None] + self.windows).softmax(3) @ values.transpose(1, 2)
        pooled = attention.out_proj(mixed.transpose(1, 2).flatten(2))
        both = torch.stack([patches, pooled + head.mlp(head.layernorm(pooled))], 2)
        return functional.normalize(both.float().unflatten(1, self.grid), dim=4)


class Texts(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor) -> Tensor:
        return functional.normalize(self.model(ids).pooler_output.float(), dim=1)


def _siglip(config: ModelConfig, part: str) -> nn.Module:
    assert config.grounding
    source = Source.of(config.grounding.siglip)
    whole = source.config()
    if whole.model_type != "siglip" or whole.vision_config.patch_size != CELL:
        raise CheckpointError(f"{source.name} is not SigLIP with patches of {CELL} pixels")
    if part == pulled.TEXTS:
        return Texts(source.model(SiglipTextModel, whole.text_config))
    wanted = source.input((config.camera.height, config.camera.width))
    return Pictures(config.camera, wanted, source.model(SiglipVisionModel, whole.vision_config))


def _load_dino_features(camera: Camera, head_config: DepthHeadConfig) -> DinoFeatures:
    source = Source.of(head_config.backbone)
    config = source.config()
    if config.model_type != "dinov2" or config.patch_size != DINO_PATCH_SIZE:
        raise CheckpointError(f"{source.name} is not DINOv2 with patches of {DINO_PATCH_SIZE} pixels")
    if max(head_config.block_numbers) > config.num_hidden_layers:
        raise CheckpointError(
            f"block_numbers is {head_config.block_numbers}, but {source.name} has {config.num_hidden_layers} blocks"
        )
    rows, columns = head_config.get_patch_grid(camera)
    input_spec = source.input((rows * DINO_PATCH_SIZE, columns * DINO_PATCH_SIZE))
    return DinoFeatures(camera, input_spec, source.model(Dinov2Model, config), head_config.block_numbers)


def load(config: ModelConfig, part: str, dtype: torch.dtype) -> nn.Module:
    assert config.grounding
    module: nn.Module
    if part == pulled.DEPTH_FEATURES:
        assert config.depth_head
        module = _load_dino_features(config.camera, config.depth_head)
    elif part == pulled.DEPTH:
        assert config.grounding.depth
        try:
            wanted, model = depth_anything(
                Source.of(config.grounding.depth), config.camera, config.grounding.depth_side
            )
        except CheckpointError as error:
            raise CheckpointError(f"{error} `--depth small` flies without it.") from None
        module = DepthAnything(config.camera, wanted, model)
    else:
        module = _siglip(config, part)
    module.get_submodule("model").to(dtype)
    return module.requires_grad_(False).eval()
