"""Checks and times the GPU's engines, with no download and no services: `python -m autofly.speed.gpu`.

`paper` and `small`'s backbones have random weights, which serve for timing and for comparing engines.
"""

import json
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import transformers as hf

from autofly import loading, reference, stages
from autofly.arrays import Arrays
from autofly.checkpoint import Checkpoint
from autofly.engines import Device, Engine, Name, Runtime, spanning
from autofly.engines.eager import Eager
from autofly.engines.stage_fusion import fuse_stage
from autofly.engines.torch import engine_of
from autofly.errors import AutoFlyError, describe
from autofly.flow import STAGES
from autofly.images import Camera
from autofly.model import fusing
from autofly.model.config import Input, ModelConfig
from autofly.model.network import Network, load_stage
from autofly.policy import Policy
from autofly.speed import floor, timing
from autofly.speed.baselines import Baselines
from autofly.speed.percentiles import percentiles_ms
from autofly.stages import Stage
from autofly.training import pretrained, prismatic

ENGINES: tuple[Name, ...] = ("torch", "onnx", "tensorrt")
BATCH, FLOWN = 4, 20


def random_depth_anything(config: Any = None) -> Any:
    model = hf.DepthAnythingForDepthEstimation(config or hf.DepthAnythingConfig())
    for layer in model.modules():  # as it is made, it gives zero everywhere
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    model.head.conv3.weight.data.abs_()
    return model


def paper(plain: ModelConfig) -> Network:
    def made(kind: Any, config: Any) -> Any:
        with torch.device("cuda"):
            return kind.from_config(config, dtype=torch.bfloat16)

    def square(side: int) -> Input:
        return Input(height=side, width=side, **prismatic.HALVES)

    towers = [
        hf.Dinov2Config(hidden_size=1024, num_hidden_layers=24, num_attention_heads=16),
        hf.SiglipVisionConfig(
            hidden_size=1152, num_hidden_layers=27, num_attention_heads=16, intermediate_size=4304, patch_size=14
        ),
    ]
    return pretrained.network_of(
        plain.model_copy(update={"camera": Camera(256, 256), "vocabulary": 32000, "keeps_instruction": True}),
        (square(252), random_depth_anything().to("cuda", torch.bfloat16)),
        [(square(224), made(hf.AutoModel, config)) for config in towers],
        made(hf.AutoModel, hf.LlamaConfig()),
        bands=16,
    )


def _shaped(checkpoint: Checkpoint, config: ModelConfig) -> Checkpoint:
    return replace(checkpoint, manifest=checkpoint.manifest.model_copy(update={"model": config}))


def _outcome(check: Callable[[], object]) -> object:
    """One path that fails must not cost the figures of the others."""
    try:
        return check()
    except Exception as error:
        if not isinstance(error, AutoFlyError | ModuleNotFoundError):
            traceback.print_exc()
        return f"FAILED: {describe(error):.300}"


def _together(tuned: dict[str, Stage], shaped: Checkpoint, expected: Arrays, drones: int) -> float:
    """Actions a second, where each drone sends its next frame on the last one's answer."""

    def fly(number: int) -> None:
        policy = Policy(shaped, loaded=tuned)
        for index in range(FLOWN):
            policy.act(expected["image"][index % reference.COUNT], timing.INSTRUCTION + " now" * number)

    def check(_: int) -> None:
        reference.verify(tuned, shaped.config, expected, "torch, in a batch,")

    with ThreadPoolExecutor(drones) as threads:
        list(threads.map(check, range(drones)))
        list(threads.map(fly, range(drones)))  # which reads the instructions
        started = time.perf_counter()
        list(threads.map(fly, range(drones)))
    return round(drones * FLOWN / (time.perf_counter() - started), 1)


def measure(
    network: Network, nano: Checkpoint, device: Device = "gpu", frames: int = 50, fused: bool = False
) -> dict[str, Any]:
    """PyTorch's engine is held to the same network run eagerly. With `fused`, `tuned` runs `fuse_stage`'s modules."""
    config, words, runtime = network.config, nano.tokenizer(), Runtime(device, "torch", batch=BATCH)
    shaped = _shaped(nano, config)
    plain, bf16 = Baselines(network, words, device), network.decoder.llama.dtype == torch.bfloat16

    def start(stage: str) -> Engine:
        module = fusing.twin(network.part(stage))
        return engine_of(fuse_stage(module) if fused else module, bf16, runtime)

    expected = reference.probe(plain.ways["eager"], config)
    start_time = time.perf_counter()
    tuned = {name: stages.around(name, start, config, words) for name in STAGES}
    reference.verify(tuned, config, expected, "torch")  # the first frame captures the graphs, and may compile
    extra: dict[str, Any] = {
        "engine_start_seconds": round(time.perf_counter() - start_time, 1),
        "gpu_gb": round(torch.cuda.memory_reserved() / 1e9, 1),
    }
    policies = {way: Policy(shaped, loaded=loaded) for way, loaded in plain.ways.items()}
    policies["tuned"], pictures = Policy(shaped, runtime, tuned), timing.frames()
    timed = timing.summarise(list(timing.interleaved(policies, pictures, frames)))
    extra["floor"] = _outcome(lambda: floor.measure(policies["cached"], plain.modules(), pictures[0]))
    extra["actions_per_second"] = _outcome(lambda: {n: _together(tuned, shaped, expected, n) for n in (1, BATCH)})
    return timed | extra


def check_small(device: Device = "gpu") -> object:
    """Its own layers are held to its reference, and its backbones to themselves in fp32 on the processor."""
    small, runtime = Checkpoint.open("small"), Runtime(device, "torch")
    loading.load(small, runtime, ["projector", "decoder"])
    assert small.config.grounding
    assert small.config.depth_head
    dino_config = hf.Dinov2Config(hidden_size=small.config.depth_head.backbone_width, num_attention_heads=6)
    with tempfile.TemporaryDirectory() as folder:
        backbones = {
            "siglip": (hf.SiglipModel(hf.SiglipConfig()), hf.SiglipImageProcessorPil()),
            "dino": (hf.Dinov2Model(dino_config), hf.BitImageProcessorPil()),
        }
        for name, parts in backbones.items():
            for part in parts:
                part.save_pretrained(f"{folder}/{name}")
        changes = {
            "grounding": small.config.grounding.model_copy(update={"siglip": f"{folder}/siglip"}),
            "depth_head": small.config.depth_head.model_copy(update={"backbone": f"{folder}/dino"}),
        }
        shaped = _shaped(small, small.config.model_copy(update=changes))
        exact, tuned = (loading.started(shaped, STAGES, chosen) for chosen in (Runtime("cpu", "torch"), runtime))
    reference.verify(tuned, shaped.config, reference.probe(exact, shaped.config), "torch")
    return _latency(Policy(shaped, runtime, tuned))


def check_spanning(nano: Checkpoint) -> list[str]:
    """With only one GPU, the processor is the second place."""
    places = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    places += ["cpu"] * (len(places) == 1)
    spanning.span(module := load_stage(nano, "decoder"), places)
    decoder = stages.Decoder(Eager(module, "cuda"), nano.config, nano.tokenizer())
    reference.verify({"decoder": decoder}, nano.config, reference.read(nano) or {}, "torch, spanning,")
    return places


def _latency(policy: Policy) -> object:
    return percentiles_ms([sample.seconds for sample in timing.interleaved({"tuned": policy}, timing.frames(), 50)])


def check_engine(nano: Checkpoint, engine: Name) -> object:
    return _latency(Policy(nano, Runtime("gpu", engine)))


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("this PyTorch finds no CUDA")
    nano = Checkpoint.open("nano")
    checks: dict[str, Callable[[], object]] = {f"nano on {name}": partial(check_engine, nano, name) for name in ENGINES}
    checks["nano"] = lambda: measure(Network.load(nano), nano)
    checks["small"] = check_small
    checks["spanning"] = partial(check_spanning, nano)
    checks["paper"] = lambda: measure(paper(nano.config), nano)
    checks["hardware"] = timing.hardware
    checks["paper, fused"] = lambda: measure(paper(nano.config), nano, fused=True)
    for name, check in checks.items():
        print(json.dumps({name: _outcome(check)}), flush=True)


if __name__ == "__main__":
    main()
