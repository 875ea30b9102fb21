"""Puts a network together from the pretrained parts that a recipe names."""

from typing import Any

from tokenizers import Tokenizer
from transformers import (
    AutoModel,
    PreTrainedModel,
)

from autofly.checkpoint import is_published_depth_anything
from autofly.errors import InputError
from autofly.images import Camera
from autofly.model import network
from autofly.model.config import Input, LLMSize, ModelConfig, Pretrained
from autofly.model.network import Network
from autofly.model.sources import Source, depth_anything
from autofly.training import prismatic
from autofly.training.recipe import Recipe

TOWERS = ("siglip_vision_model", "clip_vision_model", "dinov2", "dinov2_with_registers")


def tower(source: Source) -> tuple[Input, PreTrainedModel]:
    whole = source.config()
    config = getattr(whole, "vision_config", whole)
    if config.model_type not in TOWERS:
        raise InputError(f"{source.name} is {whole.model_type}, and not SigLIP, SigLIP 2 of fixed size, CLIP or DINOv2")
    return source.input(), source.model(AutoModel, config)


def _size(llm: Any) -> LLMSize:
    try:
        heads = llm.num_attention_heads
        return LLMSize(
            width=llm.hidden_size,
            layers=llm.num_hidden_layers,
            heads=heads,
            feed_forward=llm.intermediate_size,
            key_heads=llm.num_key_value_heads,
            head_width=getattr(llm, "head_dim", None) or llm.hidden_size // heads,
        )
    except AttributeError:
        raise InputError(f"the LLM is {llm.model_type}, which is not of Llama's kind") from None


def network_of(
    plain: ModelConfig,
    depth: tuple[Input, PreTrainedModel] | None,
    towers: list[tuple[Input, PreTrainedModel]],
    llm: PreTrainedModel,
    bands: int,
) -> Network:
    form = Pretrained(
        depth=depth[0] if depth else None,
        towers=tuple(wanted for wanted, _ in towers),
        vision_width=sum(model.config.hidden_size for _, model in towers),
        bands=bands,
    )
    changes = {"pretrained": form, "llm": _size(llm.config)}
    parts = {network.TOWER.format(index): model for index, (_, model) in enumerate(towers)} | {network.LLM: llm}
    if depth:
        parts[network.DEPTH] = depth[1]
    return Network(plain.model_copy(update=changes), parts.__getitem__)


def assemble(recipe: Recipe, plain: ModelConfig) -> tuple[Network, Tokenizer]:
    """`plain` has all of the config that the parts do not decide."""
    assert recipe.llm
    camera = Camera(*recipe.camera)
    depth = None if recipe.encoders else depth_anything(Source.of(recipe.depth), camera, recipe.depth_side)
    vlm, speaker = None, Source.of(recipe.llm)
    if recipe.vlm:
        with (origin := Source.of(recipe.vlm)).blamed():
            vlm = prismatic.read(origin.name, origin.revision)
        speaker = origin if vlm.text_config else speaker
    config = (vlm and vlm.text_config) or speaker.config()
    _size(config)
    words, vocabulary = speaker.tokenizer(config)
    llm = vlm.llm(config) if vlm else speaker.model(AutoModel, config)
    towers = (vlm and vlm.towers()) or [tower(Source.of(name)) for name in recipe.vision]
    shaped = plain.model_copy(update={"camera": camera, "vocabulary": vocabulary})
    if depth and is_published_depth_anything(Source.of(recipe.depth).pinned):
        shaped = shaped.model_copy(update={"depth_domain": "real"})
    assembled = network_of(shaped, depth, towers, llm, recipe.bands)
    if vlm:
        vlm.fill(assembled.projector.mlp)
    return assembled, words
