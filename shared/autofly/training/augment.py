"""Changes to a batch of encoded frames, in place, that leave the expert's answer right."""

import numpy as np

from autofly.arrays import Array, Arrays
from autofly.model.config import ModelConfig
from autofly.model.memory import GUIDANCE, MIRRORED, SIGHTING
from autofly.world import targets

RENAMED_SHARE = 0.85
"""The rest keep their names, and so show which ones the vision encoder confuses."""


def mirror(batch: Arrays, which: Array) -> None:
    """Make some frames those of the mirrored world."""
    picture = ("image", 2) if "image" in batch else ("vision", 1)
    for key, axis in (picture, ("depth", 2), ("shown", 1), ("target", 1), ("free", 2)):
        batch[key][which] = np.flip(batch[key][which], axis)
    for key in ("bearing", "yaw_rate"):
        batch[key][which] *= -1
    batch["state"][np.flatnonzero(which)[:, None], MIRRORED] *= -1


def loosen(batch: Arrays, rng: np.random.Generator, in_view: Array) -> None:
    """With the target in view the expert needs neither memory nor guidance, and the student must not lean on them."""
    state = batch["state"]
    state[in_view & (rng.random(len(state)) < 0.15), SIGHTING] = 0
    misled = in_view & (rng.random(len(state)) < 0.15)
    state[misled, GUIDANCE] = rng.permutation(state)[misled, GUIDANCE]


def distort_depth(batch: Arrays, rng: np.random.Generator) -> None:
    """Give some depth maps another monocular model's blur and bias, and the patchy error that is seen as flicker."""
    which = rng.random(len(batch["depth"])) < 0.35
    relative = batch["depth"][which].astype(np.float32).clip(0, 0.99)
    inverse, (count, height, width) = relative / (1 - relative), relative.shape

    def each(low: float, high: float) -> Array:
        return rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

    padded = np.pad(inverse, ((0, 0), (1, 1), (1, 1)), "edge")
    around = (padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:] + padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1]) / 4
    inverse += (around - inverse) * each(0, 0.9)
    inverse = np.maximum(inverse + each(-0.15, 0.15), 0) ** np.exp(each(-0.3, 0.3))
    rows, columns = np.linspace(0, 1, height, dtype=np.float32)[:, None], np.linspace(0, 1, width, dtype=np.float32)
    for _ in range(2):
        inverse *= 1 + each(0, 0.2) * np.sin(each(0, 6) * rows + each(0, 6)) * np.sin(
            each(0, 12) * columns + each(0, 6)
        )
    batch["depth"][which] = inverse / (inverse + inverse.mean((1, 2), keepdims=True) + 1e-6)


def garble_depth(batch: Arrays, rng: np.random.Generator) -> None:
    """Close before its target the expert only turns to it. Some such frames get a depth map that is not theirs."""
    close = batch["in_view"] & (batch["distance"] < 6) & (rng.random(len(batch["depth"])) < 0.3)
    batch["depth"][close] = rng.permutation(batch["depth"])[close]


def rename(batch: Arrays, rng: np.random.Generator, config: ModelConfig, allowed: Array) -> None:
    """Shuffle the colours, and the categories, alike in the vision tokens and in what is named.

    A few thousand episodes are few enough to learn by heart. After this, only matching words to tokens works.
    """
    size, counts = len(batch["named"]), (len(config.colours), len(config.categories))
    orders = [rng.random((size, count)).argsort(1) for count in counts]
    old = np.concatenate([batch["named"][:, None], batch["shown"]], axis=1)
    new = np.stack([np.take_along_axis(order, old[..., i].clip(0), 1) for i, order in enumerate(orders)], axis=2)
    new = np.where(old < 0, old, new)

    unseen = np.array([(config.colours.index(t.colour), config.categories.index(t.category)) for t in targets.UNSEEN])
    which = allowed & (rng.random(size) < RENAMED_SHARE) & ~(new[:, :, None] == unseen).all(3).any((1, 2))
    batch["named"][which], batch["shown"][which] = new[which, 0], new[which, 1:]
    sources = np.concatenate([orders[0].argsort(1), orders[1].argsort(1) + counts[0]], axis=1)
    batch["vision"][which, :, : sum(counts)] = np.take_along_axis(batch["vision"], sources[:, None], 2)[which]
