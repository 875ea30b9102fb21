"""The demo's vehicle behind SITL: the same MAVLink adapter as on an aircraft, plus the simulator's collisions."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from autofly.flight.goal import Goal
from autofly.flight.mavlink import MavlinkVehicle
from autofly.flight.vehicle import State, Vehicle
from autofly_services.demo import VehicleFactory
from autofly_services.sitl.arducopter import ArduCopter, find_free_udp_port, start_arducopter
from autofly_services.sitl.bridge import PoseBridge, attach_simulator


class SitlVehicle(MavlinkVehicle):
    def __init__(self, address: str, bridge: PoseBridge) -> None:
        self._bridge = bridge
        self._autopilot_state: State | None = None
        super().__init__(address)

    @property
    def state(self) -> State | None:
        state = self._autopilot_state
        return replace(state, collided=self._bridge.has_collided) if state else None

    @state.setter
    def state(self, state: State | None) -> None:
        self._autopilot_state = state


@contextmanager
def _open_vehicle(arducopter: ArduCopter, port: int, simulator: str) -> Iterator[tuple[Vehicle, Goal]]:
    with (
        attach_simulator(arducopter, simulator) as bridge,
        closing(SitlVehicle(f"udpin:127.0.0.1:{port}", bridge)) as vehicle,
    ):
        assert vehicle.state
        yield vehicle, Goal.at_coordinates(vehicle.state, *bridge.goal)


@contextmanager
def start_sitl_vehicle(binary: Path) -> Iterator[VehicleFactory]:
    """Start SITL and take off. The aircraft stays in the air from one mission to the next."""
    port = find_free_udp_port()
    with start_arducopter(binary, [port]) as arducopter:
        arducopter.take_off()
        yield partial(_open_vehicle, arducopter, port)
