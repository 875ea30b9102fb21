"""A module called with arrays, one operation after another."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from autofly.arrays import Array
from autofly.model.backbones import FusedVision
from autofly.model.siamese_projector import SiameseProjector

WIDE = (FusedVision, SiameseProjector)
"""They can give megabytes, which numpy would take milliseconds to halve."""


class Eager:
    def __init__(self, module: nn.Module, device: str = "cpu", bf16: bool = False) -> None:
        """`device` is where the module takes its inputs."""
        self.module, self.device, self.bf16 = module.eval(), device, bf16

    def __call__(self, **inputs: Array) -> list[Array]:
        placed = {name: torch.tensor(array, device=self.device)[None] for name, array in inputs.items()}
        return [output[0].cpu().numpy() for output in self.run(placed)]

    @torch.no_grad()
    def run(self, batch: Mapping[str, Tensor]) -> list[Tensor]:
        widened = {name: value.float() if value.dtype == torch.float16 else value for name, value in batch.items()}
        with torch.autocast(self.device, torch.bfloat16, self.bf16, cache_enabled=False):
            outputs = self.module(**widened)
        dtype = torch.float16 if isinstance(self.module, WIDE) else torch.float32
        return [output.to(dtype) for output in (outputs if isinstance(outputs, tuple) else [outputs])]
