"""Connects SITL and the embedded simulator: the true pose goes one way, and the goal and collisions the other."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from autofly.errors import ServiceError
from autofly.flight import airsim_calls
from autofly.flight.airsim import GOAL_MARKER
from autofly.flight.airsim_rpc import Connection, angles_of, fields
from autofly.world.overhead import HOME
from autofly_services.simulator.api import METRES_PER_DEGREE
from autofly_services.sitl.arducopter import ArduCopter


class PoseBridge:
    """The scene's start is placed at SITL's position when the bridge is created."""

    def __init__(self, simulator: Connection, start_state: Any) -> None:
        self._simulator = simulator
        self._origin = start_state.lat_int / 1e7, start_state.lon_int / 1e7
        marker = airsim_calls.locate(simulator, "", GOAL_MARKER)
        assert marker is not None
        self.goal = (
            self._origin[0] + float(marker[0]) / METRES_PER_DEGREE[0],
            self._origin[1] + float(marker[1]) / METRES_PER_DEGREE[1],
        )
        """The latitude and longitude of the scene's coarse goal."""
        self.has_collided = False

    def forward_pose(self, state: Any) -> None:
        """Send a SIM_STATE message's pose to the simulator."""
        simulator = self._simulator
        north = (state.lat_int / 1e7 - self._origin[0]) * METRES_PER_DEGREE[0]
        east = math.remainder(state.lon_int / 1e7 - self._origin[1], 360) * METRES_PER_DEGREE[1]
        position = simulator.struct("Vector", north, east, HOME[2] - state.alt)
        orientation = simulator.struct("Quaternion", state.q1, state.q2, state.q3, state.q4)
        with suppress(ServiceError):  # the pilot detects a lost simulator by its camera
            self.has_collided |= simulator.call(
                "autoflySetExternalPose", simulator.struct("Pose", position, orientation)
            )


@contextmanager
def attach_simulator(arducopter: ArduCopter, address: str) -> Iterator[PoseBridge]:
    """Hover as the drone of the simulator at `address` starts, and then move that drone with SITL's aircraft."""
    station = arducopter.station
    with closing(Connection(address)) as simulator:
        orientation = fields("Pose", simulator.call("simGetVehiclePose", ""))[1]
        arducopter.hover(angles_of(orientation)[2])
        bridge = PoseBridge(simulator, station.latest["SIM_STATE"])
        bridge.forward_pose(station.latest["SIM_STATE"])
        station.pose_callback = bridge.forward_pose
        try:
            yield bridge
        finally:
            station.pose_callback = None
