"""Vision tokens from one RGB picture: a small convolutional network, where the paper has SigLIP and DINOv2."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from autofly.model.config import ModelConfig
from autofly.model.layers import Residual, RowBias, conv, pixels


class Cells(NamedTuple):
    """What each cell of the picture holds, each [batch, channels, rows, columns]."""

    presence: Tensor
    """The logit of an object that can be named."""
    colour: Tensor
    category: Tensor
    distance: Tensor
    """Of that object's centre: the logarithm of tens of metres."""
    nearness: Tensor
    """The logit of how near the nearest surface of any kind is. Pseudo-depth has no scale; this gives it one."""


class VisionEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.channels = [1, len(config.colours), len(config.categories), 1, 1]
        self.detail = nn.Sequential(
            conv(3, 32, stride=4, kernel=4),
            conv(32, 64, stride=2),
            Residual(64),
            conv(64, 96, stride=2),
            RowBias(96),
            Residual(96),
        )
        # A near object is larger than all that `detail` sees at once.
        self.context = nn.Sequential(conv(96, 128, stride=2), Residual(128), nn.Conv2d(128, 96, 1))
        self.head = nn.Sequential(Residual(96), conv(96, 192, kernel=1), nn.Conv2d(192, sum(self.channels), 1))

    def cells(self, image: Tensor) -> Cells:
        features = self.detail(pixels(image))
        features = features + functional.interpolate(self.context(features), features.shape[2:])
        return Cells(*self.head(features).split(self.channels, dim=1))

    def forward(self, image: Tensor) -> Tensor:
        """One token a column, [batch, columns, vision width].

        A token holds the colour, category and distance of the column's clearest object, and each row's presence and
        nearness. Colour and category stay apart, so a pair that training never showed is read like any other.
        """
        cells = self.cells(image)
        presence = cells.presence.sigmoid()
        described = torch.cat([cells.colour.softmax(1), cells.category.softmax(1), cells.distance], dim=1)
        clearest = (
            torch.cat([described, torch.ones_like(presence)], dim=1) * presence * cells.presence.softmax(2)
        ).sum(2)
        return torch.cat([clearest, presence[:, 0], cells.nearness[:, 0].sigmoid()], dim=1).transpose(1, 2)
