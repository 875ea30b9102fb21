"""The four trainable parts together, and their way into and out of a checkpoint's weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoModelForDepthEstimation, PreTrainedModel

from autofly import pulled
from autofly.checkpoint import WEIGHTS, Checkpoint
from autofly.flow import STAGES
from autofly.model import backbones, frozen
from autofly.model.action_tokens import BINS
from autofly.model.config import ModelConfig
from autofly.model.depth_generator import DepthGenerator
from autofly.model.depth_head import DepthHead
from autofly.model.grounder import Grounder
from autofly.model.llm import ActionLLM
from autofly.model.prompt import UNKNOWN
from autofly.model.siamese_projector import SiameseProjector
from autofly.model.vision_encoder import VisionEncoder

Backbones = Callable[[str], PreTrainedModel]
"""Gives a pretrained part by its place in the network, which is also its folder in a checkpoint."""
DEPTH, TOWER, LLM = "depth.model", "vision.towers.{}.model", "decoder.llama"
EMBEDDINGS = f"{LLM}.embed_tokens.weight"


def _places(config: ModelConfig) -> list[str]:
    if not config.pretrained:
        return []
    towers = [TOWER.format(index) for index in range(len(config.pretrained.towers))]
    return [*[DEPTH] * bool(config.pretrained.depth), *towers, LLM]


def _build(stage: str, config: ModelConfig, given: Backbones | None) -> nn.Module:
    if stage == "projector":
        return SiameseProjector(config)
    if stage == "depth" and config.depth_head:
        return DepthHead(config.camera, config.depth_head)
    if config.grounding and stage != "decoder":
        return Grounder(config) if stage == "vision" else nn.Identity()
    if not (config.pretrained and given):
        return DepthGenerator() if stage == "depth" else {"vision": VisionEncoder, "decoder": ActionLLM}[stage](config)
    if stage == "depth":
        wanted = config.pretrained.depth
        return backbones.DepthAnything(config.camera, wanted, given(DEPTH)) if wanted else DepthGenerator()
    if stage == "vision":
        return backbones.FusedVision(config, [given(place) for place in _places(config) if place.startswith(stage)])
    return ActionLLM(config, given(LLM))


def _stored(checkpoint: Checkpoint, dtype: torch.dtype, place: str) -> PreTrainedModel:
    return backbones.load(
        AutoModelForDepthEstimation if place == DEPTH else AutoModel, checkpoint.folder / place, dtype=dtype
    )


def _own(weights: dict[str, Tensor], config: ModelConfig) -> dict[str, Tensor]:
    theirs = tuple(f"{place}." for place in _places(config))
    return {key: value for key, value in weights.items() if not key.startswith(theirs)}


def _restore(stages: nn.Module, checkpoint: Checkpoint) -> None:
    stored, weights = safetensors.torch.load(checkpoint.read(WEIGHTS)), stages.state_dict()
    stages.load_state_dict({key: stored[key] for key in _own(weights, checkpoint.config)}, strict=False)


def load_stage(checkpoint: Checkpoint, stage: str, dtype: torch.dtype = torch.float32) -> nn.Module:
    """Or one of its backbones. `dtype` is that of the pretrained parts."""
    if stage in pulled.parts(checkpoint.config):
        return frozen.load(checkpoint.config, stage, dtype)
    module = _build(stage, checkpoint.config, partial(_stored, checkpoint, dtype))
    _restore(nn.ModuleDict({stage: module}), checkpoint)
    return module.eval()


class Network(nn.Module):
    """Its four attributes are named after the four stages."""

    depth: nn.Module
    vision: nn.Module
    projector: SiameseProjector
    decoder: ActionLLM

    def __init__(self, config: ModelConfig, given: Backbones | None = None) -> None:
        super().__init__()
        self.config = config
        for stage in STAGES:
            self.add_module(stage, _build(stage, config, given))

    @classmethod
    def load(cls, checkpoint: Checkpoint, dtype: torch.dtype = torch.float32) -> "Network":
        network = cls(checkpoint.config, partial(_stored, checkpoint, dtype))
        _restore(network, checkpoint)
        return network.eval()

    def part(self, name: str) -> nn.Module:
        """A stage, or a frozen backbone, which is loaded only now."""
        if name in pulled.parts(self.config):
            return frozen.load(self.config, name, self.decoder.llama.dtype)
        return self.get_submodule(name)

    def with_encoders(self, depth: dict[str, Tensor], vision: dict[str, Tensor]) -> "Network":
        self.depth.load_state_dict(depth)
        for module in self.modules():
            if isinstance(module, VisionEncoder):
                module.load_state_dict(vision)
        return self

    def with_vocabulary(self, size: int) -> "Network":
        """With more words between the old ones and the actions. Each starts as the unknown word."""
        weights, key = self.state_dict(), EMBEDDINGS
        new = weights[key][UNKNOWN].expand(size - self.config.vocabulary, -1)
        weights[key] = torch.cat([weights[key][:-BINS], new, weights[key][-BINS:]])
        grown = Network(self.config.model_copy(update={"vocabulary": size}))
        grown.load_state_dict(weights)
        return grown.eval()

    def write_weights(self, folder: Path) -> None:
        """Pretrained parts are in transformers' own format, which outlives the names that it gives them in memory."""
        for place in _places(self.config):
            model = self.get_submodule(place)
            assert isinstance(model, PreTrainedModel)
            model.save_pretrained(folder / place)
        own = {key: value.contiguous() for key, value in _own(self.state_dict(), self.config).items()}
        (folder / WEIGHTS).write_bytes(safetensors.torch.save(own))
