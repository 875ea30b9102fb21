"""The one path from a camera's picture to a checkpoint's input, for training and flight alike."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from autofly.arrays import Array, Floats, Picture
from autofly.errors import InputError


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with square pixels. `fov` is horizontal, in radians."""

    width: int
    height: int
    fov: float = math.pi / 2

    def __post_init__(self) -> None:
        if self.width < 1 or self.height < 1:
            raise InputError(f"a picture needs at least one pixel, not {self.width}x{self.height}")
        if not 0 < self.fov < math.pi:
            raise InputError(f"the field of view is in radians, between 0 and pi, not {self.fov}")

    @property
    def focal(self) -> float:
        """The focal length in pixels."""
        return self.width / 2 / math.tan(self.fov / 2)


def _boxes(size: int, margin: float, count: int) -> tuple[Array, Array]:
    """The first pixel, and the number of pixels, in each of `count` even boxes between two margins."""
    edges = margin + np.arange(count + 1) * ((size - 2 * margin) / count)
    nearest = np.floor(edges + 0.5).astype(int)
    pixels = np.diff(nearest)
    return np.where(pixels, nearest[:-1], (edges[:-1] + edges[1:]) // 2).astype(int), np.maximum(pixels, 1)


@lru_cache(8)
def _shrinker(source: Camera, left: float, top: float, width: int, height: int) -> Callable[[Picture], Picture]:
    """The box filter of Pillow, which is slower. Boxes differ in size by one pixel at most."""
    (tops, heights), (lefts, widths) = _boxes(source.height, top, height), _boxes(source.width, left, width)
    short, narrow, line = int(heights.min()), int(widths.min()), 3 * source.width
    taller, wide = np.flatnonzero(heights > short), np.min_scalar_type(255 * (short + 1) * (narrow + 1))
    picks = ((3 * lefts + line * (widths - narrow))[:, None] + np.arange(3)).ravel()
    shares = 1 / np.outer(heights, widths.repeat(3)).astype(np.float32)

    def shrink(rgb: Picture) -> Picture:
        rows = rgb[tops].reshape(height, line).astype(wide)
        for row in range(1, short):
            rows += rgb[tops + row].reshape(height, line)
        rows[taller] += rgb[tops[taller] + short].reshape(-1, line)
        # Side by side: the sum of a narrow box from each pixel on, and that of a box one pixel wider.
        sums = np.empty((height, 2 * line), wide)
        sums[:, :line] = rows
        for shift in range(3, 3 * narrow, 3):
            sums[:, : line - shift] += rows[:, shift:]
        np.add(sums[:, : line - 3 * narrow], rows[:, 3 * narrow :], out=sums[:, line : -3 * narrow])
        means: Floats = sums.take(picks, 1) * shares
        return np.rint(means, out=means).astype(np.uint8).reshape(height, width, 3)

    return shrink


def fit(rgb: Picture, camera: Camera, fov: float | None = None) -> Picture:
    """What `camera` would have seen from the same spot, so that a pixel's column is always the same bearing.

    `fov` is the picture's own, by default the camera's. A wider view is cropped about its centre, and a narrower one
    is padded with its edge pixels. The result never shares memory with `rgb`.
    """
    rgb = np.asarray(rgb)
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise InputError(f"a picture must be RGB uint8 of height x width x 3, not {rgb.dtype} of shape {rgb.shape}")
    source = Camera(rgb.shape[1], rgb.shape[0], camera.fov if fov is None else fov)
    zoom = camera.focal / source.focal
    width = max(1, min(camera.width, round(source.width * zoom)))
    height = max(1, min(camera.height, round(source.height * zoom)))
    left, top = max(0.0, (source.width - width / zoom) / 2), max(0.0, (source.height - height / zoom) / 2)
    if source == camera:
        return rgb.copy()
    fitted = _shrinker(source, left, top, width, height)(rgb)
    rows, columns = camera.height - height, camera.width - width
    if rows or columns:
        return np.pad(fitted, ((rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2), (0, 0)), "edge")
    return fitted


def nearest(source: Camera, camera: Camera) -> tuple[Array, Array]:
    """The source's row for each of the camera's, and the same for columns. Some may lie outside it."""
    rows, columns = (
        np.floor((np.arange(ours) + 0.5 - ours / 2) * source.focal / camera.focal + theirs / 2).astype(int)
        for ours, theirs in ((camera.height, source.height), (camera.width, source.width))
    )
    return rows, columns


def resample(labels: Array, source: Camera, camera: Camera, outside: int | None = None) -> Array:
    """As `fit`, for values that must not be blended. Beyond the source's sides they are `outside`, or its edge's."""
    rows, columns = nearest(source, camera)
    sampled: Array = labels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    if outside is not None:
        sampled[:, (columns < 0) | (columns >= source.width)] = outside
    return sampled


def _eight_bits(grey: Array) -> Array:
    """Cameras put 10 to 14 bits in a file of 16, and floats mostly run to 1. White is the least of these that fits."""
    levels = np.nan_to_num(grey).clip(0)
    whites = [1] * (grey.dtype.kind == "f") + [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
    white = next((white for white in whites if levels.max() <= white), levels.max())
    return np.asarray(np.rint(levels * (255 / white)), np.uint8)


def read(source: Path | io.BytesIO, name: str | None = None) -> Picture:
    """A picture file as upright 8-bit RGB."""
    path = name or source
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source) as file:  # it warns at half its limit
            image = ImageOps.exif_transpose(file)
            if image.mode[0] in "IF":  # Pillow would clip deep grey to white
                image = Image.fromarray(_eight_bits(np.asarray(image)))
            return np.array(image.convert("RGB"))
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from None


def heat(depth: Floats) -> Picture:
    """Pseudo-depth in colour, from dark for the sky to pale for what is near."""
    ramp = np.array([(8, 6, 30), (60, 16, 105), (170, 48, 100), (245, 125, 35), (252, 250, 170)])
    return np.dstack([np.interp(depth, np.linspace(0, 0.85, len(ramp)), channel) for channel in ramp.T]).astype(
        np.uint8
    )


def to_jpeg(rgb: Picture) -> bytes:
    """Colour is kept at full resolution: a far object is only a few pixels wide."""
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()


def from_jpeg(data: bytes, camera: Camera | None = None) -> Picture:
    """Where a camera is given, a picture of any other size is refused before it is decoded."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            if camera is None or image.size == (camera.width, camera.height):
                return np.array(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError("the frame is not a whole JPEG picture") from None
    raise InputError(f"the frame must be {camera.width}x{camera.height}, not {image.width}x{image.height}")


def data_url(rgb: Picture) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(to_jpeg(rgb)).decode()
