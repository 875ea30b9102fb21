"""From episodes' results to the benchmark's table. Rates are in percent, and intervals are at 95%."""

import math
from collections.abc import Sequence
from importlib import metadata
from statistics import fmean, stdev
from typing import Any

from autofly.evaluation.benchmark import Result
from autofly.world import scenes, targets

Z = 1.96


def wilson(hits: int, count: int) -> list[float]:
    middle, spread = hits + Z**2 / 2, Z * math.sqrt(hits * (count - hits) / count + Z**2 / 4)
    return [round(100 * abs(middle + side * spread) / (count + Z**2), 2) for side in (-1, 1)]


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    """Faults are counted, and not scored. PER is over the successes, and None without any."""
    scored = [(result.ending, result.score) for result in results if result.score]
    hits = {
        "sr": sum(score.success for _, score in scored),
        "stop_sr": sum(score.stop_success for _, score in scored),
        "cr": sum(score.collision for _, score in scored),
        "false_arrivals": sum(ending == "arrived" and not score.stop_success for ending, score in scored),
        "not_found": sum(ending == "not_found" for ending, _ in scored),
    }
    intervals = {name: wilson(count, len(scored)) for name, count in hits.items()}
    efficiencies = [100 * score.efficiency for _, score in scored if score.efficiency is not None]
    if len(efficiencies) > 1:
        margin = Z * stdev(efficiencies) / math.sqrt(len(efficiencies))
        intervals["per"] = [round(min(max(fmean(efficiencies) + side * margin, 0), 100), 2) for side in (-1, 1)]
    encounters = [score.encounters for _, score in scored if score.encounters is not None]
    return {
        "episodes": len(scored),
        "faults": len(results) - len(scored),
        **{name: round(100 * count / len(scored), 2) for name, count in hits.items()},
        "per": round(fmean(efficiencies), 2) if efficiencies else None,
        "obstacle_encounters": round(fmean(encounters), 2) if encounters else None,
        "intervals": intervals,
    }


def groups(results: Sequence[Result], embedded: bool) -> dict[str, dict[str, Any]]:
    """The paper's columns, where the episodes have both sides of one, and then each scene."""
    scored, parts = [result for result in results if result.score], {}
    new_targets = set(map(str, targets.UNSEEN))
    for kind, new in (("scenes", scenes.UNSEEN.keys()), ("targets", new_targets)):
        unseen = [(result.scene if kind == "scenes" else result.target) in new for result in scored]
        if embedded and any(unseen) and not all(unseen):
            for side, name in enumerate(("seen", "unseen")):
                parts[f"{name} {kind}"] = [result for result, flag in zip(scored, unseen, strict=True) if flag == side]
    if len(names := sorted({result.scene for result in scored})) > 1:
        parts |= {name: [result for result in scored if result.scene == name] for name in names}
    return {name: summarise(part) for name, part in parts.items()}


def versions() -> dict[str, str]:
    names = ("autofly", "numpy", "numba", "pillow", "onnxruntime", "onnxruntime-gpu")
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def cell(summary: dict[str, Any], key: str) -> str:
    value, interval = summary[key], summary["intervals"].get(key)
    return "-" if value is None else f"{value:.1f}" + (" ({:.1f}-{:.1f})".format(*interval) if interval else "")


HEADS = {"sr": "SR", "stop_sr": "Stop SR", "cr": "CR", "per": "PER"}


def table(rows: dict[str, dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    body = [[name, str(row["episodes"]), *(cell(row, key) for key in HEADS)] for name, row in rows.items()]
    return ["", "Episodes", *HEADS.values()], body
