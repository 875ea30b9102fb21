"""A benchmark run's folder: its settings, and each episode's result as soon as it is known."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from autofly import folders
from autofly.errors import InputError
from autofly.evaluation import benchmark, figures
from autofly.evaluation.benchmark import Result, Trial
from autofly.world.base import Score

RESULTS, VIDEOS = "episodes.jsonl", "failures"


def _scored(file: Path) -> dict[int, Result]:
    """A line that was cut off is dropped, and so is a fault: those episodes are flown again."""
    try:
        stated, cut = folders.json_lines(file)
        if cut:
            folders.write_json_lines(file, stated)
        return {row["index"]: Result(**row | {"score": Score(**row["score"])}) for row in stated if row["score"]}
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{file} is corrupt: {error}") from None


def run(trial: Trial, workers: int, folder: Path) -> Iterator[Result]:
    """The results that the folder has, and then the others as they are flown."""
    flyer = {"policy": benchmark.check(trial), "served": bool(trial.connect), "versions": figures.versions()}
    if not (trial.baseline or trial.connect):
        flyer |= {"device": trial.runtime.device, "engine": trial.runtime.engine}
    told = {"seed": trial.seed, "swap_instruction": trial.swap_instruction, "guidance": trial.guidance}
    folders.claim(folder, "trial.json", trial.venue.settings | told | flyer)
    (folder / VIDEOS).mkdir(exist_ok=True)
    with folders.locked(folder):
        done = {index: result for index, result in _scored(folder / RESULTS).items() if index < trial.episodes}
        yield from done.values()
        with (folder / RESULTS).open("a") as lines:
            for result in benchmark.run(trial, workers, done, folder / VIDEOS):
                print(json.dumps(asdict(result)), file=lines, flush=True)
                yield result
