"""Measures a depth generator against measured depth."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from autofly import images, loading
from autofly.arrays import Array, Floats, Picture
from autofly.checkpoint import Checkpoint
from autofly.data.depth_frame import DepthFrame
from autofly.depth_correlation import compute_within_row_correlation, resample_depth
from autofly.engines import Runtime
from autofly.errors import InputError
from autofly.images import Camera
from autofly.model.config import DEPTH_STRIDE, DepthValidation

MIN_VALIDATION_FRAME_COUNT = 20
SHEET_COLUMN_COUNT = 2
SHEET_FRAME_COUNT = 16
CAPTION_HEIGHT = 20


@dataclass(frozen=True)
class FrameResult:
    name: str
    jpeg: bytes
    """The generator's input, compressed so that a long recording fits in memory."""
    pseudo_depth: Floats
    depth: Floats
    """The measured depth on the pixels of `pseudo_depth`."""
    correlation: float | None
    was_tuned_on: bool


def fit_frame(frame: DepthFrame, camera: Camera) -> tuple[Picture, Floats]:
    """Return the image as a checkpoint with `camera` receives it, and the measured depth at pseudo-depth's size."""
    depth_camera = Camera(camera.width // DEPTH_STRIDE, camera.height // DEPTH_STRIDE, camera.fov)
    return images.fit(frame.rgb, camera, frame.fov), resample_depth(frame.depth, frame.fov or camera.fov, depth_camera)


def evaluate_frames(generator: Checkpoint, runtime: Runtime, frames: Iterable[DepthFrame]) -> Iterator[FrameResult]:
    """Run the depth stage of `generator` on each of `frames`."""
    config, stage = generator.config, None
    tuning_digests = set(config.depth_head.tuning_images if config.depth_head else ())
    for frame in frames:
        stage = stage or loading.load(generator, runtime, ["depth"])["depth"]  # unreadable data is reported sooner
        image, depth = fit_frame(frame, config.camera)
        pseudo_depth = stage({"image": image})["depth"]
        correlation = compute_within_row_correlation(pseudo_depth, depth)
        was_tuned_on = bool(tuning_digests) and frame.compute_digest() in tuning_digests
        yield FrameResult(frame.name, images.to_jpeg(image), pseudo_depth, depth, correlation, was_tuned_on)


def summarize_results(results: Sequence[FrameResult], data_name: str) -> DepthValidation:
    """Return the mean correlation over the frames that have something to rank."""
    correlations = [result.correlation for result in results if result.correlation is not None]
    if not correlations:
        raise InputError(
            f"none of the {len(results)} frames of {data_name} has anything to rank: "
            "their measured depth is missing, or shows one plane; record obstacles at several distances"
        )
    return DepthValidation(correlation=round(fmean(correlations), 4), frame_count=len(correlations), data=data_name)


def get_recording_blocker(generator: Checkpoint, results: Sequence[FrameResult]) -> str | None:
    """Return why `results` cannot be recorded as the validation of `generator`, or None if they can."""
    ranked_count = len({result.jpeg for result in results if result.correlation is not None})
    if tuned_count := sum(result.was_tuned_on for result in results):
        return f"the generator was fine-tuned on {tuned_count} of these frames; measure it on others"
    if ranked_count < MIN_VALIDATION_FRAME_COUNT:
        return f"{ranked_count} different frames were ranked, and a validation needs {MIN_VALIDATION_FRAME_COUNT}"
    if generator.is_preset:
        return f"{generator.name} is built in, and keeps its own status"
    return None


def _colorize_depth(inverse_depth: Floats, is_measured: Array) -> Picture:
    """Return `inverse_depth` in color, stretched over the range that it has where `is_measured`."""
    nearest, farthest = np.percentile(inverse_depth[is_measured] if is_measured.any() else inverse_depth, [98, 2])
    return images.heat(0.85 * (inverse_depth - farthest) / max(nearest - farthest, 1e-12))


def draw_contact_sheet(results: Sequence[FrameResult]) -> Image.Image:
    """Return image, pseudo-depth and measured depth side by side, for frames spread evenly from worst to best."""
    ranked = sorted(results, key=lambda result: np.inf if result.correlation is None else result.correlation)
    indices = np.linspace(0, len(ranked) - 1, min(len(ranked), SHEET_FRAME_COUNT)).round().astype(int)
    width, height = images.from_jpeg(ranked[0].jpeg).shape[1::-1]
    row_count = -(-len(indices) // SHEET_COLUMN_COUNT)
    sheet = Image.new("RGB", (3 * width * SHEET_COLUMN_COUNT, (height + CAPTION_HEIGHT) * row_count), (18, 20, 24))
    for cell, result in enumerate(ranked[index] for index in indices):
        row, column = divmod(cell, SHEET_COLUMN_COUNT)
        left, top = 3 * width * column, (height + CAPTION_HEIGHT) * row
        is_measured = result.depth > 0
        measured = _colorize_depth(1 / np.where(is_measured, result.depth, np.inf), is_measured)
        measured[~is_measured] = 96
        pseudo_depth = result.pseudo_depth.astype(np.float32)
        predicted = _colorize_depth(pseudo_depth / np.maximum(1 - pseudo_depth, 1e-3), is_measured)
        for offset, panel in enumerate((images.from_jpeg(result.jpeg), predicted, measured)):
            resized = Image.fromarray(panel).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(resized, (left + offset * width, top + CAPTION_HEIGHT))
        score = "nothing to rank" if result.correlation is None else f"{result.correlation:.2f}"
        for offset, caption in enumerate((result.name[-32:], f"pseudo-depth: {score}", "measured")):
            position = (left + offset * width + 4, top + 3)
            ImageDraw.Draw(sheet).text(position, caption.replace("\n", " "), font=ImageFont.load_default(13))
    return sheet
