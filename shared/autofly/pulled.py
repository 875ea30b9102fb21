"""The backbones that a checkpoint names and does not hold. Each is downloaded and exported once, into the cache."""

import hashlib
import logging
from pathlib import Path

from autofly import folders
from autofly.checkpoint import Checkpoint
from autofly.errors import CheckpointError, ServiceError
from autofly.model.config import ModelConfig
from autofly.processes import Child

log = logging.getLogger(__name__)

DEPTH, DEPTH_FEATURES, PICTURES, TEXTS = "depth", "depth_features", "pictures", "texts"
"""Depth Anything, the backbone of a depth head, and SigLIP's two towers."""
TEXT_LENGTH = 64
VERSION = 2
"""Of their graphs."""


def parts(config: ModelConfig) -> tuple[str, ...]:
    if not config.grounding:
        return ()
    return DEPTH_FEATURES if config.depth_head else DEPTH, PICTURES, TEXTS


def fetch_all(checkpoint: Checkpoint) -> list[Path]:
    depth_config = (checkpoint.generator or checkpoint).config
    configs = {DEPTH: depth_config, DEPTH_FEATURES: depth_config, PICTURES: checkpoint.config, TEXTS: checkpoint.config}
    return [fetch(config, part) for part, config in configs.items() if part in parts(config)]


def _get_source(config: ModelConfig, part: str) -> tuple[str, object]:
    """Return the name of the model that `part` comes from, and all settings that its graphs depend on."""
    assert config.grounding
    if part == DEPTH_FEATURES:
        head = config.depth_head
        assert head
        return head.backbone, (head.backbone, head.input_side, head.block_numbers)
    if part == DEPTH:
        assert config.grounding.depth
        return config.grounding.depth, (config.grounding.depth, config.grounding.depth_side)
    return config.grounding.siglip, config.grounding.siglip


def fetch(config: ModelConfig, part: str) -> Path:
    """The folder of a part's graphs. If it is not there yet, that needs the network and PyTorch."""
    name, source = _get_source(config, part)
    if Path(name).is_dir():  # unlike a revision, it may change
        source = source, sorted((file.name, file.stat().st_mtime_ns) for file in Path(name).iterdir())
    key = hashlib.sha256(repr((VERSION, source, config.camera)).encode()).hexdigest()[:16]
    folder = folders.cache() / "backbones" / f"{part}-{key}"
    if not folder.exists():
        log.warning("Downloading and exporting a backbone, once, to %s", folder)
        # In a process of its own, which takes PyTorch and its gigabytes with it when it ends.
        with Child("autofly.model.pull:write", grace=10, model=config.model_dump(), part=part, folder=folder) as child:
            try:
                child.ready(None)
                child.process.wait()  # ended by us, its libraries would complain of leaks
            except ServiceError as error:
                raise CheckpointError(str(error)) from None
    return folder
