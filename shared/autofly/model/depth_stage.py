"""The depth stage of a checkpoint with a depth head.

A camera that is narrower than the checkpoint's arrives padded with its edge pixels. At 55 degrees that padding would
take three quarters of the backbone's patches, so the stage removes it, and stretches the rest to the full frame.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image

from autofly import pulled
from autofly.arrays import Array, Arrays, Floats, Picture
from autofly.engines import Engine
from autofly.model.config import DEPTH_STRIDE

PADDING_TOLERANCE = 18
"""The most that a padding pixel may differ from the edge pixel, of 255. It allows for JPEG on the wire."""
MAX_MARGIN_FRACTION = 0.3
"""Of the frame, on each side. This leaves a field of view of 44 degrees."""


def _measure_margin(image: Picture) -> int:
    """Return the number of depth rows that are padding at both the top and the bottom of `image`."""
    limit = round(MAX_MARGIN_FRACTION * len(image))
    sides = np.concatenate([image[:limit, ::2], image[: -limit - 1 : -1, ::2]], 1).astype(np.int16)
    is_padding = abs(sides - sides[0]).max((1, 2)) <= PADDING_TOLERANCE
    row_count = int(np.append(is_padding, False).argmin())
    return max(row_count - 2, 0) // DEPTH_STRIDE  # some stay, so that the new edge shows what the old one did


def measure_margins(image: Picture) -> tuple[int, int]:
    """Return the vertical and the horizontal padding on each side of `image`, in depth pixels."""
    return _measure_margin(image), _measure_margin(image.swapaxes(0, 1))


def _stretch_interior(values: Array, margins: tuple[int, int], stride: int = 1) -> Array:
    """Return an image or a float32 map without its `margins`, resized back. `stride` is its pixels per depth pixel."""
    if not any(margins):
        return values
    (height, width), top, left = values.shape[:2], margins[0] * stride, margins[1] * stride
    interior = Image.fromarray(values[top : height - top, left : width - left])
    return np.array(interior.resize((width, height), Image.Resampling.BILINEAR))


def remove_padding(image: Picture, inverse_depth: Floats) -> tuple[Picture, Floats]:
    """Return a training image as the backbone gets it in flight, and its label `inverse_depth` to match."""
    margins = measure_margins(image)
    return _stretch_interior(image, margins, DEPTH_STRIDE), _stretch_interior(inverse_depth.astype(np.float32), margins)


def _restore_margins(pseudo_depth: Floats, margins: tuple[int, int]) -> Floats:
    """Undo `_stretch_interior` for a normalized depth map, and normalize it again over the whole frame."""
    if not any(margins):
        return pseudo_depth
    (height, width), (top, left) = pseudo_depth.shape, margins
    stretched = Image.fromarray(pseudo_depth / np.maximum(1 - pseudo_depth, 1e-4))
    interior = stretched.resize((width - 2 * left, height - 2 * top), Image.Resampling.BOX)
    inverse_depth = np.pad(np.asarray(interior), ((top, top), (left, left)), "edge")
    return np.asarray(inverse_depth / (inverse_depth + inverse_depth.mean() + 1e-6))


class DepthHeadStage:
    """Runs the pulled backbone and then the checkpoint's head. `start_engine` returns the engine of either."""

    def __init__(self, start_engine: Callable[[str], Engine]) -> None:
        self._backbone = start_engine(pulled.DEPTH_FEATURES)
        self._head = start_engine("depth")

    def __call__(self, arrays: Arrays) -> Arrays:
        margins = measure_margins(arrays["image"])
        features = self._backbone(image=_stretch_interior(arrays["image"], margins, DEPTH_STRIDE))[0]
        return {"depth": _restore_margins(self._head(features=features)[0], margins).astype(np.float16)}
