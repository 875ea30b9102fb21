"""How much of the pretrained parts is trained, and how that is made to fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import peft
import torch
from torch import nn
from transformers import PreTrainedModel

from autofly.training.imitation import Learner
from autofly.training.recipe import Recipe

NEW = ("depth_projector", "lora_", "projector.place", "decoder.state", "decoder.queries", "decoder.head", "heads.")
"""In the names of the weights that no pretrained part brings. They learn at the depth projector's rate."""


def _adapted(model: PreTrainedModel, rank: int) -> peft.PeftModel:
    layers = [name for name, module in model.named_modules() if isinstance(module, nn.Linear) and "layer" in name]
    return peft.PeftModel(model, peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=layers))


@contextmanager
def tuned(learner: Learner, recipe: Recipe, number: int, bf16: bool) -> Iterator[None]:
    """For one round. LoRA is merged at its end, so that a checkpoint is the same whichever way it was trained."""
    llm = learner.decoder.llama
    towers = [module for module in learner.vision.modules() if isinstance(module, PreTrainedModel)]
    learner.requires_grad_().vision.requires_grad_(recipe.train_vision)
    trained = [llm, *towers] if recipe.train_vision else [llm]
    for model in trained if recipe.checkpointing else ():
        model.activation_checkpointing_enable()
    if recipe.lora and bf16 and not recipe.shard:
        for weight in llm.parameters():  # they are frozen, and were published in 16 bits
            weight.data = weight.data.bfloat16()
    torch.manual_seed(recipe.seed + number)
    adapters = [_adapted(model, recipe.lora) for model in trained if recipe.lora]
    yield
    learner.float()
    for adapter in adapters:
        adapter.merge_and_unload()
