"""The network that a run starts from: a checkpoint, pretrained parts, or new layers behind encoders of our own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from autofly import parallel
from autofly.checkpoint import Checkpoint
from autofly.errors import InputError
from autofly.model import prompt
from autofly.model.action_tokens import BINS
from autofly.model.config import Grounding, ModelConfig
from autofly.model.network import EMBEDDINGS, Network, load_stage
from autofly.model.sources import Source
from autofly.training import loop, perception, pretrained, sentences
from autofly.training.recipe import Recipe
from autofly.world import expert, targets

PARTS = ("depth", "vision")
STOP_WITHIN = round(expert.STOP_DISTANCE + 0.2, 2)
"""The drone still moves when it decides."""

Encoders = list[dict[str, Tensor]]


def donor(recipe: Recipe) -> Checkpoint | None:
    """The checkpoint that gives all weights, or the encoders."""
    if not (name := recipe.init or recipe.encoders):
        return None
    opened = Checkpoint.open(name) if recipe.init else Checkpoint.open_generator(name)
    config = opened.config
    if not recipe.init and config.large:
        raise InputError(f"encoders takes a checkpoint of nano's kind, and {recipe.encoders} has pretrained parts")
    if recipe.init and recipe.encoders and not config.grounding:
        raise InputError(f"{recipe.init} keeps its own depth generator")
    if recipe.init and recipe.encoders:
        Checkpoint.open(recipe.init, recipe.encoders)  # raises now, and not in a worker, if the generator does not fit
    if recipe.init and bool(recipe.llm) != bool(config.pretrained):
        fitting = "base or paper" if config.pretrained else "fine-tune"
        raise InputError(f"this recipe is for another kind of model than {recipe.init}; take {fitting}")
    if recipe.encoders and recipe.llm and recipe.camera != (config.camera.width, config.camera.height):
        raise InputError(f"the depth generator of {recipe.encoders} is for another camera than the recipe's")
    return opened


def _perceive(
    recipe: Recipe, folder: Path, precision: loop.Precision | None, config: ModelConfig, threads: int, part: str
) -> dict[str, Tensor]:
    loop.narrate()
    torch.set_num_threads(threads)
    return perception.train(loop.engine(precision), part, config, recipe, folder)


def train_encoders(
    recipe: Recipe, folder: Path, precision: loop.Precision | None, workers: int, config: ModelConfig
) -> Encoders:
    """Side by side, two small networks use a processor's cores better than in turn."""
    accelerator = loop.engine(precision)
    apart = 2 if accelerator.num_processes == 1 and accelerator.device.type == "cpu" else 1
    perceive = partial(_perceive, recipe, folder, precision, config, max(1, workers // apart))
    return list(parallel.spread(perceive, PARTS, min(apart, workers)))


def _grounded(given: Checkpoint, grounding: Grounding) -> tuple[Network, Tokenizer]:
    """`given`'s projector and LLM behind a new grounder. The LLM keeps no words: SigLIP reads them.

    Unless `grounding` names Depth Anything, the depth head is that of `small`.
    """
    siglip, reserved = Source.of(grounding.siglip), prompt.UNKNOWN + 1
    parts = {"siglip": siglip.pinned, "depth": grounding.depth and Source.of(grounding.depth).pinned}
    shipped = None if grounding.depth else Checkpoint.open("small")
    form = {
        "grounding": grounding.model_copy(update=parts | {"width": siglip.config().vision_config.hidden_size}),
        "vocabulary": reserved + BINS,
        "mean_speed": True,
        "depth_head": shipped and shipped.config.depth_head,
        "depth_validation": shipped and shipped.config.depth_validation,
    }
    whole, weights = Network(given.config.model_copy(update=form)), Network.load(given).state_dict()
    weights[EMBEDDINGS] = torch.cat([weights[EMBEDDINGS][:reserved], weights[EMBEDDINGS][-BINS:]])
    whole.load_state_dict({key: value for key, value in weights.items() if not key.startswith(PARTS)}, strict=False)
    if shipped:
        whole.depth = load_stage(shipped, "depth")
    return whole, Tokenizer.from_file(str(siglip.file("tokenizer.json")))


def network(
    recipe: Recipe, given: Checkpoint | None, tasks: list[str], new_encoders: Callable[[ModelConfig], Encoders]
) -> tuple[Network, Tokenizer]:
    """A vocabulary of our own gets a token for every word of `tasks`."""
    if given and recipe.init:
        whole, words = Network.load(given), given.tokenizer()
        if not given.config.large:
            words = prompt.extended(words, tasks)
            whole = whole.with_vocabulary(words.get_vocab_size() + BINS)
        torch.manual_seed(recipe.seed)
        return whole, words
    if given and recipe.grounding:
        torch.manual_seed(recipe.seed)
        return _grounded(given, recipe.grounding)
    words = prompt.extended(sentences.tokenizer(), tasks)
    plain = ModelConfig(colours=tuple(targets.COLOURS), categories=targets.CATEGORIES, vocabulary=BINS)
    form = {
        "vocabulary": words.get_vocab_size() + BINS,
        "switches": recipe.switches,
        "depth_fusion": recipe.depth_fusion,
        "stop_within": STOP_WITHIN,
        "median_turn": recipe.switches.one_pass,
    }
    config = (given.config if given else plain).model_copy(update=form)
    if recipe.llm:
        torch.manual_seed(recipe.seed)
        whole, words = pretrained.assemble(recipe, config)
        if given:
            whole.depth = load_stage(given, "depth")
        return whole, words
    encoders = [load_stage(given, part).state_dict() for part in PARTS] if given else new_encoders(config)
    torch.manual_seed(recipe.seed)
    return Network(config).with_encoders(*encoders), words
