"""The Siamese MLP: one set of weights takes both depth and vision tokens into the LLM's space."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from autofly.model.config import ModelConfig
from autofly.model.depth_projector import DepthProjector, EncoderAsProjector, patches


def _mlp(config: ModelConfig) -> nn.Sequential:
    """Behind pretrained towers it has Prismatic's shape, and so can start from its weights."""
    width, between = config.llm.width, [2 * config.llm.width]
    if config.pretrained:
        between = [4 * config.vision_width, width] if len(config.pretrained.towers) > 1 else [width]
    layers = [nn.Linear(*pair) for pair in pairwise([config.vision_width, *between, width])]
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.GELU())][:-1])


class SiameseProjector(nn.Module):
    """`config.depth_fusion` chooses it, or one of the forms that the paper compares it with."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, width, fusion = config, config.llm.width, config.depth_fusion
        if fusion not in ("direct", "none"):
            self.depth_projector = EncoderAsProjector(config) if fusion == "encoder" else DepthProjector(config)
        self.widen = nn.Linear(config.seen_width, config.vision_width) if config.grounding else nn.Identity()
        self.mlp = _mlp(config)
        if fusion == "separate":
            self.depth_mlp = _mlp(config)
        # A column's place is its bearing. Neighbours start alike, and so do a column's two tokens.
        bearings = torch.linspace(-1, 1, config.columns).repeat(config.bands)[:, None]
        waves = torch.sin(bearings * torch.randn(width) * 3 + torch.rand(width) * 6.3)
        places = torch.cat([waves + torch.randn(width), waves + torch.randn(width)])
        self.place = nn.Parameter((0.01 if config.pretrained else 0.1) * places[-config.tokens :])

    def forward(self, depth: Tensor, vision: Tensor) -> Tensor:
        """[batch, tokens, LLM width]: the depth tokens, then the vision tokens."""
        vision = self.widen(vision)
        fusion, tokens = self.config.depth_fusion, [self.mlp(vision if self.config.pretrained else vision * 2)]
        if fusion == "direct":
            raw = patches(depth, self.config)
            tokens.insert(0, functional.interpolate(raw, self.config.llm.width, mode="linear"))
        elif fusion != "none":
            tokens.insert(0, (self.depth_mlp if fusion == "separate" else self.mlp)(self.depth_projector(depth)))
        return torch.cat(tokens, dim=1) + self.place
