"""Fewer operators for what transformers spells out in a block."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel
from transformers.models.llama.modeling_llama import LlamaAttention, LlamaRMSNorm

OPSET = 23
"""The first of ONNX's that has them."""


def twin(module: nn.Module) -> nn.Module:
    """A copy to change, which shares the weights."""
    return copy.deepcopy(module, {id(weight): weight for weight in module.parameters()})


class MergedLinear(nn.Module):
    """Linear layers that share an input, computed as one matrix product."""

    def __init__(self, *layers: nn.Linear) -> None:
        """The parameters of `layers` become views of the merged ones, so the layers still work and cost no memory."""
        super().__init__()
        self.output_widths = [layer.out_features for layer in layers]
        self.weight = self._merge_parameters([layer.weight for layer in layers])
        has_bias = layers[0].bias is not None
        self.bias = self._merge_parameters([layer.bias for layer in layers]) if has_bias else None
        torch.cuda.empty_cache()  # the freed blocks are too small to reuse, and would add up to 9 GB for a 7B LLM

    def _merge_parameters(self, parameters: Sequence[Tensor]) -> nn.Parameter:
        merged = torch.cat([parameter.detach() for parameter in parameters])
        for parameter, view in zip(parameters, merged.split(self.output_widths), strict=True):
            parameter.data = view
        return nn.Parameter(merged, requires_grad=False)

    def forward(self, hidden: Tensor) -> Sequence[Tensor]:
        """Return each layer's output."""
        outputs: Sequence[Tensor] = functional.linear(hidden, self.weight, self.bias).split(self.output_widths, -1)
        return outputs


def _all_to_all(
    _module: nn.Module, queries: Tensor, keys: Tensor, values: Tensor, *_: object, **options: Any
) -> tuple[Tensor, None]:
    scale = options.get("scaling") or queries.shape[3] ** -0.5
    return (((queries @ keys.mT) * scale).softmax(3) @ values).transpose(1, 2), None


def unmasked(encoder: nn.Module) -> nn.Module:
    """A twin to export. transformers would give each token a mask that hides nothing, and guard against empty rows."""
    AttentionInterface.register("all_to_all", _all_to_all)
    for model in (encoder := twin(encoder)).modules():
        if isinstance(model, PreTrainedModel):
            model.config._attn_implementation = "all_to_all"
    return encoder


def norms(module: nn.Module) -> None:
    for name, norm in list(module.named_modules()):
        if isinstance(norm, LlamaRMSNorm):
            fused = nn.RMSNorm(len(norm.weight), norm.variance_epsilon)
            fused.weight = norm.weight
            module.set_submodule(name, fused)


class _Attention(nn.Module):
    """It is causal, and takes no mask: in flight no words are padded."""

    def __init__(self, own: Any) -> None:
        super().__init__()
        self.own: Any = own

    def forward(
        self, hidden_states: Tensor, position_embeddings: tuple[Tensor, Tensor], cache: Any, **_: object
    ) -> tuple[Tensor, None]:
        own, heads, key_heads = self.own, self.own.config.num_attention_heads, self.own.config.num_key_value_heads
        cos, sin = (table[..., : own.head_dim // 2] for table in position_embeddings)
        queries = torch.onnx.ops.rotary_embedding(own.q_proj(hidden_states), cos, sin, num_heads=heads)
        keys = torch.onnx.ops.rotary_embedding(own.k_proj(hidden_states), cos, sin, num_heads=key_heads)
        kept = cache.layers[own.layer_idx]
        mixed, kept.keys, kept.values, _scores = torch.onnx.ops.attention(
            *(queries, keys, own.v_proj(hidden_states), None, kept.keys, kept.values),
            is_causal=True,
            q_num_heads=heads,
            kv_num_heads=key_heads,
        )
        return own.o_proj(mixed), None


def attention(module: nn.Module) -> None:
    """For the export of a decoder that keeps its instruction."""
    for name, own in list(module.named_modules()):
        if isinstance(own, LlamaAttention):
            module.set_submodule(name, _Attention(own))
