"""The least time that a frame could take, by this machine's rates of arithmetic and of memory."""

import time
from collections.abc import Callable, Iterable

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from autofly.arrays import Picture
from autofly.interface import BasePolicy
from autofly.speed import timing

TRIES = 5


def _best_seconds(work: Callable[[], torch.Tensor]) -> float:
    seconds = []
    for _ in range(TRIES):
        started = time.perf_counter()
        work().view(-1)[0].item()  # which waits for a GPU
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def measure(policy: BasePolicy, modules: Iterable[nn.Module], rgb: Picture) -> dict[str, float]:
    """`policy` runs `modules` in eager PyTorch, and has read the instruction. The rates are for their precision."""
    layers = [layer for module in modules for layer in module.modules()]
    weights = [layer.weight for layer in layers if isinstance(layer, nn.Linear | nn.Conv2d)]
    with FlopCounterMode(display=False) as counter:
        policy.act(rgb, timing.INSTRUCTION, timing.GUIDANCE)
    largest = max(weights, key=torch.Tensor.numel)
    side = 8192 if largest.is_cuda else 1024
    square, long = largest.new_empty(side, side).normal_(), largest.new_ones(side << 16)
    flops, size = counter.get_total_flops(), sum(weight.nbytes for weight in weights)
    return {
        "gigaflops": round(flops / 1e9, 2),
        "arithmetic_ms": round(1000 * flops / (2 * side**3) * _best_seconds(lambda: square @ square), 2),
        "weights_mb": round(size / 1e6, 1),
        "bandwidth_ms": round(1000 * size / long.nbytes * _best_seconds(long.sum), 2),
    }
