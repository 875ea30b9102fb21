"""`autofly replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autofly.errors import CheckpointError
from autofly_services.cli import common
from autofly_services.cli.common import DepthName, Json

if TYPE_CHECKING:
    from autofly.checkpoint import Checkpoint
    from autofly.flight.log import LogReader

AXES = ("forward", "yaw_rate", "climb")
WORST = 5


def _open_logged_checkpoint(log: LogReader, depth: str | None) -> Checkpoint:
    """Return the checkpoint that flew `log`, behind the generator `depth` if that is given."""
    from autofly.checkpoint import Checkpoint
    from autofly.checkpoint_index import find_checkpoint

    hashes = sorted({str(record["checkpoint"]) for _, record in log if "checkpoint" in record})
    if not hashes:
        return Checkpoint.open("small", depth)
    if len(hashes) > 1:
        raise CheckpointError(f"{log.path} was flown by the checkpoints {', '.join(hashes)}; choose with --checkpoint")
    logged = find_checkpoint(hashes[0])
    if logged is None:
        raise CheckpointError(
            f"{log.path} was flown by the checkpoint {hashes[0]}, which is no preset of this release and was not found "
            "on this machine; name it, or another to compare with, by --checkpoint"
        )
    return Checkpoint.open(logged.name, depth) if depth else logged


def replay(
    file: Annotated[Path, typer.Argument(metavar="LOG", help="A flight log (.mcap).")],
    checkpoint: Annotated[
        str | None,
        typer.Option(help="A preset, a directory or a Hugging Face id: the one that flew, or small if a person did."),
    ] = None,
    depth: DepthName = None,
    text: Annotated[str | None, typer.Option(help="Another instruction than the log's.")] = None,
    as_json: Json = False,
) -> None:
    """Run a flight log through a checkpoint, and show where it differs from what was logged.

    Example: autofly replay flight.mcap --checkpoint runs/nano/checkpoint
    """
    from statistics import fmean

    from autofly.checkpoint import Checkpoint
    from autofly.flight import replay as replaying
    from autofly.flight.log import LogReader
    from autofly.policy import Policy

    log = LogReader(file)
    opened = Checkpoint.open(checkpoint, depth) if checkpoint else _open_logged_checkpoint(log, depth)
    replayed = replaying.replay(log, Policy(opened), text)
    frames = common.counted(((step.frame, step.action, action, step.sideways) for step, action in replayed), "Frames")
    pairs = [(frame, logged, action) for frame, logged, action, _ in frames if logged]
    gaps = {axis: [abs(getattr(a, axis) - getattr(b, axis)) for _, a, b in pairs] for axis in AXES}
    worst = sorted(range(len(pairs)), key=lambda index: -sum(gap[index] for gap in gaps.values()))[:WORST]
    by_policy = log.mission["flown_by"] == "policy"
    summary = {
        "instruction": log.mission["instruction"],
        "flown_by": log.mission["flown_by"],
        "checkpoint": opened.name,
        "depth": opened.generator and opened.generator.name,
        "checkpoint_hash": opened.card().checkpoint,
        "complete": log.complete,
        "frames": len(frames),
        "compared": len(pairs),
        "sideways": sum(sideways for *_, sideways in frames),
        "mean_difference": {axis: fmean(gap) if gap else None for axis, gap in gaps.items()},
        "max_difference": {axis: max(gap, default=None) for axis, gap in gaps.items()},
        "status_differs": sum(a.status != b.status for _, a, b in pairs) if by_policy else None,
    }
    largest = [pairs[index] for index in worst]
    if as_json:
        summary["largest"] = [{"frame": frame, "logged": vars(a), "replayed": vars(b)} for frame, a, b in largest]
    common.result(summary, as_json)
    if largest and not as_json:
        print("\nThe largest differences, as logged > replayed:")
        rows = ([frame, *(f"{getattr(a, x):.2f} > {getattr(b, x):.2f}" for x in AXES)] for frame, a, b in largest)
        common.table(["frame", *AXES], rows)
