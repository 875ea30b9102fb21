import json
import os
import socket
import time
from contextlib import closing

import pytest
from mavsdk import Configuration, Mavsdk
from mavsdk.plugins.mavlink_direct import MavlinkDirect

from autofly.control import Action
from autofly.errors import InputError, ServiceError
from autofly.flight import mavlink
from autofly.flight.airsim_rpc import Connection
from autofly.flight.log import LogReader
from autofly.flight.mavlink import MavlinkVehicle
from autofly.flight.mavlink_port import Port
from autofly.flight.safety import EXPIRY
from autofly.processes import Child
from support.autopilot import TIMEOUTS, Autopilot
from support.commands import free_port, result, run, until
from support.stand_ins import Model


@pytest.fixture
def port():
    return free_port(socket.SOCK_DGRAM)


def test_mavsdk_decodes_our_setpoints(port):
    listen, received = free_port(socket.SOCK_DGRAM), []
    with (
        Autopilot("px4", port) as autopilot,
        Mavsdk(Configuration.create_manual(7, 1, False)) as peer,
    ):
        autopilot.copy_to = ("127.0.0.1", listen)
        peer.add_any_connection(f"udpin://127.0.0.1:{listen}")
        with closing(MavlinkVehicle(f"udpin:127.0.0.1:{port}")) as vehicle:
            direct = MavlinkDirect(until(peer.get_systems)[0])
            direct.subscribe_message("SET_POSITION_TARGET_LOCAL_NED", lambda message, *_: received.append(message))
            until(lambda: vehicle.send(Action(1.25, 0.5, 0.75)) or received)
    fields = json.loads(received[0].fields_json)
    assert (fields["coordinate_frame"], fields["type_mask"]) == (8, 1479)
    assert (fields["vx"], fields["vy"], fields["vz"], fields["yaw_rate"]) == (1.25, 0, -0.75, 0.5)
    assert (received[0].system_id, received[0].component_id) == (7, 191)


@pytest.mark.parametrize("firmware", TIMEOUTS)
def test_what_stands_in_the_way_of_commanding_is_named(firmware, port):
    with (
        Autopilot(firmware, port, timeout=3.0) as autopilot,
        closing(MavlinkVehicle(f"udpin:127.0.0.1:{port}")) as vehicle,
    ):
        until(lambda: vehicle.state.fix == (47, 8))
        assert list(vars(vehicle.state.odometry).values())[1:] == pytest.approx([1, 2, 2, 1.5708], abs=1e-3)
        assert f"3 s; set {TIMEOUTS[firmware]} to 1 or less" in vehicle.objection()
        autopilot.timeout, autopilot.armed, autopilot.in_air = 0.5, False, False
        until(lambda: "not armed" in str(vehicle.objection()))
        autopilot.armed = True
        until(lambda: "in the air" in str(vehicle.objection()))
        autopilot.in_air = True
        until(lambda: vehicle.objection() is None)
        autopilot.mode = "outside"  # someone else's doing gives us no control
        time.sleep(1.2)
        assert (vehicle.in_control, autopilot.commands, autopilot.setpoints) == (False, [], [])


def test_it_does_not_listen_off_loopback():
    with pytest.raises(InputError, match="loopback"):
        MavlinkVehicle("udpin:0.0.0.0:14540")


def options(simulator, port):
    address, mission = simulator
    return [
        "fly",
        mission["instruction"],
        "--airsim",
        address,
        "--vehicle",
        "mavlink",
        "--mavlink",
        f"udpin:127.0.0.1:{port}",
    ]


def test_nano_may_not_command_a_real_aircraft(simulator, port, tmp_path):
    with Autopilot("px4", port, simulator[0]) as autopilot:
        done = run(*options(simulator, port), "--engage", cwd=tmp_path)
    assert done.returncode == 2
    assert "not validated on real images" in done.stderr
    assert (autopilot.commands, autopilot.setpoints) == ([], [])


def test_a_machine_that_is_too_slow_is_told_so_and_commands_nothing(simulator, port, tmp_path):
    """Each command arrives in time, and expires before the next."""
    model = Model()
    model.before["vision"], model.before["decoder"] = lambda: time.sleep(0.15), lambda: time.sleep(0.05)
    with Child("autofly_services.gateway.server:serve") as gateway, Autopilot("px4", port, simulator[0]) as autopilot:
        ports = gateway.ready(30)
        with model.replicas(ports["replicas"]):
            server = f"--server=tcp://127.0.0.1:{ports['drones']}"
            done = run(*options(simulator, port), server, "--simulated", "--engage", cwd=tmp_path)
    assert done.returncode == 2
    assert "not commanding: the policy is too slow here" in done.stderr
    assert (autopilot.commands, autopilot.setpoints) == ([], [])


@pytest.mark.parametrize("firmware", ["px4", pytest.param("ardupilot", marks=pytest.mark.long)])
def test_a_whole_mission_is_flown_over_mavlink(firmware, simulator, port, tmp_path):
    with closing(Connection(simulator[0])) as referee, Autopilot(firmware, port, simulator[0]) as autopilot:
        north, east = (referee.call("simGetObjectPose", "AutoFlyGoal")["position"][axis] for axis in ("x_val", "y_val"))
        goal = f"{47.641468 + north / 111_183},{-122.140165 + east / 75_140}"
        flown = result(*options(simulator, port), "--goal", goal, "--simulated", "--engage", cwd=tmp_path)
        assert flown["outcome"] == "arrived"
        assert referee.call("autoflyScore", True)["success"]
    assert autopilot.mode == "hold"
    assert {command.command for command in autopilot.commands} == {176}  # changes of mode, and never arming
    modes = [record["mode"] for topic, record in LogReader(tmp_path / flown["log"]) if topic == "/command/supervised"]
    assert list(dict.fromkeys(modes)) == ["shadow", "priming", "requested", "commanding"]


def test_altitude_keeps_its_reference_and_slowed_streams_are_asked_for_again(port):
    with Autopilot("ardupilot", port) as autopilot, closing(MavlinkVehicle(f"udpin:127.0.0.1:{port}")) as vehicle:
        assert vehicle.state.odometry.altitude == 2
        autopilot.muted, autopilot.periods[32] = {33}, 0.5  # GLOBAL_POSITION_INT and LOCAL_POSITION_NED
        until(lambda: vehicle.state.fix is None and autopilot.periods[32] == 0.05)
        assert vehicle.state.odometry.altitude == 2


def test_a_second_pilot_cannot_take_the_first_ones_port(port):
    with closing(Port(f"udpin:127.0.0.1:{port}")), pytest.raises(ServiceError, match="in use"):
        Port(f"udpin:127.0.0.1:{port}")


def test_each_flight_calls_an_autopilot_from_the_same_port():
    with socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        autopilot.bind(("127.0.0.1", 0))
        autopilot.settimeout(5)
        for _ in range(2):
            with closing(Port(f"udpout:127.0.0.1:{autopilot.getsockname()[1]}")) as line:
                line.write(b"here")
        assert autopilot.recvfrom(9) == autopilot.recvfrom(9)


def test_a_serial_port_that_is_not_drained_blocks_nobody():
    autopilot, ours = os.openpty()
    with closing(Port(f"{os.ttyname(ours)},57600")) as line:
        os.write(autopilot, b"\xfd\n\x00")
        assert until(line.read) == b"\xfd\n\x00"
        for _ in range(40):
            line.write(b"\xfd\n" * 1000)
        assert os.read(autopilot, 2) == b"\xfd\n"
    os.close(autopilot)
    os.close(ours)


def test_a_dropped_tcp_link_is_dialled_again_quietly(capsys):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(Port(f"tcp:127.0.0.1:{server.getsockname()[1]}")) as line,
    ):
        server.settimeout(5)
        server.accept()[0].close()
        assert line.read() == b""
        with server.accept()[0] as again:
            again.sendall(b"back")
            assert until(line.read) == b"back"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("rate", [0, 1])
def test_stream_rate_reset_leaves_no_gap_that_would_expire_the_odometry(connect, rate):
    autopilot, vehicle = connect()
    max_ages = []
    for _ in range(3):
        autopilot.reset_stream_rates(rate)
        max_ages.append(max(time.sleep(0.01) or time.monotonic() - vehicle.state.odometry.time for _ in range(60)))
    assert sorted(max_ages)[1] < EXPIRY  # the median, so that one scheduling delay does not fail the test


def test_connection_waits_for_the_position_estimate_while_heartbeats_arrive(port, monkeypatch):
    monkeypatch.setattr(mavlink, "CONNECT_SECONDS", 1.5)
    messages = []
    with Autopilot("ardupilot", port) as autopilot:
        autopilot.has_position_estimate = False

        def finish_boot(message):
            messages.append(message)
            autopilot.has_position_estimate = True

        with closing(MavlinkVehicle(f"udpin:127.0.0.1:{port}", report_progress=finish_boot)) as vehicle:
            assert vehicle.state.odometry.altitude == 2
    assert "Waiting for the autopilot's position estimate" in messages[0]
    with pytest.raises(ServiceError, match="no autopilot's heartbeat"):
        MavlinkVehicle(f"udpin:127.0.0.1:{port}")


def test_unsafe_px4_parameters_block_commanding(connect):
    autopilot, vehicle = connect("px4", integer_parameters={"COM_OBL_RC_ACT": 7, "MAV_FWDEXTSP": 0})
    assert "COM_OBL_RC_ACT is 7" in vehicle.objection()
    autopilot.integer_parameters["COM_OBL_RC_ACT"] = 5
    until(lambda: "MAV_FWDEXTSP is 0" in vehicle.objection())
    autopilot.integer_parameters["MAV_FWDEXTSP"] = 1
    until(lambda: vehicle.objection() is None)
