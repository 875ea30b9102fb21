"""Options and output that the commands share. Results go to standard output, and all else to standard error."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from autofly.engines import Device, Name
from autofly.errors import InputError

if TYPE_CHECKING:
    from autofly.world.venue import Venue


AIRSIM_PORT = 41451
AIRSIM = f"127.0.0.1:{AIRSIM_PORT}"
Text = Annotated[str, typer.Argument(metavar="TEXT", help="What to fly to, in plain English.")]
CheckpointName = Annotated[str, typer.Option("--checkpoint", help="A preset, a folder or a Hugging Face id.")]
ChosenCheckpoint = Annotated[
    str | None,
    typer.Option(
        "--checkpoint", help="A preset, a folder or a Hugging Face id: nano in the embedded world, or else small."
    ),
]
DepthName = Annotated[
    str | None, typer.Option("--depth", help="Another checkpoint to take the depth generator from, or depth-anything.")
]
DeviceName = Annotated[Device, typer.Option("--device", help="gpu needs the extra of that name.")]
EngineName = Annotated[Name | None, typer.Option("--engine", help="By default the best that is present.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same episodes.")]
SuiteName = Annotated[
    str,
    typer.Option("--suite", help="seen, unseen-scenes, unseen-targets, paper, open, training, or one scene's name."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use; one for each core by default.")]
Scene = Annotated[Path | None, typer.Option("--scene", help="An AirSim scene's file, to fly in place of a suite.")]
Simulators = Annotated[list[str] | None, typer.Option("--airsim", help="With --scene: its address. May repeat.")]


def venue(suite: str, scene: Path | None, airsim: list[str] | None, **changes: bool) -> Venue:
    from autofly.world.scene_file import SceneFile
    from autofly.world.venue import Venue

    if airsim and not scene:
        raise InputError("--airsim needs --scene, the file that describes the simulator's scene")
    simulators = tuple(dict.fromkeys(airsim or [AIRSIM]))
    return Venue(suite, SceneFile.read(scene) if scene else None, simulators, **changes)


def fitting(venue: Venue) -> str:
    """The preset for its pictures."""
    from autofly.flight.airsim_calls import is_embedded

    return "small" if venue.scene and not is_embedded(venue.simulators[0]) else "nano"


def size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)x(\d+)", text.lower())
    if not match or not all(16 <= int(side) <= 2560 for side in match.groups()):
        raise InputError(f"{text!r} is not a size such as 640x480, with sides from 16 to 2560")
    return int(match[1]), int(match[2])


def numbers(text: str, option: str, form: str) -> list[float]:
    """As many as `form` names, between commas."""
    with suppress(ValueError):
        values = [float(part) for part in text.split(",")]
        if len(values) == len(form.split(",")) and math.isfinite(sum(values)):
            return values
    raise InputError(f"{option} is {form.lower()} as plain numbers, and not {text!r}")


def unused(path: Path) -> Path:
    """The path, or the first numbered one like it that is free."""
    free, number = path, 1
    while free.exists():
        number += 1
        free = path.with_stem(f"{path.stem}-{number}")
    return free


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def status(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner whose text can be changed. Where there is no terminal, a line at most every five seconds."""
    import time

    from rich.console import Console
    from rich.text import Text as Plain

    console, shown = Console(stderr=True), time.monotonic()

    def line(text: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= 5:
            shown = time.monotonic()
            note(text)

    if not console.is_terminal:
        note(text)
        yield line
        return
    with console.status(Plain(text)) as spinner:
        yield lambda text: spinner.update(Plain(text))


def counted[T](items: Iterable[T], what: str, total: int | None = None) -> list[T]:
    done = []
    with status(f"{what} ...") as show:
        for item in items:
            done.append(item)
            show(f"{what}: {len(done)}" + (f" of {total}" if total else ""))
    return done


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(*heads, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        assert len(row) == len(heads), "Rich would add a column with no head"
        grid.add_row(
            *("-" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        )
    Console(markup=False, emoji=False, highlight=False).print(grid)


def result(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(values))
        return

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} {shown(inner)}" for key, inner in value.items()) or "none"
        if isinstance(value, list):
            return ", ".join(map(shown, value)) or "none"
        return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    width = max(map(len, values))
    for key, value in values.items():
        print(f"{key:<{width}}  {shown(value)}")
