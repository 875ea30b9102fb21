"""A pilot, a camera process, a gateway and an autopilot, on real sockets, with one of them at fault."""

import math
import signal
import threading
import time

import pytest
from pymavlink.dialects.v20 import common as mav

from autofly.control import HOVER
from support.commands import until
from support.flight_harness import FlightHarness
from support.stand_ins import Model, card

FAULTS = {
    "camera process frozen": (
        lambda flight: flight.camera.child.process.send_signal(signal.SIGSTOP),
        lambda flight: flight.camera.child.process.send_signal(signal.SIGCONT),
    ),
    "camera unplugged": (
        lambda flight: flight.switch.write_text("unplugged"),
        lambda flight: flight.switch.write_text(""),
    ),
    "gateway killed": (lambda flight: flight.gateway.process.kill(), FlightHarness.start_gateway),
    "link cut": (lambda flight: setattr(flight.relay, "cut", True), lambda flight: setattr(flight.relay, "cut", False)),
    "model gives NaN": (
        lambda flight: setattr(flight.model, "action", (math.nan, 0, 0, 0)),
        lambda flight: setattr(flight.model, "action", (1.5, 0, 0, 0)),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_a_hover_within_half_a_second_and_a_long_one_waits_for_the_operator(start, fault):
    flight, (cause, mend) = start().go(), FAULTS[fault]
    cause(flight)
    began = time.monotonic()
    until(lambda: flight.autopilot.mode == "hold")
    assert time.monotonic() - began > 2
    assert len(flight.since(began + 0.5)) > 20
    assert set(flight.since(began + 0.5)) == {HOVER}

    until(lambda: flight.pilot.authority.mode == "shadow")
    mend(flight)
    frames = flight.lookout.frames
    until(lambda: flight.lookout.frames > frames + 15, 30)
    assert (flight.autopilot.mode, flight.since(time.monotonic() - 0.2)) == ("hold", [])
    flight.go().stop()
    assert sum(flight.report.interventions[rule] for rule in ("stale_command", "frozen_camera", "non_finite")) > 30


@pytest.mark.parametrize("fault", ["camera process frozen", "link cut", "model gives NaN"])
def test_after_a_short_fault_it_resumes_by_itself(start, fault):
    flight, (cause, mend) = start(firmware="ardupilot").go(), FAULTS[fault]
    cause(flight)
    time.sleep(1.2)
    assert not flight.moving()
    mend(flight)
    until(flight.moving)
    assert len(flight.autopilot.commands) == 1


def test_a_slow_policy_does_not_wait_out_the_lease_of_a_replica_that_has_a_spare(start):
    flight, spare = start(), Model()
    flight.model.before["decoder"] = spare.before["decoder"] = lambda: time.sleep(0.07)  # so one frame is in flight
    with spare.replicas(flight.ports["replica_port"], stages=["decoder"]):
        until(lambda: flight.lookout.latencies[-3] > 0.07 and flight.lookout.frames > 25)
        stuck, freed = threading.Event(), threading.Event()
        flight.model.before["decoder"] = lambda: (stuck.set(), freed.wait(5))
        assert stuck.wait(5)
        frames = flight.lookout.frames
        until(lambda: flight.lookout.frames > frames)
        freed.set()
        assert not {"lost", "lease_expired"} & set(flight.client.drops)


def test_a_camera_that_stays_frozen_is_started_again(start):
    flight = start()
    frozen = flight.camera.child.process
    frozen.send_signal(signal.SIGSTOP)
    until(lambda: flight.camera.restarts)
    frames = flight.lookout.frames
    until(lambda: flight.lookout.frames > frames + 5)
    assert frozen.poll() == -signal.SIGKILL


def test_a_camera_that_hangs_does_not_hold_up_the_end(start):
    flight = start()
    (frozen := flight.camera.child.process).send_signal(signal.SIGSTOP)
    flight.stop()
    flight.camera.child.stop()
    assert frozen.poll() == -signal.SIGKILL


def test_the_same_picture_again_while_the_drone_moves_is_a_frozen_camera(start, simulator):
    flight = start(simulator=simulator[0]).go()
    flight.switch.write_text("repeating")
    began = time.monotonic()
    until(lambda: flight.autopilot.mode == "hold")
    assert set(flight.since(began + 0.55)) == {HOVER}
    assert "hovering: frozen camera" in flight.said


def test_setpoints_keep_their_rate_when_the_camera_is_slow(start):
    flight = start().go()
    flight.switch.write_text("slow")
    began, frames = time.monotonic(), flight.lookout.frames
    until(lambda: flight.lookout.frames > frames + 7)
    assert len(flight.since(began)) > 4 * 7


def test_a_commands_age_stays_bounded_on_a_slow_link(start):
    flight = start(rate=1e6)  # a third of what the camera gives
    until(lambda: flight.lookout.frames > 40, 30)
    assert flight.lookout.latencies[-1] < 0.5


def test_in_shadow_nothing_is_sent(start):
    flight = start()
    flight.model.action = (0, 0, 0, 2)  # not even arrival ends it
    until(lambda: flight.lookout.verdict)
    time.sleep(0.3)
    flight.stop()
    assert (flight.report.outcome, flight.autopilot.setpoints, flight.autopilot.commands) == ("stopped", [], [])


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_when_a_person_takes_over_it_latches_off(start, firmware):
    flight = start(firmware=firmware).go()
    flight.autopilot.mode = "return"
    until(lambda: flight.pilot.authority.mode == "shadow")
    flight.autopilot.mode, latched = "outside" if firmware == "ardupilot" else "return", time.monotonic()
    time.sleep(1.5)
    flight.stop()
    assert (flight.since(latched + 0.1), len(flight.autopilot.commands)) == ([], 1)


def test_a_failsafe_just_after_go_is_not_overridden(start):
    flight = start()
    flight.pilot.tell("go")
    until(lambda: flight.autopilot.setpoints)
    flight.autopilot.mode = "return"
    until(lambda: flight.pilot.authority.mode == "shadow")
    assert (flight.autopilot.commands, flight.autopilot.mode) == ([], "return")


def test_stop_ends_in_hold_even_if_requests_for_it_are_lost(start):
    flight = start(firmware="ardupilot").go()
    flight.autopilot.ignored_holds, stopped = 2, time.monotonic()
    flight.stop()
    assert (flight.report.outcome, flight.autopilot.mode, set(flight.since(stopped + 0.1))) == (
        "stopped",
        "hold",
        {HOVER},
    )


def test_a_swap_to_a_simulators_checkpoint_on_the_server_commands_nothing(start):
    flight = start().go()
    with Model((2.0, -1.0, 0, 0)).replicas(flight.ports["replica_port"], card("simulated", real_depth=False)):
        until(lambda: flight.autopilot.mode == "hold" and flight.pilot.authority.mode == "shadow")
        flight.pilot.tell("go")
        until(lambda: flight.said[-1].startswith("not commanding: this checkpoint is untrained, or its depth"))
    assert all(setpoint.yaw_rate >= 0 for setpoint in flight.since(0))


def test_poor_agreement_with_measured_depth_blocks_commanding(start):
    flight = start(camera="disagreeing")
    flight.pilot.tell("go")
    until(lambda: flight.said and "disagrees with measured depth" in flight.said[-1])
    flight.switch.write_text("agreeing")
    until(lambda: flight.lookout.agreement > 0.9)
    assert flight.autopilot.setpoints == []  # the refused word was not kept for later
    flight.go().switch.write_text("disagreeing")
    until(lambda: flight.autopilot.mode == "hold")


def test_ending_just_after_an_unseen_takeover_does_not_override_it(start):
    flight = start().go()
    until(flight.vehicle.mode_is_current)
    until(lambda: not flight.vehicle.mode_is_current())
    flight.autopilot.mode = "return"
    flight.stop()
    assert (flight.autopilot.mode, len(flight.autopilot.commands)) == ("return", 1)


def test_with_telemetry_lost_it_falls_silent_so_that_the_failsafe_acts(start):
    flight = start().go()
    flight.autopilot.muted, began = set(range(256)), time.monotonic()
    until(lambda: flight.autopilot.mode == "person")
    assert set(flight.since(began + 0.5)) == {HOVER}
    assert "take over now" in flight.said[-1]


def test_a_lost_acknowledgement_does_not_strand_the_aircraft(start):
    flight = start(firmware="ardupilot")
    flight.autopilot.muted = {mav.MAVLINK_MSG_ID_COMMAND_ACK}
    flight.go().stop()
    assert flight.autopilot.mode == "hold"


def test_a_blind_depth_sensor_is_a_fault(start):
    flight = start(camera="agreeing").go()
    flight.switch.write_text("blind")
    until(lambda: flight.autopilot.mode == "hold")
    assert "hovering: stale depth" in flight.said


def test_a_simulators_pictures_do_not_command_a_real_aircraft(start):
    flight = start()
    flight.camera.simulated = True
    flight.pilot.tell("go")
    until(lambda: flight.said and "--simulated" in flight.said[-1])
    assert flight.autopilot.setpoints == []
