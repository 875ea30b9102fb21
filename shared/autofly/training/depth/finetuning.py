"""Fine-tunes a depth head on real images with measured depth."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from autofly import parallel, pulled
from autofly.arrays import Arrays
from autofly.checkpoint import Checkpoint
from autofly.data.depth_frame import DepthFrame
from autofly.depth_correlation import MIN_POINT_COUNT
from autofly.errors import InputError
from autofly.evaluation.depth import fit_frame
from autofly.images import Camera
from autofly.model.depth_head import DepthHead
from autofly.model.depth_stage import remove_padding
from autofly.model.network import load_stage
from autofly.training import loop
from autofly.training.depth.optimization import optimize_head
from autofly.training.depth.trainer import save_with_head
from autofly.training.optics import photometric

MAX_FRAME_COUNT = 400
"""A longer sequence is subsampled evenly to between half of this and all of it."""
MIN_SAMPLE_COUNT = 440
"""Each frame gets as many augmented copies as this needs."""
BATCH_SIZE = 16
LEARNING_RATE = 5e-4
MAX_ZOOM = 1.3


def _crop_frame(rng: np.random.Generator, frame: DepthFrame) -> DepthFrame:
    """Return a random crop of `frame`, with the same field of view assumed, which acts as a zoom."""
    size = 1 / rng.uniform(1, MAX_ZOOM)
    top, left = rng.uniform(0, 1 - size, 2)

    def get_window(height: int, width: int) -> tuple[slice, slice]:
        rows = slice(round(top * height), round((top + size) * height))
        return rows, slice(round(left * width), round((left + size) * width))

    rgb_window, depth_window = get_window(*frame.rgb.shape[:2]), get_window(*frame.depth.shape[:2])
    return replace(frame, rgb=frame.rgb[rgb_window], depth=frame.depth[depth_window])


def _subsample_frames(frames: Iterable[DepthFrame]) -> list[DepthFrame]:
    """Return at most `MAX_FRAME_COUNT` evenly spaced frames that have measured depth, without holding the others."""
    kept: list[DepthFrame] = []
    stride = 1
    for index, frame in enumerate(frame for frame in frames if np.count_nonzero(frame.depth) >= MIN_POINT_COUNT):
        if index % stride == 0:
            kept.append(frame)
        if len(kept) > MAX_FRAME_COUNT:
            kept, stride = kept[::2], 2 * stride
    if not kept:
        raise InputError(f"no frame has the {MIN_POINT_COUNT} pixels of measured depth that fine-tuning needs")
    return kept


def _augment_frames(frames: list[DepthFrame], camera: Camera, rng: np.random.Generator) -> Arrays:
    images, labels = [], []
    for copy_index in range(max(2, -(-MIN_SAMPLE_COUNT // len(frames)))):
        step = -1 if copy_index % 2 else 1  # every second copy is mirrored
        for frame in frames:
            image, depth = fit_frame(_crop_frame(rng, frame) if copy_index > 1 else frame, camera)
            relative_depth = np.where(depth > 0, depth / np.median(frame.depth[frame.depth > 0]), np.nan)
            image, inverse_depth = remove_padding(image, 1 / relative_depth)
            images.append((photometric(rng, image) if copy_index else image)[:, ::step])
            labels.append(inverse_depth[:, ::step])
    return {"image": np.stack(images), "inverse_depth": np.stack(labels)}


def finetune_head(
    source: Checkpoint, frames: Iterable[DepthFrame], output_directory: Path, steps: int, seed: int
) -> Checkpoint:
    """Write a copy of `source` to `output_directory`, with its depth head trained for `steps` steps on `frames`."""
    config, head_config = source.config, source.config.depth_head
    assert head_config
    kept = _subsample_frames(frames)
    head = load_stage(source, "depth")
    assert isinstance(head, DepthHead)
    torch.set_num_threads(parallel.cores())
    with tempfile.TemporaryDirectory() as scratch_directory:
        optimize_head(
            loop.engine(),
            load_stage(source, pulled.DEPTH_FEATURES),
            head,
            load_samples=lambda: _augment_frames(kept, config.camera, np.random.default_rng(seed)),
            schedule=loop.Schedule(steps, LEARNING_RATE),
            batch_size=BATCH_SIZE,
            seed=seed,
            state_path=Path(scratch_directory) / "depth-head.pt",
        )
    digests = tuple(sorted({*head_config.tuning_images, *(frame.compute_digest() for frame in kept)}))
    tuned_config = config.model_copy(update={"depth_head": head_config.model_copy(update={"tuning_images": digests})})
    return save_with_head(source, tuned_config, head, output_directory)
