"""No descent rests on the barometric altitude alone."""

import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly.control import CRUISE_ALTITUDE, Action, Odometry
from autofly.flight.height import Height, HeightEstimator
from autofly.flight.pilot import NO_RANGEFINDER
from autofly.flight.safety import Inputs, Limits, Supervisor
from support.airframes import PointMassAirframe
from support.commands import until

HOME = Odometry(0, 0, 0, 2, 0)


def fly_over_terrain(get_ground, altitude, get_climb, has_rangefinder=lambda distance: False, has_terrain_data=False):
    """Fly 100 m north, and return the altitude and the true height at each step."""
    airframe, estimator, supervisor = PointMassAirframe(altitude), HeightEstimator(), Supervisor(Limits(), HOME)
    estimator.latch(altitude)
    trace = []
    for step_index in range(1000):
        now = step_index / 20
        pose = replace(airframe.pose, time=now)
        true_height = pose.altitude - get_ground(pose.north)
        if has_rangefinder(pose.north):
            estimator.add_range(now, pose.altitude, true_height)
        if has_terrain_data:
            estimator.add_terrain(pose.altitude, true_height + 3.0)  # a terrain database has an offset
        height = estimator.estimate_height(now, pose.altitude, pose.altitude)
        inputs = Inputs(now, 0, Action(2.0, 0.0, get_climb(height)), now, now, pose, height=height)
        airframe.step(supervisor.check(inputs)[0], 0.05, is_braking=False)
        trace.append((pose.altitude, true_height))
    return trace


def steer_to_cruise_height(height):
    return CRUISE_ALTITUDE - height.above_ground


@pytest.mark.parametrize("ground", [2.5, 6.0, -10.0], ids=["raised ground", "above the ceiling", "below a roof"])
@pytest.mark.parametrize("get_climb", [steer_to_cruise_height, lambda height: -1.0])
def test_engaged_height_is_kept_without_a_rangefinder(ground, get_climb):
    trace = fly_over_terrain(lambda _: ground, ground + 2, get_climb)
    assert [height for _, height in trace] == pytest.approx([2.0] * len(trace), abs=0.05)


@pytest.mark.parametrize("slope", [0.04, 0.1, -0.1])
def test_rangefinder_follows_a_slope(slope):
    trace = fly_over_terrain(lambda north: slope * north, 2.0, steer_to_cruise_height, lambda _: True)
    assert [height for _, height in trace] == pytest.approx([2.0] * len(trace), abs=0.35)


def test_rangefinder_dropout_on_a_hill_keeps_the_last_measured_altitude():
    trace = fly_over_terrain(lambda north: min(0.2 * north, 8), 2.0, steer_to_cruise_height, lambda north: north < 60)
    assert trace[-1] == pytest.approx((10, 2), abs=0.1)


@pytest.mark.parametrize(("slope", "expected_altitude"), [(0.08, 9.7), (-0.08, 2.0)])
def test_terrain_estimate_only_raises_the_aircraft(slope, expected_altitude):
    trace = fly_over_terrain(lambda north: slope * north, 2.0, steer_to_cruise_height, has_terrain_data=True)
    assert trace[-1][0] == pytest.approx(expected_altitude, abs=0.3)


@given(st.floats(-50, 50), st.floats(-5, 20), st.floats(-2, 2))
def test_supervisor_adds_no_descent_without_a_measured_height(altitude, margin, climb):
    supervisor, pose = Supervisor(Limits(), HOME), replace(HOME, altitude=altitude)
    for step_index in range(8):
        now = step_index / 20
        inputs = Inputs(
            now, 0, Action(climb=climb), now, now, replace(pose, time=now), height=Height(2 + margin, margin)
        )
        setpoint, _ = supervisor.check(inputs)
    assert setpoint.climb >= (min(climb, 0.0) if margin > 0 else 0.0)
    assert supervisor.out_of_bounds(pose, inputs.height) is None


def test_moving_home_in_flight_changes_no_altitude(connect):
    autopilot, vehicle = connect()
    autopilot.home_altitude = -6.0
    time.sleep(0.5)
    assert (vehicle.state.odometry.altitude, vehicle.state.last_jump) == (pytest.approx(2), None)


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_rangefinder_and_terrain_messages_set_the_height(connect, firmware):
    autopilot, vehicle = connect(firmware, has_rangefinder=True, has_terrain_data=True, ground_altitude=-1.0)
    until(lambda: vehicle.state.height == Height(3.0))
    assert vehicle.state.policy_odometry.altitude == 3
    autopilot.ground_altitude = -20.0  # out of the rangefinder's range
    until(lambda: vehicle.state.height.descent_margin is not None)
    assert vehicle.state.height.above_ground == 3
    autopilot.has_rangefinder = False
    autopilot.ground_altitude = 0.5
    until(lambda: vehicle.state.height.descent_margin < -1)


def test_go_latches_the_altitude_and_asks_for_level_ground(start):
    flight = start(firmware="ardupilot", airframe=PointMassAirframe(altitude=-8.0))
    flight.model.action = (1.5, 0.0, -1.0, 0)
    flight.go()
    time.sleep(0.5)
    assert NO_RANGEFINDER in flight.said
    assert flight.autopilot.airframe.pose.altitude == pytest.approx(-8.0, abs=0.02)
    assert flight.vehicle.state.policy_odometry.altitude == pytest.approx(CRUISE_ALTITUDE, abs=0.02)
