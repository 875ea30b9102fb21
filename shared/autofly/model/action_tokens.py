"""The action de-tokenizer: each output is one of 256 bins, which are the last 256 ids of the vocabulary."""

import math
from dataclasses import dataclass

import numpy as np

from autofly.arrays import Array, Floats
from autofly.control import STATUSES, Action, Guidance
from autofly.model.config import ModelConfig

BINS = 256
SIGHT_BEARING = (-math.pi / 3, math.pi / 3)
SIGHT_DISTANCE = (0.0, 30.0)


@dataclass(frozen=True)
class Scale:
    """Even bins over a range that is widened to hold zero. One bin is exactly zero, so a stop is a stop."""

    low: float
    high: float
    step: float
    zero: int

    @classmethod
    def over(cls, low: float, high: float) -> "Scale":
        low, high = min(low, 0.0), max(high, 0.0)
        step = max((high - low) / (BINS - 2), 1e-9)
        return cls(low, high, step, math.ceil(-low / step - 1e-6))

    def encode(self, value: Floats | float) -> Array:
        return np.asarray(np.rint(np.clip(value, self.low, self.high) / self.step) + self.zero, np.int64)

    def decode(self, token: int) -> float:
        return min(max((token - self.zero) * self.step, self.low), self.high)


@dataclass(frozen=True)
class Prediction:
    action: Action
    sighting: Guidance | None = None
    """Where the target is, while it is in view."""


class ActionTokenizer:
    """The output slots, in order: `status`, `bearing` and `distance` if status is on, then the action's three."""

    def __init__(self, config: ModelConfig) -> None:
        ranges = config.actions.model_dump()
        if config.switches.status:
            ranges = {"bearing": SIGHT_BEARING, "distance": SIGHT_DISTANCE, **ranges}
        self.scales = {name: Scale.over(*bounds) for name, bounds in ranges.items()}
        self.slots = ["status", *self.scales] if config.switches.status else list(self.scales)

    def draft(self, last: dict[str, float]) -> list[int]:
        """Each slot's bin, if it stays as it was. What is not known starts at 0."""
        return [int(self.scales[name].encode(last[name])) if name in last else 0 for name in self.slots]

    def choose(self, slot: int, logits: Floats) -> int:
        """The likeliest bin of a slot."""
        return int(logits[: len(STATUSES) if self.slots[slot] == "status" else BINS].argmax())

    def with_median_turn(self, bins: list[int], logits: Floats) -> list[int]:
        slot = self.slots.index("yaw_rate")
        below = np.exp(logits[slot] - logits[slot].max()).cumsum()
        return [*bins[:slot], int(np.searchsorted(below, below[-1] / 2)), *bins[slot + 1 :]]

    def limit_speed_to_mean(self, bins: list[int], logits: Floats) -> list[int]:
        """Return `bins` with the forward speed lowered to the mean of its distribution, if that is slower."""
        slot = self.slots.index("forward")
        mean_bin = np.average(np.arange(BINS), weights=np.exp(logits[slot] - logits[slot].max()))
        return [*bins[:slot], min(bins[slot], round(float(mean_bin))), *bins[slot + 1 :]]

    def decode(self, tokens: list[int]) -> Prediction:
        chosen = dict(zip(self.slots, tokens, strict=True))
        status = STATUSES[chosen.get("status", 0)]
        value = {name: scale.decode(chosen[name]) for name, scale in self.scales.items()}
        action = Action(value["forward"], value["yaw_rate"], value["climb"], status)
        in_view = status in ("target_seen", "arrived")
        return Prediction(action, Guidance(value["bearing"], value["distance"]) if in_view else None)
