"""Starts a checkpoint's stages on an engine, and checks them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from autofly import pulled, reference, stages
from autofly.checkpoint import REFERENCE, Checkpoint
from autofly.engines import DEFAULT, Runtime
from autofly.errors import AutoFlyError, CheckpointError, EngineMismatchError, describe
from autofly.flow import STAGES
from autofly.model import seeking
from autofly.stages import Stage

log = logging.getLogger(__name__)

ACTION_STAGES = ("projector", "decoder")
"""The stages that turn the encoders' outputs into actions."""


def started(checkpoint: Checkpoint, names: Sequence[str], runtime: Runtime) -> dict[str, Stage]:
    words = checkpoint.tokenizer()
    return {name: stages.around(name, partial(runtime.start, checkpoint), checkpoint.config, words) for name in names}


def _verify_stages(checkpoint: Checkpoint, loaded: dict[str, Stage], engine: str) -> None:
    """Compare `loaded` with the checkpoint's reference outputs. Pulled backbones are checked through to the actions."""
    config = checkpoint.config
    expected = reference.read(checkpoint) or reference.probe(started(checkpoint, STAGES, DEFAULT), config)
    if expected["image"].shape[1:3] != (config.camera.height, config.camera.width):
        raise ValueError("its config states another camera than it was made for")
    checked = dict(loaded)
    if config.grounding and loaded.keys() - ACTION_STAGES:
        checked |= started(checkpoint, [name for name in ACTION_STAGES if name not in loaded], DEFAULT)
    if pulled.DEPTH in pulled.parts(config) and "depth" in checked:  # its reference is in the cache, with its graphs
        action_stages = {name: checked[name] for name in ACTION_STAGES}
        inputs = dict(np.load(pulled.fetch(config, pulled.DEPTH) / REFERENCE))
        inputs["vision"] = np.stack([seeking.blank(config)] * len(inputs["image"]))
        outputs = reference.run_stages(action_stages, config, inputs)
        reference.verify({"depth": checked.pop("depth")} | action_stages, config, inputs | outputs, engine)
    reference.verify(checked, config, expected, engine)


def _load_verified(checkpoint: Checkpoint, runtime: Runtime, names: Sequence[str]) -> dict[str, Stage]:
    """The check also shows a config that no longer fits its weights, which the hashes do not."""
    engine = f"{runtime.name(checkpoint)} on the {runtime.device}"
    try:
        loaded = started(checkpoint, names, runtime)
        _verify_stages(checkpoint, loaded, engine)
    except (AutoFlyError, ModuleNotFoundError):
        raise
    except Exception as error:  # the engines' errors have no base of their own
        raise CheckpointError(f"the checkpoint {checkpoint.folder} does not run: {describe(error):.200}") from None
    log.info("Running %s with %s", ", ".join(names), engine)
    return loaded


def load(checkpoint: Checkpoint, runtime: Runtime = DEFAULT, names: Sequence[str] = STAGES) -> dict[str, Stage]:
    """Return the stages `names`. If the default engine fails its check they run in fp32; a requested engine raises."""
    if generator := checkpoint.adapt_to_device(runtime.device).generator:
        depth, rest = [name for name in names if name == "depth"], [name for name in names if name != "depth"]
        chosen = runtime.engine
        if runtime.device == "gpu" and runtime.name(generator) != runtime.name(checkpoint):
            chosen = runtime.name(checkpoint)
        if chosen == "onnx-int8" and not (generator.config.grounding or generator.has_graphs(int8=True)):
            chosen = None
        depth_stage = load(generator, replace(runtime, engine=chosen), depth)
        return depth_stage | load(replace(checkpoint, generator=None), runtime, rest)
    if not names:
        return {}
    try:
        return _load_verified(checkpoint, runtime, names)
    except EngineMismatchError as error:
        if runtime.engine or not runtime.has_reduced_precision(checkpoint):
            raise
        log.warning("Running %s in fp32, which is slower, because %s", ", ".join(names), error)
    return _load_verified(checkpoint, replace(runtime, full_precision=True), names)
