"""Encoded frames on disk, a file for each episode. Training reads only its batch, so memory does not grow with them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autofly import folders
from autofly.arrays import Array, Arrays
from autofly.data import rebalance
from autofly.model import prompt
from autofly.model.config import DEPTH_STRIDE, ModelConfig
from autofly.model.memory import STATE_WIDTH
from autofly.world import expert

UNNAMED, FOREIGN = -1, -2
"""In place of a colour or category's index: the instruction leaves it out, or names a thing that the world lacks."""
HELD_OUT = 25
"""One episode in so many is kept for validation."""


def layout(config: ModelConfig) -> np.dtype[np.void]:
    camera, columns = config.camera, config.columns
    # Pretrained towers may be trained too, and their tokens are larger than the picture.
    image, tokens = ("image", "u1", (camera.height, camera.width, 3)), ("vision", "f2", (columns, config.seen_width))
    return np.dtype(
        [
            ("depth", "f2", (camera.height // DEPTH_STRIDE, camera.width // DEPTH_STRIDE)),
            image if config.pretrained else tokens,
            ("state", "f4", STATE_WIDTH),
            ("status", "i8"),
            *((name, "f4") for name in ("bearing", "distance", "forward", "yaw_rate", "climb")),
            ("seeking", "?"),  # the phase: the target has been seen
            ("labelled", "?"),  # whether the next two are known
            ("free", "f2", (len(expert.LEVELS), len(expert.HEADINGS))),
            ("target", "?", columns),
            (
                "words",
                "i4" if config.pretrained else "i2",
                prompt.MAX_WORDS + 1,
            ),  # padded on the left; all padding where the next three are known
            ("named", "i8", 2),  # the target's colour and category
            ("shown", "i1", (columns, 2)),  # those of each column's object
            ("symmetric", "?"),
            ("looked", "?"),  # by SigLIP itself
        ]
    )


def file_of(folder: Path, episode: int) -> Path:
    return folder / f"{episode:07}.frames"


def save(file: Path, config: ModelConfig, frames: list[dict[str, Any]]) -> None:
    """What a frame leaves out is zero."""
    records = np.zeros(len(frames), layout(config))
    for record, frame in zip(records, frames, strict=True):
        for name, value in frame.items():
            record[name] = value
    folders.write(file, records.tobytes())


def split(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The episodes to train on, and those to validate on."""
    held = set(files[4::HELD_OUT])
    return [file for file in files if file not in held], sorted(held)


class Store:
    """Draws frames at random: by the paper's weights for the phases, and then by how hard they are.

    The paper resamples the set once. Here each draw does, so that no episode is left out for good.
    """

    def __init__(self, files: Sequence[Path], config: ModelConfig, alpha: float) -> None:
        self._files, self._layout = files, layout(config)
        weights, phases = [], []
        for file in files:
            frames = np.memmap(file, self._layout, "r")
            # Open, straight flight is most of the data and the least of the difficulty.
            tight = frames["labelled"] & (frames["free"][:, 0, 8:17].min(1) < 3)
            objects = (frames["shown"] != UNNAMED).sum((1, 2)) >= 6
            weights.append(
                np.array(1.0 + tight + (abs(frames["climb"]) > 0.4) + objects / 2 + 3 * frames["looked"], np.float32)
            )
            phases.append(np.array(frames["seeking"], np.uint8))
        self._starts, phase = np.cumsum([0, *map(len, weights)]), np.concatenate(phases)
        balance = rebalance.weights(rebalance.distribution(phase, np.ones(len(phase))), alpha)
        self._shares = np.cumsum(np.concatenate(weights) * balance[phase])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        rows = np.searchsorted(self._shares, rng.random(count) * self._shares[-1], "right")
        frames = np.empty(count, self._layout)
        for index, (row, episode) in enumerate(
            zip(rows, np.searchsorted(self._starts, rows, "right") - 1, strict=True)
        ):
            with self._files[episode].open("rb", buffering=0) as file:
                file.seek((row - self._starts[episode]) * self._layout.itemsize)
                file.readinto(frames[index : index + 1].view(np.uint8).data)
        return frames


def mix(stores: Sequence[tuple[Store, float]], rng: np.random.Generator, size: int) -> Arrays:
    """A batch, in which each store has its share."""
    shares = np.array([share for _, share in stores])
    counts = rng.multinomial(size, shares / shares.sum())
    frames = np.concatenate([store.draw(rng, count) for (store, _), count in zip(stores, counts, strict=True)])
    return {name: frames[name].copy() for name in frames.dtype.names or ()}
