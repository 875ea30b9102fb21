"""An LLM that no one GPU can hold, with its blocks shared out over several."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from autofly.model.llm import ActionLLM

ROOM = 0.85
"""Of a card's free memory, for weights."""


def cards_for(module: nn.Module) -> list[str]:
    """All that this process sees, if the module is a decoder and too large for the first. Otherwise none."""
    count, size = torch.cuda.device_count(), sum(weight.nbytes for weight in module.parameters())
    needed = isinstance(module, ActionLLM) and count > 1 and size > ROOM * torch.cuda.mem_get_info()[0]
    return [f"cuda:{index}" for index in range(count)] if needed else []


def _fetch(place: str, index: int, _: nn.Module, arguments: Any, options: dict[str, Any]) -> Any:
    if (cache := options.get("cache")) is not None:
        own = cache.layers[index]
        own.keys, own.values = own.keys.to(place), own.values.to(place)
    return tree_map_only(Tensor, lambda value: value.to(place), (arguments, options))


def span(decoder: nn.Module, places: Sequence[str]) -> None:
    """Its inputs and outputs stay at the first place."""
    llama = decoder.get_submodule("llama")
    blocks = list(llama.get_submodule("layers").children())
    llama.layers = nn.ModuleList()
    decoder.to(places[0])
    llama.layers = nn.ModuleList(blocks)
    for index, block in enumerate(blocks):
        place = places[index * len(places) // len(blocks)]
        block.to(place).register_forward_pre_hook(partial(_fetch, place, index), with_kwargs=True)
    blocks[-1].register_forward_hook(lambda _block, _inputs, hidden: hidden.to(places[0]))
