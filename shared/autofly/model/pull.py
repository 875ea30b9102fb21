"""Writes a frozen backbone as ONNX graphs, in fp32 and int8."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from autofly import pulled, reference, stages
from autofly.arrays import Arrays
from autofly.checkpoint import REFERENCE, graph
from autofly.engines.eager import Eager
from autofly.model import export, frozen, fusing, products
from autofly.model.config import ModelConfig


def _calls(config: ModelConfig, part: str) -> list[Arrays]:
    """Like those that it will get. For the sizes of the text tower's channels, any few words before the padding do."""
    if part != pulled.TEXTS:
        return [{"image": rgb} for rgb in reference.read_frames(reference.CALIBRATION_FRAMES, config)]
    words = np.random.default_rng(0).integers(3, 8000, (8, 6))
    return [{"ids": np.pad(ids, (0, pulled.TEXT_LENGTH - len(ids)), constant_values=1)} for ids in words]


def _write(config: ModelConfig, part: str, folder: Path) -> None:
    """The folder appears whole or not at all, also where several replicas write it at once."""
    module, calls = frozen.load(config, part, torch.float32), _calls(config, part)
    inputs = {name: torch.from_numpy(array)[None] for name, array in calls[0].items()}
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(".partial", ".", folder.parent))
    try:
        export.write_graph(fusing.unmasked(module), inputs, partial / graph(part))
        products.write(partial / graph(part), partial / graph(part, True), False, calls)
        if part == pulled.DEPTH:  # the other parts are held to the checkpoint's own reference
            reference.write({part: stages.Encoder(part, Eager(module))}, config, partial / REFERENCE)
        for path in (partial, *partial.iterdir()):  # a container may serve them as another user
            path.chmod(0o755 if path.is_dir() else 0o644)
        partial.rename(folder)
    except OSError:
        if not folder.exists():
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write(model: dict[str, Any], part: str, folder: str) -> Iterator[None]:
    _write(ModelConfig.model_validate(model), part, Path(folder))
    yield
