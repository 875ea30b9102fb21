import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly.control import HOVER, wrap
from autofly.flight import jumps
from support.commands import until


@given(st.lists(st.tuples(st.floats(0.01, 0.5), st.floats(-5, 5)), max_size=50), st.floats(-15, 15))
def test_continuous_motion_is_no_jump(steps, velocity):
    position_detector = jumps.JumpDetector(jumps.POSITION_TOLERANCE)
    heading_detector = jumps.JumpDetector(jumps.HEADING_TOLERANCE)
    now = position = 0.0
    for seconds, acceleration in steps:
        now += seconds
        position += velocity * seconds + acceleration * seconds**2 / 2
        velocity += acceleration * seconds
        assert position_detector.detect_jump(now, [position, -position], [velocity, -velocity]) is None
        assert heading_detector.detect_jump(now, [wrap(3 * now)], [3.0]) is None


@given(st.floats(1.2, 1e4), st.floats(-math.pi, math.pi), st.floats(-5, 5))
def test_position_jump_is_measured_in_any_direction(distance, direction, speed):
    detector = jumps.JumpDetector(jumps.POSITION_TOLERANCE)
    north, east = distance * math.cos(direction), distance * math.sin(direction)
    detector.detect_jump(0.0, [0, 0], [speed, 0])
    assert detector.detect_jump(0.05, [0.05 * speed + north, east], [speed, 0]) == pytest.approx(distance)
    assert detector.offset == pytest.approx([north, east], abs=1e-6)


@pytest.mark.parametrize(("drift_speed", "expected"), [(0.3, False), (2.0, True)])
def test_jump_that_is_blended_in_over_two_seconds_is_detected(drift_speed, expected):
    detector = jumps.JumpDetector(jumps.POSITION_TOLERANCE)
    times = [index / 20 for index in range(200)]
    detections = [detector.detect_jump(now, [now + drift_speed * min(now, 2), 0], [1.0, 0]) for now in times]
    assert any(detections) == expected


def test_each_estimate_is_monitored_and_the_position_stays_continuous(connect):
    autopilot, vehicle = connect()
    for name, error, expected in [
        ("north_error", 50.0, "position estimate jumped by 50.0 m"),
        ("altitude_error", -3.0, "altitude estimate jumped by 3.0 m"),
        ("heading_error", math.radians(90), "heading estimate jumped by 90 degrees"),
    ]:
        setattr(autopilot, name, error)
        until(lambda expected=expected: vehicle.state.last_jump and expected in vehicle.state.last_jump.description)
    pose = vehicle.state.odometry
    assert (pose.north, pose.east, pose.altitude) == pytest.approx((1, 2, 2))


def test_jump_stops_the_aircraft_until_go(start):
    flight = start(firmware="ardupilot").go()
    flight.autopilot.north_error = 50.0
    jump_time = time.monotonic()
    until(lambda: flight.pilot.authority.mode == "shadow")
    assert (flight.autopilot.mode, set(flight.since(jump_time + 0.5))) == ("hold", {HOVER})
    assert "the autopilot's position estimate jumped by 50.0 m: asking for Hold" in flight.said
