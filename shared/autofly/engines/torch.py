"""PyTorch: eager in fp32 on the processor, and on an NVIDIA GPU in bf16, replayed as CUDA graphs."""

import os

import torch
from torch import nn
from transformers import PreTrainedModel

from autofly.checkpoint import Checkpoint
from autofly.engines import Engine, Runtime, spanning
from autofly.engines.eager import Eager
from autofly.engines.replay import Replayed
from autofly.errors import ServiceError
from autofly.model import fusing, network


def precision(checkpoint: Checkpoint, runtime: Runtime) -> torch.dtype:
    """Of its pretrained parts."""
    if runtime.device == "gpu" and not torch.cuda.is_available():
        raise ServiceError("this PyTorch finds no CUDA; `autofly doctor` says what is missing")
    prefers_bf16 = runtime.device == "gpu" and checkpoint.config.large and not runtime.full_precision
    return torch.bfloat16 if prefers_bf16 and torch.cuda.is_bf16_supported(False) else torch.float32


def _stay_in_bf16(module: nn.Module) -> None:
    """Autocast would widen and narrow again around every norm of a pretrained part."""
    for child in module.children():
        if isinstance(child, PreTrainedModel) and child.dtype == torch.bfloat16:
            child.forward = torch.autocast("cuda", enabled=False)(child.forward)
        else:
            _stay_in_bf16(child)


def engine_of(module: nn.Module, bf16: bool, runtime: Runtime) -> Engine:
    """It changes the module."""
    if runtime.device == "cpu":
        return Eager(module)
    fusing.norms(module)
    _stay_in_bf16(module)
    if cards := spanning.cards_for(module):  # a graph cannot cross between them
        spanning.span(module, cards)
        return Eager(module, "cuda", bf16)
    return Replayed(Eager(module.cuda(), "cuda", bf16), runtime.batch)


def start(checkpoint: Checkpoint, stage: str, runtime: Runtime) -> Engine:
    if runtime.threads or checkpoint.config.large:  # the setting is the whole process's
        torch.set_num_threads(runtime.threads_for(checkpoint))
    dtype = precision(checkpoint, runtime)
    if runtime.device == "gpu" and "LOCAL_RANK" in os.environ:  # a helper of one of torchrun's processes
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    return engine_of(network.load_stage(checkpoint, stage, dtype), dtype == torch.bfloat16, runtime)
