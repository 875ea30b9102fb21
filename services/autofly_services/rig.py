"""Puts a flight together: which camera, which vehicle, and where the policy runs."""

import math
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autofly import checkpoint_index, pulled
from autofly.checkpoint import Checkpoint
from autofly.client import Client
from autofly.errors import InputError
from autofly.flight.airsim import AirSimVehicle
from autofly.flight.airsim_calls import is_embedded
from autofly.flight.airsim_rpc import Dialect
from autofly.flight.camera import CameraProcess
from autofly.flight.goal import Goal
from autofly.flight.station import Station
from autofly.flight.vehicle import Vehicle
from autofly.interface import BasePolicy
from autofly.processes import Child


@dataclass(frozen=True)
class Rig:
    """Angles are in degrees, as the operator gave them."""

    camera: str
    vehicle: str
    recording: str | None
    fov: float | None
    pitch: float
    size: tuple[int, int]
    airsim: str
    name: str
    dialect: Dialect | None
    mavlink: str
    autopilot: str | None

    def __post_init__(self) -> None:
        if self.camera == "video" and not self.recording:
            raise InputError("--camera video needs --recording: a file, a webcam's number or an rtsp:// address")
        if self.camera == "airsim" and (self.recording or self.pitch):
            raise InputError("--camera airsim takes no --recording or --pitch")
        if self.camera != "video" and self.fov:
            raise InputError(f"--fov is for --camera video; the {self.camera} camera reports its own")
        if self.camera == "video" and self.vehicle == "mavlink" and not self.fov:
            raise InputError(
                "on an aircraft, --camera video needs --fov: a wrong field of view puts obstacles elsewhere"
            )

    def open_camera(self) -> CameraProcess:
        module, pitch = "autofly_services.cameras", math.radians(self.pitch)
        if self.camera == "airsim":
            bridge: dict[str, Any] = {"simulator": self.airsim, "vehicle": self.name, "dialect": self.dialect}
            return CameraProcess(f"{module}:airsim_bridge", live=True, simulated=True, **bridge)
        if self.camera == "realsense":
            live = not self.recording
            return CameraProcess(
                f"{module}:realsense", live=live, recording=self.recording, size=self.size, pitch=pitch
            )
        from autofly.flight.video import is_live

        assert self.recording
        fov = math.radians(self.fov or 90)
        return CameraProcess(
            f"{module}:video", live=is_live(self.recording), source=self.recording, fov=fov, pitch=pitch
        )

    def open_vehicle(self, report_progress: Callable[[str], None]) -> Vehicle:
        if self.vehicle == "airsim":
            return AirSimVehicle(self.airsim, self.name, self.dialect)
        if self.vehicle == "mavlink":
            from autofly.flight.mavlink import MavlinkVehicle

            return MavlinkVehicle(self.mavlink, self.autopilot, report_progress)
        return Vehicle()

    def open_policy(
        self, stack: ExitStack, server: str | None, key: Path | None, checkpoint: str | None, depth: str | None
    ) -> BasePolicy:
        if server is not None:
            return stack.enter_context(Client(server, key=key))
        checkpoint = checkpoint or (
            "nano" if self.camera == "airsim" and is_embedded(self.airsim, self.dialect) else "small"
        )
        opened = Checkpoint.open(checkpoint, depth)
        if opened.config.large:  # a camera that is not there shows before the long wait
            self.open_camera().close()
        pulled.fetch_all(opened)
        checkpoint_index.record_location(opened)
        if self.vehicle != "mavlink":
            from autofly.policy import Policy

            return stack.enter_context(Policy(opened))
        # A model that holds the GIL must not hold up a real aircraft's setpoints.
        child = stack.enter_context(Child("autofly_services.solo:serve", checkpoint=checkpoint, depth=depth))
        return stack.enter_context(Client(f"tcp://127.0.0.1:{child.ready(120)['drones']}"))

    def open_station(
        self, stack: ExitStack, policy: BasePolicy, server: str | None, key: Path | None, standby: bool, tour: bool
    ) -> Station | None:
        """A server has a console. The drone goes by its key's name there, or its simulator's, or this machine's."""
        if server is None:
            return None
        assert isinstance(policy, Client)
        name = key.stem if key else self.name or socket.gethostname()
        return stack.enter_context(closing(Station(server, key, policy.id, name, standby, tour)))


def find_goal(
    vehicle: Vehicle, bearing: float | None, distance: float | None, place: tuple[float, float] | None, fence: float
) -> Goal | None:
    """From the options; failing those from an AirSim scene's marker; failing that there is no guidance."""
    state = vehicle.state
    if state is None:
        if bearing is not None or place:
            raise InputError("guidance needs odometry, and --vehicle none has none")
        return None
    goal = None
    if place:
        goal = Goal.at_coordinates(state, *place)
    elif bearing is not None:
        goal = Goal(state.odometry, math.radians(bearing), distance)
    elif isinstance(vehicle, AirSimVehicle) and (marker := vehicle.marker()):
        goal = Goal.at_point(state.odometry, *marker)
    if goal and (goal.guidance(state.odometry).distance or 0) > fence:
        raise InputError(f"the goal is {goal.distance:.0f} m away, outside the geofence of {fence:g} m (--fence)")
    return goal
