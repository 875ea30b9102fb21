"""Selects the fused implementation of a stage."""

from torch import nn
from transformers import LlamaModel

from autofly.engines.compilation import compile_blocks
from autofly.model import fusing
from autofly.model.backbones import DepthAnything, FusedVision
from autofly.model.fused_llm import FusedActionLLM
from autofly.model.fused_vit import fuse_tower, fuse_vit_blocks
from autofly.model.llm import ActionLLM


def fuse_stage(module: nn.Module) -> nn.Module:
    """Return an equivalent of `module` with fewer kernels. `module` is modified, and must be on its final device.

    Weights move to new memory, so no CUDA graph that reads them may exist yet.
    """
    if isinstance(module, ActionLLM) and isinstance(module.llama, LlamaModel):
        fusing.norms(module)
        decoder = FusedActionLLM(module)
        if module.head.is_cuda:
            compile_blocks(decoder.blocks[:-1], "cuda")  # the last block's shapes would need a second compilation
        return decoder
    if isinstance(module, DepthAnything):
        fuse_vit_blocks(module.model)
    if isinstance(module, FusedVision):
        for tower in module.towers:
            fuse_tower(tower)
    return module
