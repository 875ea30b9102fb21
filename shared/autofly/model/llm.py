"""The Llama-architecture LLM that reads instruction, state and picture tokens, and gives the action tokens' logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import DynamicCache, LlamaConfig, LlamaModel, PreTrainedModel

from autofly.model.action_tokens import BINS, ActionTokenizer
from autofly.model.config import ModelConfig
from autofly.model.memory import STATE_WIDTH
from autofly.model.prompt import PAD


def _from_nothing(config: ModelConfig) -> LlamaModel:
    size = config.llm
    llama = LlamaModel(
        LlamaConfig(
            vocab_size=config.vocabulary,
            hidden_size=size.width,
            intermediate_size=size.feed_forward,
            num_hidden_layers=size.layers,
            num_attention_heads=size.heads,
            initializer_range=0.06,
        )
    )
    llama.set_attn_implementation("eager")  # at this size the fused kernel trains at half the speed in bf16
    return llama


class ActionLLM(nn.Module):
    def __init__(self, config: ModelConfig, pretrained: PreTrainedModel | None = None) -> None:
        super().__init__()
        size, self.switches, self.first_action = config.llm, config.switches, config.vocabulary - BINS
        self.llama = _from_nothing(config) if pretrained is None else pretrained
        self.state = nn.Sequential(nn.Linear(STATE_WIDTH, size.width), nn.GELU(), nn.Linear(size.width, size.width))
        self.queries = nn.Parameter(0.1 * torch.randn(len(ActionTokenizer(config).slots), size.width))
        # The rows of the language head that belong to the action ids: no word can be chosen as an action.
        # Neighbouring bins mean nearly the same, and start nearly the same.
        waves = torch.linspace(0, 1, BINS)[:, None] * torch.randn(size.width) * 14 + torch.rand(size.width) * 6.3
        self.head = nn.Parameter(0.06 * (96 / size.width) ** 0.5 * torch.sin(waves))
        if pretrained is not None:  # it starts by seeing the picture as it was taught to
            for weight in self.state[-1].parameters():
                nn.init.zeros_(weight)

    def sequence(self, words: Tensor, tokens: Tensor, state: Tensor, chosen: Tensor | None) -> Tensor:
        """The LLM's input, with the output slots last. Token by token, `chosen` holds the bins of all but the last."""
        embed, situation = self.llama.get_input_embeddings(), self.state(state)[:, None]
        slots = self.queries.expand(len(tokens), -1, -1)
        if chosen is not None:
            slots = torch.cat([slots[:, :1], slots[:, 1:] + embed(chosen + self.first_action)], 1)
        # Every token gets the state too: a column can then weigh its own bearing against the goal's at once.
        parts = [embed(words), tokens + situation]
        ordered = parts if self.switches.instruction_first else parts[::-1]
        return torch.cat([*ordered, slots + situation], dim=1).to(self.llama.dtype)

    def create_mask_and_positions(
        self, words: Tensor, tokens: Tensor, past_length: int, padding: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the additive causal attention mask and the position ids of `sequence(words, tokens, ...)`.

        The sequence follows `past_length` cached keys, of which the first `padding[row]` are masked.
        """
        start = 0 if self.switches.instruction_first else tokens.shape[1]
        end = len(self.queries) + (tokens.shape[1] if self.switches.instruction_first else 0)
        real = functional.pad((words != PAD).long(), (start, end), value=1)
        order = torch.arange(real.shape[1], device=words.device)
        visible = (order[:, None] > order) & real.bool()[:, None, None] | (order[:, None] == order)
        mask = functional.pad(torch.where(visible, 0.0, -1e9), (past_length, 0))
        positions = real.cumsum(1) + past_length
        if padding is not None:
            blank = torch.arange(mask.shape[3], device=words.device) < padding[:, None]
            mask = mask.masked_fill(blank[:, None, None], -1e9)
            positions = positions - padding[:, None]
        return mask.to(self.llama.dtype), positions

    def read(
        self,
        words: Tensor,
        tokens: Tensor,
        state: Tensor,
        chosen: Tensor | None,
        earlier: DynamicCache | None = None,
        padding: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The last hidden states at the picture's tokens, and at the output slots.

        `words` may be left-padded. So may `earlier`, by as many places as `padding` says for each row.
        """
        sequence = self.sequence(words, tokens, state, chosen)
        past_length = 0 if earlier is None else earlier.get_seq_length()
        mask, positions = self.create_mask_and_positions(words, tokens, past_length, padding)
        hidden = self.llama(None, mask, positions, earlier, sequence, use_cache=False).last_hidden_state
        start = words.shape[1] if self.switches.instruction_first else 0
        return hidden[:, start : start + tokens.shape[1]], hidden[:, -len(self.queries) :]

    def logits(self, hidden: Tensor) -> Tensor:
        with torch.autocast(hidden.device.type, enabled=False):  # in bf16, neighbouring bins would tie
            return hidden.float() @ self.head.T

    def forward(
        self,
        words: Tensor,
        tokens: Tensor,
        state: Tensor,
        chosen: Tensor | None = None,
        past: Tensor | None = None,
        padding: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The logits, [batch, slots, 256]. Given unpadded keys and values of earlier words, also those of `words`."""
        if past is None:
            return self.logits(self.read(words, tokens, state, chosen)[1])
        flat = past.to(self.llama.dtype).flatten(1, 3).split(past.shape[3], 1)
        cache = DynamicCache(list(zip(flat[::2], flat[1::2], strict=True)))
        logits = self.logits(self.read(words, tokens, state, chosen, cache, padding)[1])
        if padding is not None:
            return logits
        every = torch.cat([part.to(past.device) for keys, values, *_ in cache for part in (keys, values)], 1)
        return logits, every.narrow(2, past.shape[4], words.shape[1]).unflatten(1, past.shape[1:4])
