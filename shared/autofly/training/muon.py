"""The Muon optimiser: momentum, made orthogonal. On two cores it needs far fewer pictures than AdamW alone.

PyTorch's own takes no convolution kernels, and computes in bf16, which most processors only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
QUINTIC = (3.4445, -4.775, 2.0315)
"""Jordan et al.'s coefficients: a few rounds of this polynomial bring every singular value near to 1."""


def orthogonalised(matrices: Tensor) -> Tensor:
    """Of a stack of matrices, each by itself."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-9)
    for _ in range(5):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2])
        matrices = torch.baddbmm(matrices, factor, matrices, beta=QUINTIC[0])
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                steps = orthogonalised(torch.stack([self._direction(weight) for weight in weights]))
                size = 0.2 * max(steps.shape[1:]) ** 0.5  # that of an AdamW step, so that both share a rate
                for weight, step in zip(weights, steps, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(step.reshape(weight.shape), alpha=group["lr"] * size)

    def _direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
        return weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
