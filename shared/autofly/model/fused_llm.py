"""The decoder for inference with static shapes: merged projections, and only the output slots in the last block."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.llama.modeling_llama import repeat_kv, rotate_half

from autofly.model.fusing import MergedLinear
from autofly.model.llm import ActionLLM


class FusedLlamaBlock(nn.Module):
    """A `LlamaDecoderLayer` that shares its weights, reads a KV cache and does not update it."""

    def __init__(self, layer: Any, first_output_index: int = 0) -> None:
        """Only the positions `[first_output_index:]` get outputs. The others contribute keys and values."""
        super().__init__()
        attention = layer.self_attn
        self.first_output_index = first_output_index
        self.head_width = attention.head_dim
        self.queries_per_key = attention.num_key_value_groups
        self.attention_norm = layer.input_layernorm
        self.query_key_value = MergedLinear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.attention_output = attention.o_proj
        self.mlp_norm = layer.post_attention_layernorm
        self.gate_up = MergedLinear(layer.mlp.gate_proj, layer.mlp.up_proj)
        self.activation = layer.mlp.act_fn
        self.down = layer.mlp.down_proj

    def _compute_attention(self, hidden: Tensor, past: Tensor, mask: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        queries, keys, values = (
            projected.unflatten(2, (-1, self.head_width)).transpose(1, 2) for projected in self.query_key_value(hidden)
        )
        queries, keys = (heads * cos[:, None] + rotate_half(heads) * sin[:, None] for heads in (queries, keys))
        attended = functional.scaled_dot_product_attention(
            queries[:, :, self.first_output_index :],
            repeat_kv(torch.cat([past[:, 0], keys], 2), self.queries_per_key),
            repeat_kv(torch.cat([past[:, 1], values], 2), self.queries_per_key),
            mask[:, :, self.first_output_index :],
        )
        output: Tensor = self.attention_output(attended.transpose(1, 2).flatten(2))
        return output

    def forward(
        self, residual: Tensor, update: Tensor, past: Tensor, mask: Tensor, cos: Tensor, sin: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the next `residual` and `update`, whose sum is the hidden state.

        The addition is left to the next block, where the compiler fuses it with the first norm.
        `past` is [batch, keys or values, key heads, length, head width].
        """
        residual = residual + update
        attended = self._compute_attention(self.attention_norm(residual), past, mask, cos, sin)
        residual = residual[:, self.first_output_index :] + attended
        gate, up = self.gate_up(self.mlp_norm(residual))
        return residual, self.down(self.activation(gate) * up)


class FusedActionLLM(nn.Module):
    """An `ActionLLM` around a `LlamaModel`, with the same inputs and outputs."""

    def __init__(self, decoder: ActionLLM) -> None:
        super().__init__()
        self.decoder = decoder
        *layers, last_layer = decoder.llama.get_submodule("layers").children()
        self.blocks = nn.ModuleList(FusedLlamaBlock(layer) for layer in layers)
        self.blocks.append(FusedLlamaBlock(last_layer, first_output_index=-len(decoder.queries)))

    def forward(
        self,
        words: Tensor,
        tokens: Tensor,
        state: Tensor,
        chosen: Tensor | None = None,
        past: Tensor | None = None,
        padding: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Without a padded `past`, shapes depend on the instruction's length, and the original decoder runs."""
        if past is None or padding is None:
            return self.decoder.forward(words, tokens, state, chosen, past)
        llama = self.decoder.llama
        residual = self.decoder.sequence(words, tokens, state, chosen)
        mask, positions = self.decoder.create_mask_and_positions(words, tokens, past.shape[4], padding)
        with torch.autocast(residual.device.type, enabled=False):
            cos, sin = llama.get_submodule("rotary_emb")(residual, positions)
            update = torch.zeros_like(residual)
            for block, block_past in zip(self.blocks, past.to(residual.dtype).unbind(1), strict=True):
                residual, update = block(residual, update, block_past, mask, cos, sin)
            hidden = llama.get_submodule("norm")(residual + update)
        return self.decoder.logits(hidden)
