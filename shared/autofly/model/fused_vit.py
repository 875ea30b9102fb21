"""Vision transformers for inference with fewer kernels: merged projections, no mask, and no unused blocks."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_layers import GradientCheckpointingLayer

from autofly.model.fusing import MergedLinear

PROJECTION_NAMES = (("q_proj", "query"), ("k_proj", "key"), ("v_proj", "value"), ("out_proj", "o_proj", "dense"))
"""The names of the query, key, value and output layers, which vary by model and by release of transformers."""


class FusedVitBlock(nn.Module):
    """A SigLIP, CLIP or DINOv2 block that shares its weights."""

    def __init__(self, layer: Any, head_count: int) -> None:
        super().__init__()
        attention = layer.self_attn if hasattr(layer, "self_attn") else layer.attention
        modules = {path.rpartition(".")[2]: module for path, module in attention.named_modules()}
        *inputs, output = (next(modules[name] for name in names if name in modules) for names in PROJECTION_NAMES)
        self.head_count = head_count
        self.attention_norm, self.mlp_norm = (child for child in layer.children() if isinstance(child, nn.LayerNorm))
        self.query_key_value = MergedLinear(*inputs)
        self.attention_output = output
        self.attention_scale = getattr(layer, "layer_scale1", nn.Identity())
        self.mlp = layer.mlp
        self.mlp_scale = getattr(layer, "layer_scale2", nn.Identity())

    def forward(self, hidden: Tensor) -> Tensor:
        queries, keys, values = (
            projected.unflatten(2, (self.head_count, -1)).transpose(1, 2)
            for projected in self.query_key_value(self.attention_norm(hidden))
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        hidden = hidden + self.attention_scale(self.attention_output(attended))
        output: Tensor = hidden + self.mlp_scale(self.mlp(self.mlp_norm(hidden)))
        return output


def _get_layers(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]


def _replace_forward(layer: nn.Module, replacement: nn.Module) -> None:
    """`layer` stays in its model, because transformers collects hidden states with hooks on the layer's class."""
    layer.forward = lambda hidden, *_, **__: replacement(hidden)


def fuse_vit_blocks(model: Any) -> None:
    """Make every block of `model` run as a `FusedVitBlock`."""
    config = getattr(model.config, "backbone_config", model.config)
    for layer in _get_layers(model):
        _replace_forward(layer, FusedVitBlock(layer, config.num_attention_heads))


def fuse_tower(tower: Any) -> None:
    """Fuse the blocks of a `Tower`. Skip the last one and SigLIP's pooling head, whose outputs it does not read."""
    fuse_vit_blocks(tower.model)
    _replace_forward(_get_layers(tower.model)[-1], nn.Identity())
    for module in tower.model.modules():
        if hasattr(module, "use_head"):
            module.use_head = False
