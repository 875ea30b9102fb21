"""A person, a ground station or a failsafe is never overridden."""

import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
from pymavlink.dialects.v20 import common as mav

from autofly.control import HOVER, Action
from autofly.flight.authority import Authority
from autofly.flight.mavlink_guided import GuidedTargetMonitor
from autofly.flight.mavlink_port import Port
from autofly.processes import Child
from support.autopilot import Autopilot
from support.commands import AUTOFLY, free_port, until
from support.stand_ins import Model


def take_control(autopilot, vehicle):
    vehicle.request_control()
    until(lambda: vehicle.in_control)
    until(lambda: vehicle._guided_target.has_reports)
    autopilot.commands.clear()


@pytest.fixture
def pilot_process(simulator, tmp_path):
    """`autofly fly`, commanding an ArduPilot test autopilot, and the path of its output."""
    port, output_path = free_port(socket.SOCK_DGRAM), tmp_path / "output.txt"
    with ExitStack() as stack:
        ports = stack.enter_context(Child("autofly_services.gateway.server:serve")).ready(30)
        stack.enter_context(Model().replicas(ports["replicas"]))
        autopilot = stack.enter_context(Autopilot("ardupilot", port))
        options = [f"--airsim={simulator[0]}", f"--server=tcp://127.0.0.1:{ports['drones']}", "--simulated"]
        command = [AUTOFLY, "fly", "the car", *options, "--vehicle=mavlink", f"--mavlink=udpin:127.0.0.1:{port}"]
        output = stack.enter_context(output_path.open("w"))
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "bufsize": 0}
        process = stack.enter_context(psutil.Popen(command, cwd=tmp_path, **streams))
        yield process, autopilot, output_path
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_stalled_pilot_respects_a_takeover_and_a_failed_hold_sets_the_exit_status(pilot_process):
    process, autopilot, output_path = pilot_process

    def engage():
        until(lambda: process.stdin.write(b"go\n") and autopilot.mode == "outside", 60)
        until(lambda: autopilot.setpoints[-1][1].forward > 0)

    engage()
    process.suspend()
    time.sleep(2.2)
    autopilot.mode = "return"
    time.sleep(0.3)
    process.resume()
    until(lambda: "latched off" in output_path.read_text())
    assert (autopilot.mode, len(autopilot.commands)) == ("return", 1)

    autopilot.mode = "person"
    engage()
    autopilot.ignored_holds = 100
    process.stdin.write(b"Hold position\n")
    assert process.wait(30) == 3
    assert "take over now" in output_path.read_text()


def test_queued_telemetry_keeps_its_age_and_blocks_setpoints(connect, monkeypatch):
    autopilot, vehicle = connect()
    take_control(autopilot, vehicle)
    read_permits, read = threading.Semaphore(0), Port.read
    monkeypatch.setattr(Port, "read", lambda port: (read_permits.acquire(timeout=5) and read(port)) or b"")
    time.sleep(0.6)
    autopilot.reposition()
    for _ in range(30):
        read_permits.release()
    time.sleep(0.05)
    vehicle.send(Action(1.0))
    assert not vehicle.mode_is_current()
    assert time.monotonic() - vehicle.state.odometry.time > 0.5
    monkeypatch.undo()
    read_permits.release()
    until(lambda: vehicle.takeover)
    assert autopilot.has_position_target


def test_setpoint_is_dropped_if_the_process_stalls_while_sending(connect, monkeypatch):
    autopilot, vehicle = connect()
    take_control(autopilot, vehicle)
    until(lambda: vehicle.send(HOVER) or autopilot.setpoints)
    monkeypatch.setattr(GuidedTargetMonitor, "wait_for_report", lambda _: time.sleep(0.3) or True)
    vehicle.send(Action(2.0))
    time.sleep(0.1)
    assert {setpoint for _, setpoint in autopilot.setpoints} == {HOVER}


def test_backlog_outside_the_process_is_not_taken_for_current_telemetry(connect):
    autopilot, vehicle = connect()
    take_control(autopilot, vehicle)
    autopilot.backlog = backlog = []
    time.sleep(1.5)
    for data in backlog[:30]:
        autopilot.deliver(data)
    time.sleep(0.05)
    assert not vehicle.mode_is_current()
    autopilot.backlog = None
    until(vehicle.mode_is_current)


def test_ground_station_target_in_guided_mode_latches_off(start):
    flight = start(firmware="ardupilot").go()

    def is_target_kept():  # a target that crosses a setpoint on the link is lost, and a person would repeat it
        flight.autopilot.reposition()
        time.sleep(0.3)
        return flight.autopilot.has_position_target

    until(is_target_kept)
    flight.stop()
    assert "a ground station sent its own target: latched off until `go`" in flight.said
    assert (flight.autopilot.mode, flight.autopilot.has_position_target) == ("outside", True)


def test_reposition_command_on_a_shared_link_is_a_takeover(connect):
    autopilot, vehicle = connect()
    take_control(autopilot, vehicle)
    mav.MAVLink(autopilot, 255, 190).command_int_send(7, 0, 6, mav.MAV_CMD_DO_REPOSITION, *[0] * 9)
    until(lambda: not vehicle.in_control)
    vehicle.send(HOVER)
    time.sleep(0.1)
    assert autopilot.setpoints == []


def test_return_to_an_earlier_mode_while_priming_is_a_takeover(connect):
    autopilot, vehicle = connect()
    autopilot.mode = "outside"
    time.sleep(0.4)
    authority = Authority(vehicle, print)
    authority.go(time.monotonic())
    autopilot.mode = "person"
    until(lambda: authority.step(time.monotonic(), HOVER, None, None) is None)
    assert (autopilot.mode, autopilot.commands) == ("person", [])


def test_go_does_not_interrupt_a_landing_a_return_or_a_failsafe(connect):
    autopilot, vehicle = connect()
    autopilot.mode = "land"
    until(lambda: vehicle.objection() == "the aircraft is landing; to interrupt that, switch to Loiter mode first")
    autopilot.mode = "return"
    until(lambda: "in RTL mode" in str(vehicle.objection()))
    autopilot.mode = "person"
    autopilot.system_status = mav.MAV_STATE_CRITICAL
    until(lambda: "active failsafe" in str(vehicle.objection()))
    autopilot.system_status = mav.MAV_STATE_ACTIVE
    until(lambda: vehicle.objection() is None)
