"""Weights, gradients and optimiser state split over the processes, by PyTorch's FSDP."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.utils._pytree import tree_map_only
from transformers.modeling_layers import GradientCheckpointingLayer


def sharded(model: nn.Module, device: torch.device) -> nn.Module:
    """A copy. Each transformer block is gathered only while it runs."""
    model, mesh = copy.deepcopy(model), init_device_mesh(device.type, (torch.distributed.get_world_size(),))
    for block in [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]:
        fully_shard(block, mesh=mesh)
    fully_shard(model, mesh=mesh, reshard_after_forward=True)
    return model


def gathered(state: Any, keep: bool) -> Any:
    """Every process must call it. Only one that keeps the result spends memory on it."""

    def whole(part: DTensor) -> Tensor | None:
        tensor = part.full_tensor()
        return tensor.cpu() if keep else None

    return tree_map_only(DTensor, whole, state)


def scattered(saved: dict[str, Any], optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    """An optimiser's whole state, split as its weights are. Loaded whole, it would fill the GPU."""

    def part(value: Tensor, weight: Tensor) -> Tensor:
        if not (isinstance(weight, DTensor) and value.ndim):
            return value
        return distribute_tensor(value, weight.device_mesh, weight.placements, src_data_rank=None)

    weights, whole = optimiser.param_groups[0]["params"], saved["state"].items()
    return saved | {"state": {i: {key: part(value, weights[i]) for key, value in own.items()} for i, own in whole}}
