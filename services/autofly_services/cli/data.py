"""`autofly collect`, and the commands under `autofly data`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.common import Json, Scene, Seed, Simulators, SuiteName, Workers

Folder = Annotated[Path, typer.Argument(metavar="DATA", help="The data set's folder.")]
group = typer.Typer(help="Import, check and describe data sets.", epilog="Example: autofly data check data/mine")


def collect(
    folder: Folder,
    episodes: Annotated[int, typer.Option(min=1, help="How many it is to have. Failed flights do not count.")] = 100,
    flyer: Annotated[Literal["expert", "dagger", "sac", "keyboard"], typer.Option(help="Who flies.")] = "expert",
    checkpoint: Annotated[
        str | None, typer.Option(help="For dagger: it flies, and the expert's actions are kept.")
    ] = None,
    depth: common.DepthName = None,
    agent: Annotated[Path | None, typer.Option(help="For sac: the folder from `autofly agent`.")] = None,
    suite: SuiteName = "training",
    scene: Scene = None,
    airsim: Simulators = None,
    seed: Seed = 0,
    resolution: Annotated[str, typer.Option(help="In the embedded world.")] = "320x240",
    ray: Annotated[str | None, typer.Option(help="Fly on Ray: `local`, or a cluster's address.")] = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Fly episodes into a data set. The same command goes on after an interruption.

    Example: autofly collect data/sim --episodes 200
    """
    from autofly import parallel
    from autofly.data import collect as collection
    from autofly.images import Camera

    if ray and (scene or flyer == "keyboard"):
        raise InputError("--ray is for the embedded world's automatic flyers; for AirSim, repeat --airsim")
    if flyer == "keyboard" and len(airsim or ()) > 1:
        raise InputError("a person flies one simulator at a time")
    venue, cores = common.venue(suite, scene, airsim), 1 if flyer == "keyboard" else workers or parallel.cores()
    checkpoint = checkpoint or (common.fitting(venue) if flyer == "dagger" else "nano")
    plan = collection.Plan(
        venue, flyer, seed, Camera(*common.size(resolution)), checkpoint, agent and agent.resolve(), depth
    )
    with ExitStack() as stack, common.status("Collecting ...") as show:
        spread: collection.Mapper = partial(venue.spread, workers=cores)
        if ray:
            from autofly_services import jobs

            spread = stack.enter_context(jobs.on_ray(ray, cores))
        counts = []
        for count in collection.collect(folder, plan, episodes, spread):
            counts.append(count)
            show(f"Episodes: {count} of {episodes}")
    added = counts[-1] - counts[0]
    common.result({"episodes": counts[-1], "added": added, "failed": len(counts) - 1 - added}, as_json)


@group.command("import")
def add(
    folder: Folder,
    paths: Annotated[list[Path], typer.Argument(metavar="FILES...", help="Logs, TFRecord files, or folders of them.")],
    flip_yaw: Annotated[bool, typer.Option("--flip-yaw", help="The records' yaw rate is anticlockwise.")] = False,
    flip_climb: Annotated[bool, typer.Option("--flip-climb", help="The records' vertical speed is down.")] = False,
    as_json: Json = False,
) -> None:
    """Add flight logs, or the AutoFly authors' RLDS records. What is there already is not added again.

    Example: autofly data import data/mine flight-logs
    """
    from autofly.data import importing

    files = importing.files_in(paths)
    done = common.counted(importing.add(folder, files, flip_yaw, flip_climb), "Files", len(files))
    empty = [str(file) for file, found, _ in done if not found]
    if len(empty) == len(files):
        raise InputError(
            f"{empty[0]} has no second of pictures with actions; a log needs its odometry, and no `discard`"
        )
    found, added = sum(row[1] for row in done), sum(row[2] for row in done)
    common.result({"added": added, "already_there": found - added, "files_without_episodes": empty}, as_json)


@group.command()
def check(folder: Folder, as_json: Json = False) -> None:
    """Read every episode and picture, and name the first that cannot be trained on.

    Example: autofly data check data/mine
    """
    from autofly.data.dataset import DataSet

    data = DataSet(folder).checked()

    def frames(index: int) -> int:
        flight = data[index]
        with data.blaming(index):
            return sum(1 for _ in flight.pictures())

    counts = common.counted(map(frames, range(len(data))), "Episodes", len(data))
    common.result({"episodes": len(counts), "frames": sum(counts)}, as_json)


@group.command()
def phases(
    folder: Folder,
    detector: Annotated[str, typer.Option(help="A folder or a Hugging Face id.")] = "IDEA-Research/grounding-dino-tiny",
    threshold: Annotated[float, typer.Option(min=0, max=1, help="The confidence at which seeking begins.")] = 0.7,
    as_json: Json = False,
) -> None:
    """Find with Grounding DINO where each episode's target first shows, for rebalancing.

    Example: autofly data phases data/mine --threshold 0.7
    """
    from autofly.data import statistics
    from autofly.data.dataset import DataSet

    data = DataSet(folder).checked()
    from autofly.data.phases import label

    common.counted(label(data, detector, threshold), "Episodes", len(data))
    summary, _ = statistics.describe(DataSet(folder), 0.0)
    common.result({key: summary[key] for key in ("episodes", "phases", "kl_nats", "weights")}, as_json)


@group.command()
def report(
    folder: Folder,
    alpha: Annotated[float, typer.Option(min=0, max=1, help="For the weights: 0 balances the phases fully.")] = 0.0,
    as_json: Json = False,
) -> None:
    """Give a data set's statistics, and plot them in its report.html.

    Example: autofly data report data/sim
    """
    from autofly import pages
    from autofly.data import statistics
    from autofly.data.dataset import DataSet

    with common.status("Reading the episodes ..."):
        summary, plots = statistics.describe(DataSet(folder), alpha)
    page = pages.write(folder / "report.html", "dataset.html", name=folder.resolve().name, summary=summary, plots=plots)
    common.result(summary | {"report": str(page)}, as_json)
