"""Errors whose message is meant for the user."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class AutoFlyError(Exception):
    """A failure that one line explains. The command line prints that line and exits with 2."""


class InputError(AutoFlyError, ValueError):
    """An argument, picture or instruction cannot be used."""


class CheckpointError(AutoFlyError):
    """A checkpoint is missing, damaged, or of a format that this release does not know."""


class EngineMismatchError(CheckpointError):
    """An engine's outputs differ from the checkpoint's reference outputs by more than the tolerance."""


class WireError(AutoFlyError):
    """A message breaks the wire format."""


class ServiceError(AutoFlyError):
    """A server or simulator cannot be started or reached, or did not answer in time."""


def explain(error: ValidationError) -> str:
    """The first thing that pydantic found wrong, on one line."""
    first = error.errors()[0]
    place, message = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def refuse_unknown(keys: Iterable[object], known: Collection[str]) -> None:
    for key in (key for key in keys if key not in known):
        hint = "".join(f"; did you mean {name}?" for name in difflib.get_close_matches(str(key), known, 1))
        raise InputError(f"there is no setting {key!r}{hint}")


EXTRAS = {
    "cpu": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "sim": ("numba", "gymnasium", "jinja2", "yaml"),
    "data": ("pyarrow", "pandas", "google", "google_crc32c", "pygame"),
    "serve": ("ray", "psutil", "fastapi", "uvicorn"),
    "pull": ("torch", "transformers", "safetensors", "onnx", "onnx_ir", "onnxscript"),
    "train": ("accelerate", "peft", "tensorboard", "stable_baselines3", "trimesh"),
    "dialog": ("rasterio", "pyproj", "shapely", "openai", "sentencepiece"),
    "tensorrt": ("tensorrt_libs",),
    "realsense": ("pyrealsense2",),
    "video": ("av",),
}


def describe(error: Exception) -> str:
    """An error as one line for the user."""
    if isinstance(error, ModuleNotFoundError):
        for extra, modules in EXTRAS.items():
            if (error.name or "").partition(".")[0] in modules:
                return f"{error.name} is not installed; in the AutoFly checkout, run: pip install '.[{extra}]'"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split())
