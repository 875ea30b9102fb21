"""A checkpoint in plain PyTorch, as it would run with none of our tuning."""

from collections.abc import Callable
from functools import cache

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, GenerationConfig

from autofly import pulled, stages
from autofly.engines import Device, Engine
from autofly.engines.eager import Eager
from autofly.engines.replay import Replayed
from autofly.flow import STAGES
from autofly.model.action_tokens import BINS
from autofly.model.config import ModelConfig
from autofly.model.llm import ActionLLM
from autofly.model.network import Network
from autofly.stages import Stage


class _Generating(nn.Module):
    """The paper's way: one token after another from `generate`, with its cache and the whole language head.

    It is for timing. A checkpoint that was trained to answer in one pass gives other actions this way.
    """

    def __init__(self, decoder: ActionLLM) -> None:
        super().__init__()
        self.decoder, llama, count = decoder, decoder.llama, len(decoder.queries)
        with torch.device("meta"):
            self.whole = AutoModelForCausalLM.from_config(llama.config)
        setattr(self.whole, self.whole.base_model_prefix, llama)
        self.whole.lm_head = nn.Linear(llama.config.hidden_size, llama.config.vocab_size, False, dtype=llama.dtype)
        self.whole.lm_head.weight.data[decoder.first_action :][:BINS] = decoder.head.data
        self.whole.generation_config = GenerationConfig(
            max_new_tokens=count, do_sample=False, use_cache=True, output_logits=True, return_dict_in_generate=True
        )

    def forward(self, words: Tensor, tokens: Tensor, state: Tensor) -> Tensor:
        prompt = self.decoder.sequence(words, tokens, state, None)[:, : words.shape[1] + tokens.shape[1] + 1]
        logits = torch.stack(self.whole.generate(inputs_embeds=prompt).logits, 1)
        return logits[..., self.decoder.first_action :][..., :BINS]


class Baselines:
    """`plain`, and the steps from it towards our engine. All share the network's weights."""

    def __init__(self, network: Network, words: Tokenizer, device: Device, generator: Network | None = None) -> None:
        """The depth generator of `generator`, if that is given, substitutes for that of `network`."""
        place, bf16 = "cuda" if device == "gpu" else "cpu", network.decoder.llama.dtype == torch.bfloat16
        depth_network = generator or network
        owners = dict.fromkeys((pulled.DEPTH, pulled.DEPTH_FEATURES), depth_network)
        self._eager = cache(lambda part: Eager(owners.get(part, network).part(part).to(place), place, bf16))
        self._depth_config = depth_network.config
        self._config = config = network.config

        def around(start: Callable[[str], Engine], config: ModelConfig) -> dict[str, Stage]:
            configs = dict.fromkeys(STAGES, config) | {"depth": self._depth_config}
            return {name: stages.around(name, start, configs[name], words) for name in STAGES}

        whole = config.model_copy(update={"keeps_instruction": False})
        at_once = whole.model_copy(update={"switches": config.switches.model_copy(update={"one_pass": True})})
        generating = stages.Decoder(Eager(_Generating(network.decoder).to(place), place, bf16), at_once, words)
        self.ways = {
            "plain": around(self._eager, whole) | {"decoder": generating},
            "eager": around(self._eager, whole),
            "cached": around(self._eager, config),
        }
        if device == "gpu":
            self.ways["graphs"] = around(lambda part: Replayed(self._eager(part)), config)

    def modules(self) -> list[nn.Module]:
        """Those that every frame passes through."""
        parts = list(STAGES)
        if self._config.grounding:
            parts.append(pulled.PICTURES)
        if self._depth_config.depth_head:
            parts.append(pulled.DEPTH_FEATURES)
        return [self._eager(part).module for part in parts]
