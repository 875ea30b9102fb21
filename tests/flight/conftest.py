import socket
from contextlib import ExitStack, closing

import pytest

from autofly.flight.mavlink import MavlinkVehicle
from support.autopilot import Autopilot
from support.commands import ROOT, free_port
from support.flight_harness import FlightHarness


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=":")
    with ExitStack() as stack:
        yield lambda **options: FlightHarness(stack, tmp_path / "switch", **options)


@pytest.fixture
def connect():
    """Return a function that starts a test autopilot and connects a vehicle to it."""
    with ExitStack() as stack:

        def connect_vehicle(firmware="ardupilot", airframe=None, **settings):
            port = free_port(socket.SOCK_DGRAM)
            autopilot = Autopilot(firmware, port, airframe=airframe)
            for name, value in settings.items():
                setattr(autopilot, name, value)
            stack.enter_context(autopilot)
            return autopilot, stack.enter_context(closing(MavlinkVehicle(f"udpin:127.0.0.1:{port}")))

        yield connect_vehicle
