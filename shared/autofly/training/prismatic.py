"""Reads OpenVLA's and Prismatic's checkpoints, which hold timm's towers, without running any of their code."""

import json
import math
import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from huggingface_hub import snapshot_download
from torch import Tensor, nn
from transformers import MODEL_MAPPING, AutoConfig, Dinov2WithRegistersConfig, PreTrainedModel, SiglipVisionConfig

from autofly.errors import CheckpointError
from autofly.model import backbones
from autofly.model.config import Input

Weights = dict[str, Tensor]

NATIVE = {
    "llm_backbone.llm.": "language_model.",
    "vision_backbone.dino_featurizer.": "vision_backbone.featurizer.",
    "vision_backbone.siglip_featurizer.": "vision_backbone.fused_featurizer.",
    **{f"projector.projector.{2 * layer}.": f"projector.fc{layer + 1}." for layer in range(3)},
}
"""From Prismatic's own names to those of OpenVLA's release."""
DINO = {
    r"^patch_embed\.proj": "embeddings.patch_embeddings.projection",
    "^cls_token": "embeddings.cls_token",
    "^reg_token": "embeddings.register_tokens",
    "^blocks": "encoder.layer",
    r"attn\.proj": "attention.output.dense",
    r"attn\.(query|key|value)": r"attention.attention.\1",
    r"ls(\d)\.(gamma|scale_factor)": r"layer_scale\1.lambda1",
    r"^norm\.": "layernorm.",
}
SIGLIP = {
    r"^patch_embed\.proj": "embeddings.patch_embedding",
    "^blocks": "encoder.layers",
    r"attn\.proj": "self_attn.out_proj",
    r"attn\.(q|k|v)(uery|ey|alue)": r"self_attn.\1_proj",
    r"norm(\d)": r"layer_norm\1",
    r"^norm\.": "post_layernorm.",
}
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
HALVES = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}


def _under(weights: Weights, prefix: str) -> Weights:
    return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


def _renamed(weights: Weights, names: dict[str, str]) -> Weights:
    renamed = {}
    for key, value in weights.items():
        parts = zip(("query", "key", "value"), value.chunk(3), strict=True) if ".qkv." in key else [("", value)]
        for part, tensor in parts:
            name = key.replace("qkv", part)
            for old, new in names.items():
                name = re.sub(old, new, name)
            renamed[name] = tensor
    return renamed


def _tower(weights: Weights) -> tuple[Input, PreTrainedModel]:
    places, (width, _, patch, _) = weights["pos_embed"], weights["patch_embed.proj.weight"].shape
    side, inner = math.isqrt(places.shape[1]) * patch, len(weights["blocks.0.mlp.fc1.bias"])
    shape: dict[str, Any] = {
        "hidden_size": width,
        "num_hidden_layers": sum(key.endswith("attn.qkv.weight") for key in weights),
        "num_attention_heads": 16
        if width == 1152
        else max(1, width // 64),  # weights do not say; So400m is the odd one
        "image_size": side,
        "patch_size": patch,
        "hidden_act": "gelu",
    }
    config: Any
    if "reg_token" in weights:
        config, colours = Dinov2WithRegistersConfig(**shape, mlp_ratio=inner // width), IMAGENET
        extra = {
            # timm has added the class token's place to the token itself.
            "embeddings.position_embeddings": nn.functional.pad(places, (0, 0, 1, 0)),
            "embeddings.mask_token": torch.zeros(1, width),
        }
        weights = _renamed(weights, DINO) | extra
    elif "cls_token" not in weights:
        config, colours = SiglipVisionConfig(**shape, intermediate_size=inner), HALVES
        config.vision_use_head = False
        weights = _renamed(weights, SIGLIP) | {"embeddings.position_embedding.weight": places[0]}
    else:
        raise CheckpointError("only Prismatic's SigLIP and DINOv2 towers can be read")
    return Input(height=side, width=side, **colours), _model(config, weights)


def _model(config: Any, weights: Weights) -> PreTrainedModel:
    return backbones.load(MODEL_MAPPING[type(config)], None, config=config, state_dict=weights)


@dataclass(frozen=True)
class Vlm:
    weights: Weights
    text_config: Any
    """None in Prismatic's own files."""

    def towers(self) -> list[tuple[Input, PreTrainedModel]]:
        """None where they were frozen, and so not stored."""
        found = (_under(self.weights, f"vision_backbone.{name}.") for name in ("featurizer", "fused_featurizer"))
        return [_tower(weights) for weights in found if weights]

    def llm(self, config: Any) -> PreTrainedModel:
        weights = _under(self.weights, "language_model.model.")
        config.vocab_size = len(weights["embed_tokens.weight"])  # it is padded beyond the tokenizer's
        return _model(config, weights)

    def fill(self, mlp: nn.Module) -> None:
        stored = _under(self.weights, "projector.fc")
        try:
            mlp.load_state_dict({f"{2 * int(key[0]) - 2}{key[1:]}": value for key, value in stored.items()})
        except RuntimeError:
            raise CheckpointError(
                "the VLM's projector is for other towers than those in `vision`, DINOv2 first"
            ) from None


def read(name: str, revision: str | None) -> Vlm:
    """OpenVLA's folder or Hugging Face id, or Prismatic's `.pt` file."""
    path, text_config, weights = Path(name), None, {}
    if path.is_file():
        try:
            stored = torch.load(path, "cpu", weights_only=True, mmap=True)
        except pickle.UnpicklingError:
            raise CheckpointError(f"{name} holds more than weights, and is not opened") from None
        for part, tensors in stored.get("model", {}).items() if isinstance(stored, dict) else ():
            for key, value in tensors.items():
                key = f"{part}.{key}"
                weights[next((key.replace(old, new) for old, new in NATIVE.items() if key.startswith(old)), key)] = (
                    value
                )
    else:
        if not path.is_dir():
            path = Path(snapshot_download(name, revision=revision, allow_patterns=["*.safetensors", "config.json"]))
        text_config = AutoConfig.for_model(**json.loads((path / "config.json").read_bytes())["text_config"])
        for file in path.glob("*.safetensors"):
            weights |= safetensors.torch.load_file(file)
    if not {"language_model.model.embed_tokens.weight", "projector.fc1.weight"} <= weights.keys():
        raise CheckpointError(f"{name} is not a checkpoint of OpenVLA or Prismatic")
    return Vlm(weights, text_config)
