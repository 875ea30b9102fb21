"""Writes a network as a checkpoint: its weights, what it answers to the probes, and each stage as an ONNX graph."""

import logging
import math
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import safetensors.torch
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from autofly import checkpoint, pulled, reference, stages
from autofly.arrays import Array, Arrays
from autofly.checkpoint import Checkpoint
from autofly.engines import Engine
from autofly.engines.eager import Eager
from autofly.flow import STAGES
from autofly.model import fusing, products, quantising
from autofly.model.action_tokens import ActionTokenizer
from autofly.model.config import DEPTH_STRIDE, ModelConfig
from autofly.model.depth_generator import DepthGenerator
from autofly.model.memory import STATE_WIDTH
from autofly.model.network import Network
from autofly.model.vision_encoder import VisionEncoder

INLINE_BYTES = 1 << 28
"""Larger weights lie in a file beside their graph, since a graph's own file cannot pass 2 GB."""


def _examples(config: ModelConfig) -> dict[str, dict[str, Tensor]]:
    camera = config.camera
    image = torch.zeros(1, camera.height, camera.width, 3, dtype=torch.uint8)
    depth = torch.zeros(1, camera.height // DEPTH_STRIDE, camera.width // DEPTH_STRIDE)
    prompt = {
        "words": torch.ones(1, 7, dtype=torch.long),
        "tokens": torch.zeros(1, config.tokens, config.llm.width),
        "state": torch.zeros(1, STATE_WIDTH),
    }
    if not config.switches.one_pass:
        prompt["chosen"] = torch.zeros(1, len(ActionTokenizer(config).slots) - 1, dtype=torch.long)
    if config.keeps_instruction:
        prompt["past"] = torch.zeros(1, *config.llm.past(5))
    vision = torch.zeros(1, config.bands * config.columns, config.seen_width)
    seeing = {"image": image}
    if config.grounding:
        seeing = {
            "features": torch.zeros(1, config.rows, config.columns, 2, config.grounding.width),
            "texts": torch.zeros(1, 2, config.grounding.width),
            "wanted": torch.zeros(1, len(config.colours) + 1),
        }
    depth_inputs = {"image": image}
    if head := config.depth_head:
        depth_inputs = {"features": torch.zeros(1, math.prod(head.get_patch_grid(camera)), head.feature_width)}
    return dict(zip(STAGES, (depth_inputs, seeing, {"depth": depth, "vision": vision}, prompt), strict=True))


def write_graph(module: nn.Module, inputs: dict[str, Tensor], file: Path, opset: int | None = None) -> None:
    axes = {"words": {1: torch.export.Dim.DYNAMIC}, "past": {4: torch.export.Dim.DYNAMIC}}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        varying = {name: axes.get(name) for name in inputs}
        program = torch.onnx.export(
            module, kwargs=inputs, input_names=list(inputs), dynamic_shapes=varying, opset_version=opset, verbose=False
        )
    assert program is not None
    # The exporter notes where each node came from, with the paths of the machine that it ran on.
    graph = program.model.graph
    values = (*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs))
    for item in (graph, *graph, *values):
        item.metadata_props.clear()
    program.save(file, external_data=_is_large(module))


def _is_large(module: nn.Module) -> bool:
    return sum(weight.nbytes for weight in module.parameters()) > INLINE_BYTES


def _write_int8(module: nn.Module, config: ModelConfig, stage: str, folder: Path, calls: list[Arrays]) -> None:
    """The products of `nano`'s projector and LLM stay in fp32: they are too small to gain."""
    source, file = (folder / checkpoint.graph(stage, int8) for int8 in (False, True))
    if isinstance(module, DepthGenerator | VisionEncoder):
        from autofly.training import pictures  # it needs the simulator

        quantising.convolutions(source, file, pictures.sample(config))
        return
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        if stage == "decoder" and config.keeps_instruction:
            fusing.norms(module := fusing.twin(module))
            fusing.attention(module)
            source = Path(scratch) / "fused.onnx" if config.pretrained else file
            write_graph(module, _examples(config)[stage], source, fusing.OPSET)
        if config.pretrained:
            products.write(source, file, _is_large(module), calls)


def _noting(engine: Engine, calls: list[Arrays]) -> Engine:
    def run(**inputs: Array) -> list[Array]:
        calls.append(inputs)
        return engine(**inputs)

    return run


def _record_calibration_inputs(network: Network, config: ModelConfig, tokenizer: Tokenizer) -> dict[str, list[Arrays]]:
    """Return the inputs that each stage's engine receives for the calibration frames."""
    calls = defaultdict[str, list[Arrays]](list)

    def start_engine(part: str) -> Engine:
        return _noting(Eager(network.part(part)), calls[part])

    recording_stages = {name: stages.around(name, start_engine, config, tokenizer) for name in STAGES}
    reference.run_stages(
        recording_stages, config, {"image": reference.read_frames(reference.CALIBRATION_FRAMES, config)}
    )
    return calls


def save(
    network: Network, words: Tokenizer, folder: Path, heads: dict[str, Tensor] | None, graphs: bool, int8: bool = False
) -> Checkpoint:
    config = network.eval().config.model_copy(update={"keeps_instruction": network.config.switches.instruction_first})
    with checkpoint.writing(folder, config) as partial:
        network.write_weights(partial)
        (partial / checkpoint.TOKENIZER).write_text(words.to_str(), "utf-8")
        if heads:
            (partial / checkpoint.HEADS).write_bytes(safetensors.torch.save(heads))
        own = [name for name in STAGES if name not in pulled.parts(config)]
        eager = {name: stages.around(name, lambda part: Eager(network.part(part)), config, words) for name in own}
        reference.write(eager, config, partial / checkpoint.REFERENCE)
        calls = _record_calibration_inputs(network, config, words) if int8 and config.pretrained else {}
        for stage in own if graphs else ():
            module, file = network.get_submodule(stage), partial / checkpoint.graph(stage)
            write_graph(module if stage == "decoder" else fusing.unmasked(module), _examples(config)[stage], file)
            if int8 and not config.grounding:
                _write_int8(module, config, stage, partial, calls.get(stage, []))
    return Checkpoint.open(folder)


def read_training_heads(source: Checkpoint) -> dict[str, Tensor] | None:
    """Return the weights of the auxiliary losses' heads, if `source` has them."""
    return safetensors.torch.load(source.read(checkpoint.HEADS)) if checkpoint.HEADS in source.manifest.files else None


def export(source: Checkpoint, folder: Path, int8: bool = False) -> Checkpoint:
    """A copy of a checkpoint, with graphs."""
    return save(Network.load(source), source.tokenizer(), folder, read_training_heads(source), graphs=True, int8=int8)
