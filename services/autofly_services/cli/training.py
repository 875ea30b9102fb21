"""`autofly train` and `agent`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.common import Json, Scene, Seed, Simulators, SuiteName, Workers


def _sources(given: list[str]) -> list[dict[str, object]]:
    """Those that state no share have half of each batch between them, or half of what the others leave."""
    stated: dict[str, float | None] = {}
    for text in given:
        path, _, share = text.rpartition(":")
        try:
            stated |= {path: float(share)} if path and not Path(text).exists() else {text: None}
        except ValueError:
            stated[text] = None
    left, rest = 1 - sum(filter(None, stated.values())), sum(share is None for share in stated.values())
    return [{"path": Path(path).resolve(), "share": left / 2 / rest if s is None else s} for path, s in stated.items()]


def train(
    out: Annotated[Path, typer.Option(help="The run's folder. The same command goes on from where it stopped.")],
    config: Annotated[
        str | None, typer.Option(help="A recipe's name or file: nano, or with --data or --init, fine-tune.")
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="A data set, as PATH or PATH:SHARE, such as real:0.3. May repeat.")
    ] = None,
    init: Annotated[str | None, typer.Option(help="A checkpoint to go on from.")] = None,
    vlm: Annotated[str | None, typer.Option(help="With --config paper: OpenVLA or Prismatic, to start from.")] = None,
    depth: Annotated[str | None, typer.Option(help="A checkpoint to take the depth generator from.")] = None,
    assets: Annotated[
        Path | None, typer.Option(help="With --config depth: the directory of textures, panoramas and meshes.")
    ] = None,
    lora: Annotated[
        int | None, typer.Option(min=0, help="The rank, for pretrained parts. 0 trains them whole.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32)] = None,
    budget: Annotated[float | None, typer.Option(min=0.0001, max=100, help="Scales all steps and episodes.")] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(help="A switch to turn off: status, tracked-guidance, instruction-first, one-pass or search."),
    ] = None,
    precision: Annotated[Literal["fp32", "bf16"] | None, typer.Option(help="bf16 where it is native.")] = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train a checkpoint, in the embedded world and on data sets.

    Example: autofly train --out runs/mine --data data/mine
    """
    from autofly import parallel
    from autofly.model.config import Switches
    from autofly.training import recipe

    off = tuple(name.replace("-", "_") for name in without or [])
    if unknown := set(off) - Switches.model_fields.keys():
        raise InputError(f"there is no switch {unknown.pop()}; there are {', '.join(Switches.model_fields)}")
    name = config or ("fine-tune" if data or init else "nano")
    changes = {"seed": seed, "budget": budget, "init": init, "vlm": vlm, "encoders": depth, "lora": lora}
    plan = recipe.load(name, off, **changes, assets=assets and assets.resolve(), data=_sources(data) if data else None)
    if isinstance(plan, recipe.Recipe) and not plan.llm and (lora or (depth and not (plan.init or plan.grounding))):
        raise InputError("--depth and --lora are for a recipe with pretrained parts, such as base")
    import accelerate  # noqa: F401  # before torch, so that a missing extra is named as `train`

    from autofly.training import loop, run
    from autofly.training.depth.trainer import DepthTrainer

    loop.narrate()
    cores = max(1, parallel.cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    if isinstance(plan, recipe.DepthRecipe):
        folder = DepthTrainer(out, plan, workers or cores, precision).train_checkpoint()
    else:
        folder = run.Run(out, plan, workers or cores, precision).train()
    if os.environ.get("RANK", "0") == "0":
        common.result({"checkpoint": str(folder)}, as_json)


def agent(
    out: Annotated[Path, typer.Option(help="The agent's folder. The same command goes on from where it stopped.")],
    suite: SuiteName = "pillars",
    scene: Scene = None,
    airsim: Simulators = None,
    seed: Seed = 0,
    success: Annotated[float, typer.Option(min=0, max=100, help="Stop at this success rate.")] = 95.0,
    minutes: Annotated[float, typer.Option(min=0.01, help="Stop after this much training.")] = 180.0,
    steps: Annotated[int | None, typer.Option(min=8, help="Stop after flying this many steps.")] = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="For each measurement of the success rate: 100, or 10 in a --scene.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a depth-only SAC agent, for `autofly collect --flyer sac`.

    Example: autofly agent --out runs/pillars --suite pillars
    """
    venue = common.venue(suite, scene, airsim)
    from autofly.training import loop, sac

    loop.narrate()
    goal = sac.Goal(success, minutes, steps, episodes or (10 if scene else 100))  # a scene runs in real time
    common.result(sac.train(out, venue, seed, goal), as_json)
