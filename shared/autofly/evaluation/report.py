"""A benchmark run as a page: the table, the paths from above, and what the drone saw when it failed."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from autofly import pages
from autofly.evaluation import figures
from autofly.evaluation.benchmark import MOST_VIDEOS, Result, Trial
from autofly.evaluation.record import VIDEOS
from autofly.world import overhead

SUCCESSES_SHOWN = 12


def _card(trial: Trial, folder: Path, result: Result) -> dict[str, Any]:
    """`box` is the map's left, top, width and height, with east to the right and south downward."""
    video = f"{VIDEOS}/{result.index}.webp"
    card = {"result": result, "video": video if (folder / video).exists() else None}
    if scene := trial.venue.scene:
        (south, north), (west, east) = sorted(scene.bounds.north), sorted(scene.bounds.east)
        return card | {"box": (west, -north, east - west, north - south)}
    episode = trial.venue.episode(trial.stream, trial.seed, result.index)
    overhead.picture(episode.scene, 300).save(encoded := io.BytesIO(), "JPEG", quality=80)
    box = (-overhead.METRES / 2, -overhead.METRES / 2, overhead.METRES, overhead.METRES)
    return card | {"box": box, "map": base64.b64encode(encoded.getvalue()).decode()}


def write(folder: Path, trial: Trial, results: Sequence[Result], about: dict[str, Any], rows: dict[str, Any]) -> Path:
    scored = sorted((result for result in results if result.score), key=lambda result: result.index)
    good = [r for r in scored if (r.ending == "not_found" if trial.venue.absent else r.score and r.score.success)]
    indices = {result.index for result in good}
    bad = [result for result in scored if result.index not in indices]
    heads, body = figures.table(rows)
    return pages.write(
        folder / "report.html",
        "benchmark.html",
        about=about,
        heads=heads,
        rows=body,
        endings=dict(Counter(result.ending for result in scored).most_common()),
        faults=[result for result in results if not result.score],
        failed=len(bad),
        failures=[_card(trial, folder, result) for result in bad[:MOST_VIDEOS]],
        successes=[_card(trial, folder, result) for result in good[:SUCCESSES_SHOWN]],
    )
