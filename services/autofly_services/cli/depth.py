"""`autofly depth eval` and `autofly depth tune`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from autofly.engines import Runtime
from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.common import CheckpointName, DepthName, DeviceName, EngineName, Json

group = typer.Typer(
    help="Measure and fine-tune a depth generator on real images with measured depth.",
    epilog="Example: autofly depth eval site.db3",
    rich_markup_mode=None,
)
DataPath = Annotated[
    Path, typer.Argument(metavar="DATA", help="A directory with rgb/ and depth/, or a RealSense .bag or .db3.")
]
Fov = Annotated[
    float | None,
    typer.Option(
        min=1, max=179, help="A directory's horizontal field of view, in degrees; the checkpoint's by default."
    ),
]


@group.command("eval")
def evaluate_generator(
    data_path: DataPath,
    checkpoint: CheckpointName = "small",
    depth: DepthName = None,
    fov: Fov = None,
    sheet_path: Annotated[
        Path | None, typer.Option("--sheet", help="The contact sheet to write; a new depth-sheet.png by default.")
    ] = None,
    device: DeviceName = "cpu",
    engine: EngineName = None,
    as_json: Json = False,
) -> None:
    """Report the within-row rank correlation of pseudo-depth with measured depth, and write a contact sheet.

    The result is recorded in the generator's checkpoint, and decides whether it may command an aircraft.

    Example: autofly depth eval site.db3 --checkpoint runs/site
    """
    from autofly.checkpoint import Checkpoint
    from autofly.data.depth_reader import read_depth_frames
    from autofly.depth_correlation import MIN_CORRELATION
    from autofly.evaluation import depth as evaluation

    sheet_path = sheet_path or common.unused(Path("depth-sheet.png"))
    if sheet_path.suffix.lower() not in (".png", ".jpg") or sheet_path.exists() or not sheet_path.parent.is_dir():
        raise InputError(f"--sheet must name a new .png or .jpg file in an existing directory, not {sheet_path}")
    generator = Checkpoint.open_generator(depth or checkpoint, device)
    frames = read_depth_frames(data_path, fov and math.radians(fov))
    results = common.counted(evaluation.evaluate_frames(generator, Runtime(device, engine), frames), "Frames")
    validation = evaluation.summarize_results(results, data_path.resolve().name)
    evaluation.draw_contact_sheet(results).save(sheet_path)
    if blocker := evaluation.get_recording_blocker(generator, results):
        common.note(f"The result is not recorded: {blocker}.")
    else:
        generator = generator.record_depth_validation(validation)
    summary = {
        "generator": generator.name,
        "frames": len(results),
        "ranked_frames": validation.frame_count,
        "correlation": validation.correlation,
        "min_correlation": MIN_CORRELATION,
        "recorded": not blocker,
        "validated": generator.is_depth_validated,
        "sheet": str(sheet_path),
    }
    common.result(summary, as_json)


@group.command("tune")
def tune_generator(
    data_path: DataPath,
    output_directory: Annotated[Path, typer.Option("--out", help="The directory of the new checkpoint.")],
    checkpoint: CheckpointName = "small",
    fov: Fov = None,
    steps: Annotated[int, typer.Option(min=1, max=100_000, help="Optimizer steps, of 16 images each.")] = 300,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    as_json: Json = False,
) -> None:
    """Write a copy of a checkpoint whose depth head is fine-tuned for one camera and site.

    Example: autofly depth tune site.db3 --out runs/site
    """
    from autofly.checkpoint import Checkpoint, require_empty
    from autofly.data.depth_reader import read_depth_frames

    source, frames = Checkpoint.open(checkpoint), read_depth_frames(data_path, fov and math.radians(fov))
    if not source.config.depth_head:
        raise InputError(f"{source.name} has no depth head to fine-tune; use small, or a checkpoint trained from it")
    require_empty(output_directory)
    with common.status("Fine-tuning the depth head"):
        import accelerate  # noqa: F401  # before torch, so that a missing extra is named as `train`

        from autofly.training import loop
        from autofly.training.depth.finetuning import finetune_head

        loop.narrate()
        tuned = finetune_head(source, frames, output_directory, steps, seed)
    common.note(
        f"Before it may command an aircraft, run on other frames: autofly depth eval DATA --checkpoint {tuned.name}"
    )
    common.result({"checkpoint": tuned.name}, as_json)
