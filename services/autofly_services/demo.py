"""Simulated missions through every real part: AirSim's protocol, the pilot, the gateway and Ray Serve."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace

from autofly import images
from autofly.client import Client
from autofly.flight.airsim import AirSimVehicle
from autofly.flight.airsim_rpc import Connection
from autofly.flight.camera import CameraProcess, Frame
from autofly.flight.goal import Goal
from autofly.flight.lookout import Lookout
from autofly.flight.pilot import Pilot, Report
from autofly.flight.safety import Limits
from autofly.flight.station import Station
from autofly.flight.vehicle import Vehicle
from autofly.interface import Decision
from autofly.world.base import Score
from autofly_services import film


@dataclass(frozen=True)
class Flight:
    scene: str
    instruction: str
    report: Report
    score: Score
    """By the simulator's truth, which the pilot never sees."""
    lookout: Lookout
    shots: list[film.Shot]


VehicleFactory = Callable[[str], AbstractContextManager[tuple[Vehicle, Goal]]]
"""Opens the vehicle of the simulator at an address, and returns it with the scene's coarse goal."""


@contextmanager
def open_simulated_vehicle(simulator: str) -> Iterator[tuple[Vehicle, Goal]]:
    with closing(AirSimVehicle(simulator)) as vehicle:
        marker = vehicle.marker()
        assert marker
        assert vehicle.state
        yield vehicle, Goal.at_point(vehicle.state.odometry, *marker)


def fly(
    simulator: str,
    open_vehicle: VehicleFactory,
    client: Client,
    station: Station,
    index: int,
    show: Callable[[str], None],
) -> Flight:
    shots: list[film.Shot] = []
    with closing(Connection(simulator)) as referee:
        mission = referee.call("autoflyLoadEpisode", index)
        instruction = mission["instruction"]
        show(f'"{instruction}": taking off')
        bridge = "autofly_services.cameras:airsim_bridge"
        with (
            open_vehicle(simulator) as (vehicle, goal),
            closing(CameraProcess(bridge, live=True, simulator=simulator, vehicle="", dialect=None)) as camera,
        ):

            def watch(frame: Frame, decision: Decision) -> None:
                last = shots[-1].decision if shots else None
                due = decision.captured - (last.captured if last else -math.inf) >= film.PERIOD
                if vehicle.state and (due or (last and decision.action.ends_mission and not last.action.ends_mission)):
                    pose, status = vehicle.state.odometry, decision.action.status.replace("_", " ")
                    from_start = replace(pose, north=pose.north - goal.start.north, east=pose.east - goal.start.east)
                    shots.append(film.Shot(images.fit(frame.rgb, film.PANEL, frame.fov), decision, from_start))
                    show(f'"{instruction}": {status}, {goal.guidance(pose).distance:.0f} m from the coarse goal')

            client.reset()
            vehicle.prepare()
            lookout = Lookout(camera, client, vehicle, instruction, goal, watcher=watch)
            pilot = Pilot(lookout, vehicle, Limits(seconds=mission["time_limit"]), say=station.say, simulated=True)
            with station.attending(pilot):
                report = pilot.fly(engage=vehicle.real, is_unattended=True)
            station.count(report.outcome)
        score = Score(**referee.call("autoflyScore", report.outcome == "arrived"))
    return Flight(mission["scene"], instruction, report, score, lookout, shots)
