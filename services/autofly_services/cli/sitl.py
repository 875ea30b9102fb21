"""`autofly sitl`."""

import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from autofly.errors import InputError
from autofly_services.cli import common
from autofly_services.cli.flying import AirSim


def sitl(
    binary: Annotated[Path, typer.Argument(metavar="PATH", help="ArduCopter's SITL binary.")],
    airsim: AirSim = common.AIRSIM,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The loopback UDP port of `autofly fly`.")] = 14540,
    station_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The loopback UDP port of a ground station.")
    ] = 14550,
) -> None:
    """Start ArduCopter SITL, take off, and move the drone of `autofly sim` with it, until interrupted.

    Example: autofly sitl ardupilot/build/sitl/bin/arducopter
    """
    from autofly.flight.airsim_calls import is_embedded
    from autofly.flight.airsim_rpc import Connection
    from autofly_services.sitl.arducopter import start_arducopter, validate_binary
    from autofly_services.sitl.bridge import attach_simulator

    validate_binary(binary)
    if not is_embedded(airsim):
        raise InputError(f"the simulator at {airsim} is not `autofly sim`, which alone takes its pose from SITL")
    with suppress(KeyboardInterrupt), start_arducopter(binary, [port, station_port]) as arducopter:
        with common.status("Starting ArduCopter and taking off"):
            arducopter.take_off()
        with closing(Connection(airsim)) as simulator:
            simulator.call("reset")
        with attach_simulator(arducopter, airsim) as bridge:
            options = f"--airsim {airsim} --vehicle mavlink --mavlink udpin:127.0.0.1:{port} --simulated"
            print("autofly fly TEXT {} --goal {:.7f},{:.7f}".format(options, *bridge.goal), flush=True)
            common.note(f"Hovering. Run the command above, and connect a ground station to UDP port {station_port}.")
            is_collision_reported = False
            while True:
                arducopter.check_running()
                if bridge.has_collided and not is_collision_reported:
                    is_collision_reported = True
                    common.note("The drone has collided in the simulator.")
                time.sleep(0.1)
