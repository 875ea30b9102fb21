"""What a data set holds, in the paper's terms."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from autofly.data import rebalance
from autofly.data.flight import Flight

PHASES = ("avoiding", "seeking")
MOST_BARS = 25


def _histogram(values: Sequence[float]) -> dict[str, int]:
    if not values:
        return {}
    step = max(1, round(np.ptp(values) / 10))
    counts = Counter(int(value // step) for value in values)
    return {f"{bar * step} to {(bar + 1) * step}": counts[bar] for bar in range(min(counts), max(counts) + 1)}


def describe(flights: Iterable[Flight], alpha: float) -> tuple[dict[str, Any], dict[str, dict[str, int]]]:
    """The figures, and the counts to plot."""
    metres, encounters, frames, phases = [], [], 0, np.zeros(len(PHASES), int)
    words, targets, scenes = Counter[str](), Counter[str](), Counter[str]()
    for flight in flights:
        about, frames = flight.about, frames + len(flight)
        metres.append(flight.metres)
        words.update(re.findall(r"[\w']+", flight.instruction.lower()))
        targets.update(filter(None, [about.target]))
        scenes.update(filter(None, [about.scene]))
        encounters += [about.encounters] * (about.encounters >= 0)
        if flight.first_seen is not None:
            phases += flight.first_seen, len(flight) - flight.first_seen
    summary: dict[str, Any] = {
        "episodes": len(metres),
        "frames": frames,
        "path_metres": round(fmean(metres), 2) if metres else None,
        "vocabulary": len(words),
        "targets": len(targets) or None,
        "obstacle_encounters": round(fmean(encounters), 2) if encounters else None,
    } | dict.fromkeys(("phases", "kl_nats", "weights"))
    if phases.any():
        shares = phases / phases.sum()
        summary["phases"] = dict(zip(PHASES, shares.round(3).tolist(), strict=True))
        summary["kl_nats"] = round(rebalance.divergence(shares), 3)
        summary["weights"] = dict(zip(PHASES, rebalance.weights(shares, alpha).round(2).tolist(), strict=True))
    return summary, {
        "Path lengths, in metres": _histogram(metres),
        "Obstacle encounters": _histogram(encounters),
        "Frames in each phase": dict(zip(PHASES, phases.tolist(), strict=True)) if phases.any() else {},
        "Commonest words": dict(words.most_common(MOST_BARS)),
        "Commonest targets": dict(targets.most_common(MOST_BARS)),
        "Scenes": dict(scenes.most_common(MOST_BARS)),
    }
