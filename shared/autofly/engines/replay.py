"""A module on a GPU, replayed as CUDA graphs of static shapes."""

import gc
import threading
import weakref
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from autofly.arrays import Array, Arrays
from autofly.engines.eager import Eager
from autofly.engines.gathering import Gathering
from autofly.model.prompt import MAX_WORDS

_RECORDING = threading.Lock()


@contextmanager
def _alone() -> Iterator[None]:
    """Another recording would spoil this one, and so would the collector, if it freed a graph meanwhile."""
    with _RECORDING:
        gc.disable()
        try:
            yield
        finally:
            gc.enable()


@dataclass
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Tensor]
    staged: dict[str, Tensor]
    """Their twins in pinned memory."""
    output: Tensor


def _kind(inputs: Arrays) -> Hashable:
    """Keys and values are padded, so instructions of all lengths share a graph, and a batch."""
    return tuple((name, array.shape, array.dtype) for name, array in inputs.items() if name != "past")


class Replayed:
    """Its graphs share their working memory, since only one runs at a time."""

    def __init__(self, eager: Eager, batch: int = 1) -> None:
        self._eager, self._sizes, self._gathered = eager, range(batch, 0, -1), Gathering(self._run, _kind, batch)
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self._dtype = torch.bfloat16 if eager.bf16 else torch.float32
        self._recordings: dict[Hashable, dict[int, _Recording]] = {}
        self._pasts: dict[int, Tensor] = {}
        torch.cuda.synchronize()

    def __call__(self, **inputs: Array) -> list[Array]:
        if "past" in inputs and not inputs["past"].size:  # an instruction is read once, and is not worth a graph
            return self._eager(**inputs)
        return self._gathered(**inputs)

    def _run(self, frames: Sequence[Arrays]) -> list[list[Array]]:
        with torch.cuda.stream(self._stream):
            if (kind := _kind(frames[0])) not in self._recordings:
                with _alone():
                    self._recordings[kind] = {size: self._record(frames[0], size) for size in self._sizes}
            recording = self._recordings[kind][len(frames)]
            for row, frame in enumerate(frames):
                if (past := frame.get("past")) is not None:
                    recording.inputs["past"][row, ..., -past.shape[3] :, :] = self._kept(past)
                    frame = frame | {"padding": np.array(MAX_WORDS - past.shape[3])}
                for name, staged in recording.staged.items():
                    staged.numpy()[row] = frame[name]
            for name, staged in recording.staged.items():
                recording.inputs[name].copy_(staged, non_blocking=True)
            recording.graph.replay()
            outputs = recording.output.to("cpu", non_blocking=True)
            self._stream.synchronize()
        return [[output] for output in outputs.numpy()]

    def _kept(self, past: Array) -> Tensor:
        """Megabytes, and the same all through a mission: they stay on the GPU for as long as the array lives."""
        if id(past) not in self._pasts:
            self._pasts[id(past)] = torch.tensor(past, device="cuda").to(self._dtype)
            weakref.finalize(past, self._pasts.pop, id(past))
        return self._pasts[id(past)]

    def _record(self, frame: Arrays, size: int) -> _Recording:
        small = {name: array for name, array in frame.items() if name != "past"}
        padded = {}
        if "past" in frame:
            *outer, _, width = frame["past"].shape
            padded["past"] = torch.zeros(size, *outer, MAX_WORDS, width, dtype=self._dtype, device="cuda")
            small["padding"] = np.array(0)
        staged = {name: torch.from_numpy(np.stack([array] * size)).pin_memory() for name, array in small.items()}
        inputs, graph = {name: value.cuda() for name, value in staged.items()} | padded, torch.cuda.CUDAGraph()
        self._eager.run(inputs)  # libraries choose their kernels, which they cannot do while recorded
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            output = self._eager.run(inputs)[0]
        return _Recording(graph, inputs, staged, output)
