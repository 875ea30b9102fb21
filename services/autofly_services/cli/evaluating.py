"""`autofly eval`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from autofly.engines import Runtime
from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.common import (
    ChosenCheckpoint,
    DepthName,
    DeviceName,
    EngineName,
    Json,
    Scene,
    Seed,
    Simulators,
    SuiteName,
    Workers,
)

BASELINE_EPISODES = {"embedded": 240, "airsim": 3}


def evaluate(
    suite: SuiteName = "seen",
    episodes: Annotated[int, typer.Option(min=1)] = 200,
    seed: Seed = 0,
    checkpoint: ChosenCheckpoint = None,
    depth: DepthName = None,
    device: DeviceName = "cpu",
    engine: EngineName = None,
    baseline: Annotated[
        Literal["hover", "straight", "expert"] | None, typer.Option(help="Fly this, not a checkpoint.")
    ] = None,
    swap_instruction: Annotated[
        bool, typer.Option("--swap-instruction", help="Name a distractor, and still score the target.")
    ] = False,
    absent: Annotated[bool, typer.Option("--absent", help="Take the target away.")] = False,
    nearby: Annotated[
        bool, typer.Option("--nearby", help="Start 10 to 20 m from the target, facing anywhere.")
    ] = False,
    guidance: Annotated[Literal["full", "bearing", "none"], typer.Option(help="What the policy is told.")] = "full",
    server: Annotated[str | None, typer.Option(help="Fly through these services; the world moves meanwhile.")] = None,
    key: Annotated[Path | None, typer.Option(help="The drone's key, for a server off loopback.")] = None,
    scene: Scene = None,
    airsim: Simulators = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the report. The same command goes on there.")] = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Run the benchmark. Rates are in percent, with 95% intervals.

    Example: autofly eval --suite paper --episodes 240 --out runs/paper
    """
    from autofly import parallel
    from autofly.client import Client
    from autofly.evaluation import benchmark, figures, record, report

    if baseline and (swap_instruction or server or guidance != "full"):
        raise InputError("a baseline reads no instruction, needs no server and takes full guidance")
    if server and (checkpoint or depth or engine or device != "cpu"):
        raise InputError("with --server, the server's checkpoint flies; choose it with `autofly up --checkpoint`")
    venue = common.venue(suite, scene, airsim, absent=absent, nearby=nearby)
    if swap_instruction and venue.scene and len(venue.scene.targets) < 2:
        raise InputError(f"{scene} has one target, so there is no other to name")
    checkpoint = checkpoint or common.fitting(venue)
    connect = partial(Client, server, key=key) if server else None
    count = workers or (1 if device == "gpu" else parallel.cores())
    runtime = Runtime(device, engine, 1 if count > 1 else None)
    trial = benchmark.Trial(
        venue, episodes, seed, checkpoint, depth, baseline, swap_instruction, guidance, connect, runtime=runtime
    )
    about: dict[str, Any] = {
        "suite": venue.scene.name if venue.scene else suite,
        "seed": seed,
        "policy": baseline or server or checkpoint,
        "checkpoint": benchmark.check(trial) if not baseline else None,
        "swap_instruction": swap_instruction,
        "absent": absent,
        "nearby": nearby,
        "guidance": guidance,
        "versions": figures.versions(),
    }

    def fly(trial: benchmark.Trial, folder: Path | None) -> list[benchmark.Result]:
        flights = record.run(trial, count, folder) if folder else benchmark.run(trial, count)
        return common.counted(flights, trial.baseline or "Episodes", trial.episodes)

    results = fly(trial, out)
    summary, groups, baselines = figures.summarise(results), figures.groups(results, not scene), {}
    if out and not baseline:
        few = min(episodes, BASELINE_EPISODES["airsim" if scene else "embedded"])
        for name in benchmark.BASELINES:
            plain = benchmark.Trial(venue, few, seed, baseline=name)
            baselines[name] = figures.summarise(fly(plain, out / "baselines" / name))
    rows = {"overall": summary, **groups, **{f"baseline: {name}": row for name, row in baselines.items()}}
    if out:
        about["report"] = str(report.write(out, trial, results, about, rows))
    if as_json:
        common.result(about | summary | {"groups": groups, "baselines": baselines}, as_json)
        return
    common.table(*figures.table(rows))
    common.result(
        {key: summary[key] for key in ("obstacle_encounters", "false_arrivals", "not_found", "faults")} | about, False
    )
