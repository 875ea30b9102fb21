"""The parts of `--sitl` that need no firmware."""

import math
from contextlib import closing
from types import SimpleNamespace

import pytest

from autofly.errors import ServiceError
from autofly.flight.airsim_rpc import Connection, angles_of, fields, quaternion
from autofly.world.overhead import HOME
from autofly_services.sitl.arducopter import start_arducopter
from autofly_services.sitl.bridge import PoseBridge
from support.commands import refusal, until


def create_sim_state(latitude_offset, height):
    orientation = dict(zip(("q1", "q2", "q3", "q4"), quaternion(1.0, -0.2, 0.1), strict=True))
    latitude, longitude = round((HOME[0] + latitude_offset) * 1e7), round(HOME[1] * 1e7)
    return SimpleNamespace(lat_int=latitude, lon_int=longitude, alt=HOME[2] + height, **orientation)


def test_bridge_forwards_the_pose_and_returns_collisions(simulator):
    with closing(Connection(simulator[0])) as connection:
        bridge = PoseBridge(connection, create_sim_state(0.001, 2.0))

        def is_at(expected_position):
            position = fields("Vector", fields("Pose", connection.call("simGetVehiclePose", ""))[0])
            return math.dist(position, expected_position) < 0.02

        bridge.forward_pose(create_sim_state(0.001, 2.0))
        bridge.forward_pose(create_sim_state(0.00101, 2.5))
        until(lambda: is_at((1.11, 0, -2.5)))
        orientation = fields("Pose", connection.call("simGetVehiclePose", ""))[1]
        assert angles_of(orientation) == pytest.approx((0.1, -0.2, 1.0))
        assert not bridge.has_collided
        until(lambda: bridge.forward_pose(create_sim_state(0.00101, 0.1)) or bridge.has_collided)
        assert connection.call("autoflyScore", False)["collision"]


@pytest.mark.parametrize("command", [["demo", "--sitl"], ["sitl"]])
def test_missing_binary_is_rejected(command, tmp_path):
    assert "not an executable file" in refusal(*command, tmp_path / "arducopter", cwd=tmp_path)


def test_binary_that_exits_is_reported_with_its_last_line(tmp_path):
    binary = tmp_path / "arducopter"
    binary.write_text("#!/bin/sh\necho unknown option\nexit 4\n")
    binary.chmod(0o755)
    with start_arducopter(binary, []) as arducopter, pytest.raises(ServiceError, match="status 4: unknown option"):
        arducopter.take_off()
