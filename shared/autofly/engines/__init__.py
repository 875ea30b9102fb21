"""What runs a stage's network, and which of them is used."""

import importlib
import importlib.util
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, get_args

from autofly.errors import InputError

if TYPE_CHECKING:
    from autofly.arrays import Array
    from autofly.checkpoint import Checkpoint

Device = Literal["cpu", "gpu"]
Name = Literal["onnx", "onnx-int8", "tensorrt", "torch"]

# ONNX Runtime reports to Microsoft from the moment that it is imported. Its own call to stop that comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Engine(Protocol):
    def __call__(self, **inputs: "Array") -> "list[Array]":
        """One frame's outputs. Arrays go in and out without the batch axis."""


@dataclass(frozen=True)
class Runtime:
    device: Device = "cpu"
    engine: Name | None = None
    """Left out, it is the best that the checkpoint and this machine allow."""
    threads: int | None = None
    """For one stage. Left out, a pretrained backbone takes every core, and one of `nano`'s small networks takes one."""
    batch: int = 1
    """The most frames that PyTorch runs together on a GPU, where several threads call a stage."""
    full_precision: bool = False
    """Whether the default engine is held to fp32, in place of int8 on a CPU or bf16 on a GPU."""

    def __post_init__(self) -> None:
        for value, choices in ((self.device, get_args(Device)), (self.engine or "onnx", get_args(Name))):
            if value not in choices:
                raise InputError(f"{value!r} is not one of {', '.join(choices)}")
        needs = {"onnx-int8": "cpu", "tensorrt": "gpu"}.get(self.engine or "", self.device)
        if needs != self.device:
            raise InputError(f"the engine {self.engine} needs the device {needs}")

    def name(self, checkpoint: "Checkpoint") -> Name:
        if self.engine:
            return self.engine
        large_on_gpu = self.device == "gpu" and checkpoint.config.large and importlib.util.find_spec("torch")
        if large_on_gpu or not checkpoint.has_graphs():
            return "torch"
        # Before format 4, int8 had one scale for a whole tensor, and was too coarse to be a default.
        int8 = checkpoint.config.grounding or (checkpoint.has_graphs(int8=True) and checkpoint.manifest.format > 3)
        return "onnx-int8" if int8 and self.device == "cpu" and not self.full_precision else "onnx"

    def has_reduced_precision(self, checkpoint: "Checkpoint") -> bool:
        """Return whether the default engine for `checkpoint` may compute in int8 or bf16."""
        is_large_on_gpu = self.device == "gpu" and checkpoint.config.large and self.library(checkpoint) == "torch"
        return not self.full_precision and (is_large_on_gpu or self.name(checkpoint) == "onnx-int8")

    def library(self, checkpoint: "Checkpoint") -> str:
        return "torch" if self.name(checkpoint) == "torch" else "onnx"

    def threads_for(self, checkpoint: "Checkpoint") -> int:
        from autofly import parallel

        return self.threads or (parallel.cores() if checkpoint.config.large else 1)

    def batch_for(self, checkpoint: "Checkpoint") -> int:
        return self.batch if self.device == "gpu" and self.library(checkpoint) == "torch" else 1

    def start(self, checkpoint: "Checkpoint", stage: str) -> Engine:
        """`stage` may also name a backbone."""
        # By name, since a machine need have only one of the two libraries.
        module = importlib.import_module(f"{__name__}.{self.library(checkpoint)}")
        engine: Engine = module.start(checkpoint, stage, self)
        return engine


DEFAULT = Runtime()
