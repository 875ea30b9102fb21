"""`autofly act`, `pull` and `export`."""

import math
import shutil
from pathlib import Path
from typing import Annotated

import typer

from autofly.engines import Device, Runtime
from autofly.errors import CheckpointError, InputError
from autofly_services.cli import common
from autofly_services.cli.common import CheckpointName, DepthName, DeviceName, EngineName, Json, Text


def act(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A picture from the drone's point of view.")],
    text: Text,
    checkpoint: CheckpointName = "small",
    depth: DepthName = None,
    device: DeviceName = "cpu",
    engine: EngineName = None,
    bearing: Annotated[float | None, typer.Option(help="To the coarse goal: degrees clockwise from the nose.")] = None,
    distance: Annotated[float | None, typer.Option(help="To the coarse goal, in metres.")] = None,
    fov: Annotated[
        float | None, typer.Option(min=1, max=179, help="The picture's horizontal field, in degrees.")
    ] = None,
    picture: Annotated[Path | None, typer.Option(help="Save the depth, the target's place and the command.")] = None,
    as_json: Json = False,
) -> None:
    """One picture, one action.

    Example: autofly act frame.jpg "fly to the red car" --bearing 20 --distance 30
    """
    from autofly import Guidance, images
    from autofly.observation import check_instruction
    from autofly.policy import Policy

    check_instruction(text)
    if distance is not None and bearing is None:
        raise InputError("--distance needs --bearing")
    guidance = None if bearing is None else Guidance(math.radians(bearing), distance)
    rgb = images.read(image)
    if picture and (picture.suffix.lower() not in (".png", ".jpg") or picture.exists()):
        raise InputError(f"--picture must name a new .png or .jpg file, not {picture}")
    policy = Policy.load(checkpoint, depth, device=device, engine=engine)
    seen = images.fit(rgb, policy.card.camera, fov and math.radians(fov))
    policy.submit(seen, text, guidance)
    decision = policy.poll()
    assert decision
    if picture:
        from autofly_services import sketch

        sketch.draw(seen, decision, policy.sighting).save(picture)
    common.result(vars(decision.action), as_json)


def pull(
    checkpoint: Annotated[str, typer.Argument(help="A preset, a folder or a Hugging Face id.")] = "small",
    depth: DepthName = None,
    device: Annotated[Device, typer.Option(help="Checks them there, and sets depth-anything's input size.")] = "cpu",
    as_json: Json = False,
) -> None:
    """Download and export the backbones that a checkpoint needs. From then on it runs offline, and without torch.

    Example: autofly pull small
    """
    from autofly import loading, pulled
    from autofly.checkpoint import Checkpoint

    opened = Checkpoint.open(checkpoint, depth)
    with common.status("Pulling the backbones, and checking them"):
        folders = pulled.fetch_all(opened.adapt_to_device(device))
        loading.load(opened, Runtime(device))
    common.result({"checkpoint": str(opened.folder), "backbones": list(map(str, folders))}, as_json)


def export(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder of the new checkpoint.")],
    checkpoint: CheckpointName = "nano",
    int8: Annotated[
        bool, typer.Option("--int8", help="Also write graphs in int8, which a processor then runs.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Copy a checkpoint with each stage as an ONNX graph, so that it runs without torch.

    Example: autofly export served --checkpoint runs/base/checkpoint --int8
    """
    from autofly import loading, pulled
    from autofly.checkpoint import Checkpoint
    from autofly.flow import STAGES

    source = Checkpoint.open(checkpoint)
    with common.status("Exporting four stages"):
        from autofly.model import export

        written = export.export(source, out, int8)
        own = [name for name in STAGES if name not in pulled.parts(source.config)]
        loading.load(written, Runtime(engine="onnx"), own)
        if int8:
            try:
                loading.load(written, Runtime(engine="onnx-int8"), own)
            except CheckpointError as error:
                shutil.rmtree(written.folder)
                raise CheckpointError(f"{error}; export it without --int8") from None
    common.result({"checkpoint": str(written.folder)}, as_json)
