"""`autofly fly` and `record`."""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.common import AIRSIM, ChosenCheckpoint, DepthName, Json, Text

CameraKind = Annotated[Literal["airsim", "realsense", "video"], typer.Option("--camera")]
Recording = Annotated[
    str | None,
    typer.Option(help="For realsense: a .bag or .db3. For video: a file, a webcam's number or an rtsp:// address."),
]
Fov = Annotated[
    float | None, typer.Option(min=1, max=179, help="A video's horizontal field, in degrees; 90 by default.")
]
Pitch = Annotated[float, typer.Option(help="The camera mount's, in degrees; negative looks down.")]
Resolution = Annotated[str, typer.Option(help="A live RealSense's colour mode.")]
AirSim = Annotated[str, typer.Option(help="The simulator's HOST:PORT.")]
Name = Annotated[str, typer.Option("--vehicle-name", help="Which of AirSim's vehicles.")]
DialectName = Annotated[Literal["airsim", "colosseum", "cosys"] | None, typer.Option(help="Detected by default.")]
Mavlink = Annotated[str, typer.Option(help="udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/DEVICE,BAUD.")]
Autopilot = Annotated[Literal["px4", "ardupilot"] | None, typer.Option(help="Detected by default.")]
Log = Annotated[Path | None, typer.Option(help="The flight log to write. With an aircraft there is always one.")]
MAVLINK = "udpin:127.0.0.1:14540"
HOLD_FAILED_EXIT_STATUS = 3


def fly(
    text: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="What to fly to, in plain English. --standby needs none.")
    ] = None,
    camera: CameraKind = "airsim",
    vehicle: Annotated[
        Literal["airsim", "mavlink", "none"] | None,
        typer.Option(help="By default airsim with that camera, and otherwise none."),
    ] = None,
    server: Annotated[str | None, typer.Option(help="A gateway, such as tcp://127.0.0.1:5555.")] = None,
    key: Annotated[Path | None, typer.Option(help="This drone's file from `autofly keys`.")] = None,
    checkpoint: ChosenCheckpoint = None,
    depth: DepthName = None,
    bearing: Annotated[float | None, typer.Option(help="To the coarse goal: degrees clockwise from north.")] = None,
    distance: Annotated[
        float | None, typer.Option(min=0, help="To the coarse goal, in metres from where this command starts.")
    ] = None,
    goal: Annotated[str | None, typer.Option(help="The coarse goal as LATITUDE,LONGITUDE.")] = None,
    to: Annotated[Path | None, typer.Option(help="`autofly dialog`'s GeoJSON, in place of TEXT and a goal.")] = None,
    pick: Annotated[str | None, typer.Option(help="With --to: confirms a place by its letter.")] = None,
    recording: Recording = None,
    fov: Fov = None,
    pitch: Pitch = 0.0,
    resolution: Resolution = "640x480",
    airsim: AirSim = AIRSIM,
    name: Name = "",
    dialect: DialectName = None,
    land: Annotated[bool, typer.Option("--land", help="In AirSim, land when the mission ends.")] = False,
    mavlink: Mavlink = MAVLINK,
    autopilot: Autopilot = None,
    engage: Annotated[bool, typer.Option("--engage", help="Say `go` at the start, and exit if it is refused.")] = False,
    simulated: Annotated[bool, typer.Option("--simulated", help="The autopilot flies AirSim's drone (SITL).")] = False,
    max_speed: Annotated[float, typer.Option(help="In m/s.")] = 2.0,
    fence: Annotated[float, typer.Option(help="The geofence's radius around the start, in metres.")] = 120.0,
    floor: Annotated[float, typer.Option(help="The least altitude, in metres.")] = 0.7,
    ceiling: Annotated[float, typer.Option(help="The greatest altitude, in metres.")] = 5.0,
    time_limit: Annotated[float, typer.Option(help="In seconds.")] = 300.0,
    log: Log = None,
    standby: Annotated[
        bool, typer.Option("--standby", help="Do not exit: fly each instruction that is typed in the server's console.")
    ] = False,
    tour: Annotated[
        bool, typer.Option("--tour", help="With --standby and `autofly sim`: fly its episodes one after another.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Fly one mission. Without --server, the policy runs here.

    A MAVLink aircraft is only shadowed until you type `go`. Type `stop`, or press Ctrl-C, to stop.

    Example: autofly fly "go to the red car" --camera airsim --vehicle airsim
    """
    from autofly.dialog import handover
    from autofly.flight.airsim_calls import is_embedded
    from autofly.flight.safety import Limits
    from autofly.instructions import parse_instruction
    from autofly.observation import check_instruction
    from autofly_services import missions
    from autofly_services.rig import Rig

    if text is not None:
        check_instruction(text)
        parse_instruction(text)
    vehicle = vehicle or ("airsim" if camera == "airsim" else "none")
    mistakes = {
        "TEXT is missing: name the object, as in 'fly to the red car'": text is None and not (standby or to),
        "--to gives the instruction and the goal, for one mission": to
        and (text or goal or bearing is not None or standby),
        "--pick needs --to": pick and not to,
        "--standby needs --server, whose console gives the instructions": standby and server is None,
        "--standby is not for --vehicle mavlink: start each of an aircraft's missions yourself": standby
        and vehicle == "mavlink",
        "--standby flies many missions, so it takes no --log or --json": standby and (log or as_json),
        "--tour needs --standby": tour and not standby,
        "--bearing and --distance must be finite": not math.isfinite((bearing or 0) + (distance or 0)),
        "--distance needs --bearing": distance is not None and bearing is None,
        "give --goal or --bearing, not both": goal is not None and bearing is not None,
        "--key needs --server": key is not None and server is None,
        "with --server, the server chooses the checkpoint": server is not None and (checkpoint or depth),
        "--engage needs --vehicle mavlink": engage and vehicle != "mavlink",
        "--simulated needs --camera airsim and --vehicle mavlink": simulated
        and (camera, vehicle) != ("airsim", "mavlink"),
        "--land needs --vehicle airsim": land and vehicle != "airsim",
    }
    for mistake in filter(mistakes.get, mistakes):
        raise InputError(mistake)
    limits = Limits(speed=max_speed, fence=fence, floor=floor, ceiling=ceiling, seconds=time_limit)
    rig = Rig(
        camera, vehicle, recording, fov, pitch, common.size(resolution), airsim, name, dialect, mavlink, autopilot
    )
    place = common.numbers(goal, "--goal", "LATITUDE,LONGITUDE") if goal else None
    plan = missions.Plan(limits, bearing, distance, (place[0], place[1]) if place else None, land, engage, simulated)
    destination = handover.read(to, pick) if to else None
    with ExitStack() as stack:
        policy = rig.open_policy(stack, server, key, checkpoint, depth)
        if destination:
            text, plan = plan.toward(destination, policy)
        if text:  # one that the checkpoint cannot read, or a server that is not there, shows before take-off
            policy.check(text)
        station = rig.open_station(
            stack, policy, server, key, standby, tour and vehicle == "airsim" and is_embedded(airsim, dialect)
        )
        if standby:
            assert station
            missions.stand_by(rig, policy, plan, station, text)
            return
        assert text
        summary = missions.fly(rig, policy, text, plan, log or (_new_log() if vehicle == "mavlink" else None), station)
    common.result(summary, as_json)
    if summary["hold_failed"]:
        raise typer.Exit(HOLD_FAILED_EXIT_STATUS)


def record(
    text: Text,
    camera: CameraKind = "realsense",
    vehicle: Annotated[Literal["airsim", "mavlink"], typer.Option(help="Only its odometry is read.")] = "mavlink",
    recording: Recording = None,
    fov: Fov = None,
    pitch: Pitch = 0.0,
    resolution: Resolution = "640x480",
    airsim: AirSim = AIRSIM,
    name: Name = "",
    dialect: DialectName = None,
    mavlink: Mavlink = MAVLINK,
    autopilot: Autopilot = None,
    log: Log = None,
    as_json: Json = False,
) -> None:
    """Record a flight that a person flies. Type `stop` in front of the target, or `discard` to reject the flight.

    A recording that ends in any other way, as by Ctrl-C, is not labeled as an arrival.

    Example: autofly record "go to the grey chair" --camera realsense --vehicle mavlink
    """
    from autofly.flight.log import LogReader
    from autofly.flight.replay import steps
    from autofly.flight.safety import Limits
    from autofly.observation import check_instruction
    from autofly_services import missions
    from autofly_services.rig import Rig

    check_instruction(text)
    rig = Rig(
        camera, vehicle, recording, fov, pitch, common.size(resolution), airsim, name, dialect, mavlink, autopilot
    )
    log = log or _new_log()
    summary = missions.fly(rig, None, text, missions.Plan(Limits(seconds=math.inf)), log)
    flags = [step.sideways for step in steps(LogReader(log)) if step.action]
    kept = {key: summary[key] for key in ("outcome", "frames", "seconds", "log", "log_records_lost")}
    common.result(kept | {"labelled": len(flags), "sideways": sum(flags)}, as_json)


def _new_log() -> Path:
    return common.unused(Path("flight-logs") / time.strftime("%Y-%m-%d-%H%M%S.mcap"))
