"""`autofly dialog`, and the commands under it."""

import json
import math
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from autofly.errors import AutoFlyError, InputError, describe
from autofly_services.cli import common
from autofly_services.cli.common import CheckpointName, Json, Seed, SuiteName

if TYPE_CHECKING:
    from autofly.dialog.setup import Setup


class FindByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["find", *args])


group = typer.Typer(
    cls=FindByDefault,
    help="Find a place on an overhead map by talking. Without a command, it is `find`.",
    epilog='Example: autofly dialog "the pond at 3 o\'clock" --map site.tif --start 42.299,-71.141 --heading 0',
)
Heading = Annotated[float, typer.Option(min=-360, max=360, help="The drone's, in degrees clockwise from north.")]
Bounds = Annotated[str | None, typer.Option(help="For a plain picture: SOUTH,WEST,NORTH,EAST in degrees.")]
PerceiverName = Annotated[
    Literal["siglip", "openai", "none"], typer.Option("--perceiver", help="What looks at the map.")
]
ParserName = Annotated[Literal["rules", "llm"], typer.Option("--parser", help="What reads the words.")]
Url = Annotated[str | None, typer.Option(help="An OpenAI-compatible server. Its key goes in AUTOFLY_VLM_KEY.")]
Model = Annotated[str | None, typer.Option(help="The server's model; without a server, other SigLIP weights.")]
BoxesName = Annotated[
    Literal["thousandths", "thousandths-yx", "pixels", "pixels-28"] | None,
    typer.Option("--boxes", help="How the model gives boxes. Known for Qwen-VL and Gemini."),
]
Timeout = Annotated[float, typer.Option(min=0.01, help="Seconds for one call of the server.")]
Cache = Annotated[Path | None, typer.Option(help="A folder that keeps the server's replies.")]
ViewSide = Annotated[
    float, typer.Option("--view", help="The main view's side in metres. Steps and tiles scale with it.")
]
Steps = Annotated[int, typer.Option(help="The most looks along the direction.")]
Pixels = Annotated[int, typer.Option(help="On the side of the main view's picture.")]
Without = Annotated[list[str] | None, typer.Option(help="scales, trail, grid, reasoning or confirmation. May repeat.")]


def setup_from(**options: Any) -> Setup:
    """Takes a command's options, and leaves those that are not a setup's."""
    from autofly import settings
    from autofly.dialog.settings import Settings
    from autofly.dialog.setup import Setup

    given = {name: value for name, value in options.items() if value is not None}
    if "bounds" in given:
        south, west, north, east = common.numbers(given["bounds"], "--bounds", "SOUTH,WEST,NORTH,EAST")
        given["bounds"] = ((south, west), (north, east))
    if "guess" in given:
        given["guess"] = common.numbers(given["guess"], "--guess", "STEP,SIDE")
    given["settings"] = {name: given[name] for name in Settings.model_fields if name in given}
    return settings.check(Setup, {name: given[name] for name in Setup.model_fields if name in given}, "the options")


def _typed() -> Iterator[str]:
    common.note("Say where to go. Then answer yes, no, a letter, or with another turn. Ctrl-D ends it.")
    return filter(None, map(str.strip, sys.stdin))


@group.command()
def find(
    map: Annotated[Path, typer.Option(help="A GeoTIFF, or a picture with --bounds.")],
    start: Annotated[str, typer.Option(help="Where the drone is, as LATITUDE,LONGITUDE.")],
    heading: Heading,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="One turn. Without it, a conversation.")] = None,
    out: Annotated[Path, typer.Option(help="Gets .geojson and .png, with a number if they exist.")] = Path("dialog"),
    bounds: Bounds = None,
    perceiver: PerceiverName = "siglip",
    parser: ParserName = "rules",
    url: Url = None,
    model: Model = None,
    boxes: BoxesName = None,
    timeout: Timeout = 120.0,
    cache: Cache = None,
    view: ViewSide = 400.0,
    steps: Steps = 3,
    pixels: Pixels = 768,
    without: Without = None,
    as_json: Json = False,
) -> None:
    """Find a place, and write it for `autofly fly --to`.

    Example: autofly dialog "turn to 3 o'clock, it's the pond" --map site.tif --start 42.299,-71.141 --heading 0
    """
    setup = setup_from(**locals())
    from autofly import folders
    from autofly.dialog import conversation
    from autofly.dialog.geo import Place
    from autofly.observation import check_instruction

    if text is not None:
        check_instruction(text)
    place, ground = Place(*common.numbers(start, "--start", "LATITUDE,LONGITUDE")), setup.open_map()
    assert ground
    ground.point(place)
    spot = conversation.Spot(**place._asdict(), side=max(1, setup.settings.least_side), heading=math.radians(heading))
    navigator, dialog, reply = setup.navigator(ground), conversation.Dialog(start=spot), None
    geojson = common.unused(Path(f"{str(out).removesuffix('.geojson').removesuffix('.png')}.geojson"))
    picture = common.unused(geojson.with_suffix(".png"))
    for said in [text] if text else _typed():
        try:
            with common.status("Searching ..."):
                reply = conversation.answer(navigator, dialog, said)
        except AutoFlyError as error:
            if text:
                raise
            common.note(describe(error))
            continue
        dialog = reply.dialog
        folders.write(geojson, json.dumps(reply.geojson()).encode())
        reply.picture().save(picture)
        if dialog.status == "confirmed":
            break
        if not text:
            common.note(f"{reply.summary()['message']} See {picture}")
    if not reply:
        raise InputError("no turn was followed")
    summary = reply.summary()
    summary.update(tokens=setup.tokens, geojson=str(geojson), picture=str(picture))
    summary["fly"] = f"autofly fly --to {shlex.quote(str(geojson))}" + " --pick A" * (dialog.status != "confirmed")
    shown = {"latitude": f"{summary['latitude']:.6f}", "longitude": f"{summary['longitude']:.6f}"}
    common.result(summary if as_json else summary | shown, as_json)


@group.command()
def parse(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One turn of the commander's.")],
    heading: Heading = 0.0,
    earlier: Annotated[list[str] | None, typer.Option(help="A turn before it. May repeat.")] = None,
    parser: ParserName = "rules",
    url: Url = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Read one turn. Bearings are in degrees from north.

    Example: autofly dialog parse "turn to 3 o'clock, it's the grey building" --heading 40
    """
    from autofly.dialog.parse import by_rules

    read = setup_from(**locals(), perceiver="none").navigator(None).parser if parser == "llm" else by_rules
    turn = vars(read(text, math.radians(heading), earlier or ()))
    angles = {
        name: turn[name] for name in ("bearing", "spread", "onward", "landmark_bearing") if turn[name] is not None
    }
    common.result(turn | {name: round(math.degrees(angle), 2) % 360 for name, angle in angles.items()}, as_json)


@group.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rounds in ANDH's format.")],
    maps: Annotated[Path | None, typer.Option(help="The folder of the rounds' maps.")] = None,
    perceiver: Annotated[
        Literal["siglip", "openai", "none", "truth"] | None, typer.Option(help="siglip with --maps, and none without.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Join each dialog's rounds, as ANDH-Full does.")] = False,
    predictions: Annotated[Path | None, typer.Option(help="Gets a line a round. The same command goes on.")] = None,
    guess: Annotated[str | None, typer.Option(help="STEP,SIDE in metres, for what the words alone decide.")] = None,
    parser: ParserName = "rules",
    url: Url = None,
    model: Model = None,
    boxes: BoxesName = None,
    timeout: Timeout = 120.0,
    cache: Cache = None,
    view: ViewSide = 400.0,
    steps: Steps = 3,
    pixels: Pixels = 768,
    without: Without = None,
    as_json: Json = False,
) -> None:
    """Score ANDH's rounds: SPL and SR in percent, and GP in metres.

    Example: autofly dialog eval val_seen_data.json --perceiver none
    """
    perceiver = perceiver or ("siglip" if maps else "none")
    setup = setup_from(**locals() | {"perceiver": perceiver.replace("truth", "none")})
    from autofly.dialog import andh, evaluation

    rounds, maps = andh.joined(andh.read(file)) if full else andh.read(file), None if perceiver == "none" else maps
    if perceiver != "none" and not maps:
        raise InputError(f"--perceiver {perceiver} looks at the rounds' maps; give their folder as --maps")
    for entry in rounds if maps else ():
        evaluation.map_file(maps or Path(), entry.map_name)
    predict = evaluation.predictor(setup.navigator(None), maps, perceiver == "truth")
    decisive = setup.model_dump(mode="json", exclude={"timeout": True, "cache": True, "settings": {"without"}})
    flown = evaluation.run(rounds, predict, [perceiver, decisive, sorted(setup.settings.without)], predictions)
    rows = common.counted(flown, "Rounds", len(rounds))
    spent = {"seconds_a_round": round(fmean(row["seconds"] for row in rows), 3), "tokens": setup.tokens}
    common.result(andh.score(rounds, [row["path"] for row in rows]) | spent, as_json)


@group.command()
def episodes(
    outlines: Annotated[Path, typer.Argument(metavar="GEOJSON", help="Features, each with a `description`.")],
    maps: Annotated[list[Path], typer.Argument(metavar="MAPS...", help="GeoTIFFs that they lie on.")],
    out: Annotated[Path, typer.Option(help="The file to write, for `dialog eval`.")],
    each: Annotated[int, typer.Option(min=1, max=1000, help="Episodes for each feature.")] = 5,
    most: Annotated[int | None, typer.Option(min=1, help="Keep only so many episodes, evenly spread.")] = None,
    swap: Annotated[bool, typer.Option("--swap", help="Describe another feature, and still score this one.")] = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make episodes from outlines on your own maps.

    Example: autofly dialog episodes landmarks.geojson site.tif --out site.json
    """
    from autofly.dialog import landmarks
    from autofly.dialog.maps import Map

    found = [(ground, landmarks.read(outlines, ground)) for ground in map(Map, maps)]
    names = [mark.description for _, marks in found for mark in marks]
    if len(set(names)) < 1 + swap:
        raise InputError(f"{outlines} has {'no two descriptions' if names else 'no feature'} on these maps")
    rounds = [one for ground, marks in found for one in landmarks.episodes(ground, marks, each, seed, names * swap)]
    kept = [rounds[index * len(rounds) // most] for index in range(most)] if most and most < len(rounds) else rounds
    with out.open("x") as file:
        json.dump([entry.model_dump(mode="json") for entry in kept], file)
    common.result({"landmarks": len(names), "episodes": len(kept)}, as_json)


@group.command()
def demo(
    episodes: Annotated[int, typer.Option(min=1)] = 1,
    seed: Seed = 0,
    suite: SuiteName = "seen",
    checkpoint: CheckpointName = "nano",
    depth: common.DepthName = None,
    perceiver: PerceiverName = "siglip",
    url: Url = None,
    model: Model = None,
    boxes: BoxesName = None,
    as_json: Json = False,
) -> None:
    """Find an object on the embedded world's overhead view, and then fly to it.

    Example: autofly dialog demo --episodes 3
    """
    options = dict(locals())
    from autofly.dialog import embedded
    from autofly.evaluation import benchmark

    trial = benchmark.Trial(common.venue(suite, None, None), episodes, seed, checkpoint, depth)
    benchmark.check(trial)
    navigator, rows = setup_from(**options, view=embedded.VIEW).navigator(None), []
    picture = common.unused(Path("dialog-demo.png"))
    for index in range(episodes):
        row, reply = embedded.fly(navigator, trial, index)
        rows.append(row)
        common.note(
            '"{said}" Search: {search}, {error} m off. Flight: {ending}, at the target: {success}.'.format(**row)
        )
        if index == 0:
            reply.picture().save(picture)
    counts = {"located": sum(row["error"] <= 3 for row in rows), "successes": sum(row["success"] for row in rows)}
    common.result({"episodes": episodes, **counts, "picture": str(picture)}, as_json)
