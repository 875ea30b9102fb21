"""Pseudo-depth from one RGB picture: a small U-Net, where the paper has Depth Anything V2."""

from torch import Tensor, nn
from torch.nn import functional

from autofly.model.layers import Residual, RowBias, conv, pixels


def normalise(inverse_depth: Tensor) -> Tensor:
    """Inverse depth of any scale, [batch, height, width], as 0 for the sky, 0.5 at the frame's mean, towards 1 near."""
    return inverse_depth / (inverse_depth + inverse_depth.mean((1, 2), keepdim=True) + 1e-6)


class DepthGenerator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = conv(3, 24, stride=4, kernel=4)
        self.down = nn.ModuleList(
            nn.Sequential(conv(inputs, outputs, stride=2), RowBias(outputs), Residual(outputs))
            for inputs, outputs in ((24, 32), (32, 64), (64, 96))
        )
        self.bottom = Residual(96)
        self.narrow = nn.ModuleList(nn.Conv2d(inputs, outputs, 1) for inputs, outputs in ((96, 64), (64, 32), (32, 24)))
        self.up = nn.ModuleList([conv(64, 64), conv(32, 32), conv(24, 12)])
        self.head = nn.Conv2d(12, 1, 1)

    def inverse_depth(self, image: Tensor) -> Tensor:
        """At a quarter of the picture's size, [batch, height, width]."""
        levels = [self.stem(pixels(image))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = self.bottom(levels.pop())
        for narrow, up, skip in zip(self.narrow, self.up, reversed(levels), strict=True):
            features = up(functional.interpolate(narrow(features), skip.shape[2:]) + skip)
        return functional.softplus(self.head(features)[:, 0])

    def forward(self, image: Tensor) -> Tensor:
        return normalise(self.inverse_depth(image))
