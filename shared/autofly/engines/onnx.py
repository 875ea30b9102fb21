"""ONNX Runtime: on the processor in fp32 or int8, and on an NVIDIA GPU with CUDA or TensorRT."""

import importlib
from pathlib import Path

import numpy as np
import onnxruntime

from autofly import folders, pulled
from autofly.arrays import Array
from autofly.checkpoint import Checkpoint, graph
from autofly.engines import Engine, Runtime
from autofly.errors import CheckpointError, ServiceError
from autofly.model.prompt import MAX_WORDS

CPU, CUDA, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))


def _tensorrt_options(checkpoint: Checkpoint, stage: str) -> dict[str, object]:
    """Building takes minutes, so what is built is kept, and covers every length of instruction at once."""
    from importlib import metadata  # it is slow to import

    importlib.import_module("tensorrt_libs")  # which loads them
    version = metadata.version("tensorrt-cu13-libs")
    cache = folders.cache() / f"tensorrt-{version}" / checkpoint.card().checkpoint / stage
    cache.mkdir(parents=True, exist_ok=True)
    options: dict[str, object] = {
        "trt_fp16_enable": True,
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(cache),
    }
    if stage == "decoder":
        config = checkpoint.config
        usual = (1, 16) if config.keeps_instruction else (16, 0)
        for bound, (words, past) in {"min": (1, 0), "opt": usual, "max": (MAX_WORDS + 1, MAX_WORDS)}.items():
            shapes = {"words": (words,)} | ({"past": config.llm.past(past)} if config.keeps_instruction else {})
            stated = (f"{name}:1x{'x'.join(map(str, shape))}" for name, shape in shapes.items())
            options[f"trt_profile_{bound}_shapes"] = ",".join(stated)
    return options


def _graph(checkpoint: Checkpoint, stage: str, runtime: Runtime) -> Path:
    int8, config = runtime.name(checkpoint) == "onnx-int8", checkpoint.config
    if stage in pulled.parts(config):
        return pulled.fetch(config, stage) / graph(stage, int8)
    int8 &= not config.grounding  # its own layers are too small to gain by it
    if not checkpoint.has_graphs(int8):
        fix = "autofly export" + " --int8" * int8
        raise CheckpointError(f"{checkpoint.folder} has no graphs for {runtime.engine}; `{fix}` writes them")
    return checkpoint.folder / graph(stage, int8 and graph(stage, int8) in checkpoint.manifest.files)


def start(checkpoint: Checkpoint, stage: str, runtime: Runtime) -> Engine:
    provider = TENSORRT if runtime.engine == "tensorrt" else CUDA if runtime.device == "gpu" else CPU
    if provider not in onnxruntime.get_available_providers():
        raise ServiceError("this ONNX Runtime has no CUDA; install the `gpu` extra in place of `cpu`")
    if provider != CPU:
        onnxruntime.preload_dlls()  # CUDA and cuDNN from their wheels
    providers = [(TENSORRT, _tensorrt_options(checkpoint, stage)), CUDA] if provider == TENSORRT else [provider]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = runtime.threads_for(checkpoint)
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the next stage needs the cores
    session = onnxruntime.InferenceSession(_graph(checkpoint, stage, runtime), options, providers=providers)
    session.disable_fallback()
    if provider not in session.get_providers():
        raise ServiceError(f"ONNX Runtime could not start its {provider}; `autofly doctor` says what is missing")
    return _running(session)


def on_the_processor(file: str | Path) -> Engine:
    return _running(onnxruntime.InferenceSession(file, providers=[CPU]))


def _running(session: onnxruntime.InferenceSession) -> Engine:
    outputs = [output.name for output in session.get_outputs()]

    def run(**inputs: Array) -> list[Array]:
        batch = {name: (a.astype(np.float32) if a.dtype == np.float16 else a)[None] for name, a in inputs.items()}
        return [output[0] for output in session.run(outputs, batch)]

    return run
