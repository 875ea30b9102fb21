"""Finds a checkpoint by its hash, which is all that a flight log or a gateway states about it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from autofly import folders
from autofly.checkpoint import DEPTH_ANYTHING, Checkpoint, list_presets
from autofly.errors import CheckpointError


def _get_index_directory() -> Path:
    return folders.cache() / "checkpoints"


def record_location(checkpoint: Checkpoint) -> None:
    """Record where `checkpoint` is, so that `find_checkpoint` can open it. A read-only cache is not an error."""
    location = {"name": checkpoint.name, "depth": checkpoint.generator and checkpoint.generator.name}
    with suppress(OSError):
        folders.write(_get_index_directory() / f"{checkpoint.card().checkpoint}.json", json.dumps(location).encode())


def _open_candidates(checkpoint_hash: str) -> Iterator[Checkpoint]:
    """Yield each preset behind each built-in depth generator, and then the checkpoint at the recorded location."""
    presets = list_presets()
    for depth, name in product((None, *presets, DEPTH_ANYTHING), presets):
        yield Checkpoint.open(name, depth)
    with suppress(OSError, ValueError, CheckpointError):
        location = json.loads((_get_index_directory() / f"{checkpoint_hash}.json").read_bytes())
        yield Checkpoint.open(location["name"], location["depth"])


def find_checkpoint(checkpoint_hash: str) -> Checkpoint | None:
    """Return the checkpoint whose hash is `checkpoint_hash`, if it is a preset or has been flown or served here."""
    if not re.fullmatch("[0-9a-f]{16}", checkpoint_hash):
        return None
    candidates = _open_candidates(checkpoint_hash)
    return next((candidate for candidate in candidates if candidate.card().checkpoint == checkpoint_hash), None)
