"""The benchmark, and recorded flights, in the PyBullet world.

After `make bullet`: PYTHONPATH=tests python -m support.second_world --help
"""

import json
import sys
from functools import partial
from pathlib import Path

import typer

from autofly import parallel
from autofly.evaluation import benchmark, figures
from autofly.world.seeds import Stream
from support.bullet import BulletWorld
from support.logs import flown_by_hand

app = typer.Typer(add_completion=False)


def fly(trial, index):
    return benchmark.fly_in(BulletWorld(trial.stream, trial.seed, index), trial, index)


def log_flight(folder, index):
    return flown_by_hand(BulletWorld(Stream.COLLECTION, 0, index), folder / f"{index:03}.mcap")


@app.command("eval")
def evaluate(
    checkpoint: str = "nano",
    depth: str | None = None,
    baseline: str | None = None,
    episodes: int = 64,
    swap_instruction: bool = False,
    validation: bool = False,
):
    stream = Stream.VALIDATION if validation else Stream.BENCHMARK
    flyer = {"checkpoint": checkpoint, "depth": depth, "baseline": baseline}
    trial, results = benchmark.Trial(**flyer, swap_instruction=swap_instruction, stream=stream), []
    benchmark.check(trial)
    for result in parallel.spread(partial(fly, trial), range(episodes), parallel.cores()):
        print(result.index, result.target, result.ending, result.score, file=sys.stderr, flush=True)
        results.append(result)
    print(json.dumps(figures.summarise(results)))


@app.command()
def record(folder: Path, logs: int = 100):
    """A flight that fails is thrown away, and another is flown."""
    kept = flown = 0
    while kept < logs:
        indices = range(flown, flown := flown + logs - kept)
        kept += sum(parallel.spread(partial(log_flight, folder), indices, parallel.cores()))


if __name__ == "__main__":
    app()
