"""Pieces that the two convolutional networks share."""

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.conv(features)
        return features + change


class RowBias(nn.Module):
    """Tells each row how high it is: how low a thing stands in the picture is the main cue to its distance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.slope * torch.linspace(-4, 4, features.shape[2], device=features.device)[:, None]


def pixels(image: Tensor) -> Tensor:
    """uint8 [batch, height, width, 3] as floats about zero, [batch, 3, height, width]."""
    return image.permute(0, 3, 1, 2).float() * (1 / 64) - 2
