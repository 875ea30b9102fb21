"""`autofly demo`."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.common import CheckpointName, DepthName, Json, Seed, SuiteName


def demo(
    episodes: Annotated[int, typer.Option(min=1, help="Missions to fly, in real time.")] = 1,
    seed: Seed = 0,
    suite: SuiteName = "seen",
    checkpoint: CheckpointName = "nano",
    depth: DepthName = None,
    video: Annotated[Path | None, typer.Option(help="Where to save the first mission's GIF.")] = None,
    sitl: Annotated[
        Path | None, typer.Option(metavar="PATH", help="An ArduCopter SITL binary to fly behind, over MAVLink.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start everything, fly in the simulator, and stop everything.

    Example: autofly demo --episodes 3 --seed 7
    """
    from autofly.client import Client
    from autofly.flight.station import Station
    from autofly.flow import STAGES
    from autofly.processes import Child
    from autofly.speed.percentiles import percentiles_ms
    from autofly.world.episodes import draw, suite_named
    from autofly.world.seeds import Stream
    from autofly_services import film, stack
    from autofly_services.demo import VehicleFactory, fly, open_simulated_vehicle
    from autofly_services.sitl.arducopter import validate_binary
    from autofly_services.sitl.demo_vehicle import start_sitl_vehicle

    chosen, video = suite_named(suite), video or common.unused(Path("autofly-demo.gif"))
    if video.suffix.lower() != ".gif" or not (video.parent.is_dir() and os.access(video.parent, os.W_OK)):
        raise InputError(f"--video must name a .gif file in a folder that can be written to, not {video}")
    if sitl:
        validate_binary(sitl)
    flights = []
    with (
        ExitStack() as firmware,
        stack.started(checkpoint, depth) as services,
        Child("autofly_services.simulator.server:serve", suite=suite, seed=seed) as simulator,
        Client(server := f"tcp://127.0.0.1:{services.ports['drones']}") as client,
        closing(Station(server, None, client.id, "demo")) as station,
    ):
        with common.status("Starting the simulator, the gateway and four Ray Serve deployments"):
            address = f"127.0.0.1:{simulator.ready(stack.START_SECONDS)['port']}"
            services.wait()
        open_vehicle: VehicleFactory = open_simulated_vehicle
        if sitl:
            with common.status("Starting ArduCopter and taking off"):
                open_vehicle = firmware.enter_context(start_sitl_vehicle(sitl))
        common.note(f"Watch it at http://127.0.0.1:{services.ports['http']}")
        for index in range(episodes):
            with common.status(f"Mission {index + 1} of {episodes}") as show:
                flights.append(fly(address, open_vehicle, client, station, index, show))
            services.check()
            del flights[-1].shots[: None if index else 0]
            if station.held:
                break
    if flights[0].shots:
        with common.status(f"Saving {video}"):
            film.save(video, draw(chosen, Stream.BENCHMARK, seed, 0).scene, flights[0].instruction, flights[0].shots)

    stages = {
        stage: percentiles_ms([s for flight in flights for s in flight.lookout.stage_seconds[stage]])
        for stage in STAGES
    }
    latencies = [seconds for flight in flights for seconds in flight.lookout.latencies]
    latency, rate = percentiles_ms(latencies), len(latencies) / sum(f.report.seconds for f in flights)
    missions = [
        {"scene": f.scene, "instruction": f.instruction, "outcome": f.report.outcome, "success": f.score.success}
        for f in flights
    ]
    successes = sum(flight.score.success for flight in flights)
    if as_json:
        summary = {
            "episodes": len(flights),
            "successes": successes,
            "collisions": sum(flight.score.collision for flight in flights),
            "actions_per_second": round(rate, 1),
            "latency_ms": latency,
            "stage_ms": {stage: times["p50"] for stage, times in stages.items()},
            "missions": missions,
            "video": str(video) if flights[0].shots else None,
        }
        common.result(summary, as_json)
        return
    common.table(list(missions[0]), (list(mission.values()) for mission in missions))
    print()
    rows = {**stages, "capture to command": latency}
    common.table(["ms", *latency], ([name, *times.values()] for name, times in rows.items()))
    print(f"\n{successes} of {len(flights)} reached the target, at {rate:.1f} actions a second from 640x480 frames.")
    if flights[0].shots:
        print(f"The first mission is in {video}.")
