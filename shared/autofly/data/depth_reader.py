"""Reads real images with measured depth, from a directory of pairs or from a RealSense recording."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from autofly import images
from autofly.arrays import Floats
from autofly.data.depth_frame import DepthFrame
from autofly.errors import InputError, describe

RECORDING_SUFFIXES = (".bag", ".db3")
RGB_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".tif", ".tiff", ".webp")
DEPTH_SUFFIXES = (".png", ".pgm", ".tif", ".tiff", ".npy")
MAX_ASPECT_RATIO_ERROR = 0.02


def _index_files(directory: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Return the files in `directory` by their names without the suffix."""
    paths: dict[str, Path] = {}
    for path in sorted(directory.glob("[!.]*")):
        if path.suffix.lower() in suffixes and paths.setdefault(path.stem, path) != path:
            raise InputError(f"{paths[path.stem]} and {path.name} have the same name; keep one of them")
    if not paths:
        raise InputError(f"{directory} has no file ending in {', '.join(suffixes)}; the data needs rgb/ and depth/")
    return paths


def _read_depth(path: Path) -> Floats:
    try:
        if path.suffix.lower() == ".npy":
            values = np.load(path, mmap_mode="r").squeeze()
        else:
            with Image.open(path) as image:
                is_palette = image.mode == "P"
                values = np.asarray(image.convert("RGB") if is_palette else ImageOps.exif_transpose(image))
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the depth map {path}: {describe(error):.200}") from None
    if values.ndim != 2 or values.dtype.kind not in "uif" or not values.size:
        raise InputError(
            f"the depth map {path} is {values.dtype} of shape {values.shape}; it must hold one distance per pixel, "
            "as a 16-bit PNG does, and not a color rendering"
        )
    is_measured = np.isfinite(values) & (values > 0)
    if values.dtype.kind != "f":  # depth cameras mark a distance that is out of range with the largest 16-bit value
        is_measured &= values != np.iinfo(np.uint16).max
    return np.where(is_measured, values, 0).astype(np.float32)


def _read_pairs(directory: Path, fov: float | None) -> Iterator[DepthFrame]:
    rgb_paths = _index_files(directory / "rgb", RGB_SUFFIXES)
    depth_paths = _index_files(directory / "depth", DEPTH_SUFFIXES)
    if unpaired := sorted(rgb_paths.keys() ^ depth_paths.keys()):
        raise InputError(
            f"{directory}: rgb/ and depth/ must hold the same names, but {len(unpaired)} are in only one of them, "
            f"such as {unpaired[0]!r}"
        )
    for name, rgb_path in rgb_paths.items():
        rgb, depth = images.read(rgb_path), _read_depth(depth_paths[name])
        if abs(rgb.shape[1] * depth.shape[0] / (rgb.shape[0] * depth.shape[1]) - 1) > MAX_ASPECT_RATIO_ERROR:
            raise InputError(
                f"{rgb_path} is {rgb.shape[1]}x{rgb.shape[0]} and its depth map is {depth.shape[1]}x{depth.shape[0]}; "
                "they must be aligned to the same view"
            )
        yield DepthFrame(name, rgb, depth, fov)


def _read_recording(path: Path) -> Iterator[DepthFrame]:
    from autofly.flight import realsense

    frame_count = 0
    for frame in realsense.frames(path, size=(0, 0), pitch=0.0, real_time=False):
        if frame.depth is not None:
            frame_count += 1
            yield DepthFrame(f"frame {frame_count}", frame.rgb, frame.depth, frame.fov)
    if not frame_count:
        raise InputError(f"{path} has no color frame with depth; record both streams")


def read_depth_frames(path: Path, fov: float | None = None) -> Iterator[DepthFrame]:
    """Return the frames of the directory or recording `path`. `fov`, in radians, is that of a directory's images."""
    if path.is_dir():
        return _read_pairs(path, fov)
    if path.suffix.lower() not in RECORDING_SUFFIXES:
        raise InputError(f"{path} is not a directory with rgb/ and depth/, or a RealSense recording (.bag or .db3)")
    if fov:
        raise InputError(f"--fov is for a directory of images; the recording {path} states its own")
    return _read_recording(path)
