"""Stopping distances and the geofence, with the lag of ArduCopter's velocity controller."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofly.control import HOVER, Action, Odometry
from autofly.flight.authority import Authority
from autofly.flight.safety import Inputs, Limits, Supervisor
from autofly.flight.vehicle import Vehicle
from support.airframes import PointMassAirframe

HOME = Odometry(0, 0, 0, 2, 0)
PERIOD = 0.05


def fly_supervised(airframe, limits, actions, wall_north=math.inf):
    """Hold each action for 2 s, and return the distance from home at each step."""
    supervisor, distances = Supervisor(limits, HOME), []
    for step_index in range(40 * len(actions)):
        now = step_index * PERIOD
        pose = replace(airframe.pose, time=now)
        inputs = Inputs(now, 0, actions[step_index // 40], now, now, pose, clearance=wall_north - pose.north)
        setpoint, _ = supervisor.check(replace(inputs, velocity=tuple(airframe.velocity[:2])))
        airframe.step(setpoint, PERIOD, is_braking=False)
        distances.append(math.hypot(airframe.pose.north, airframe.pose.east))
    return distances


@settings(max_examples=40)
@given(st.floats(3, 20), st.lists(st.builds(Action, st.just(2.0), st.floats(-1, 1)), min_size=10, max_size=15))
def test_geofence_is_never_crossed(radius, actions):
    assert max(fly_supervised(PointMassAirframe(), Limits(fence=radius), actions)) < radius


def test_brake_stops_a_lagging_aircraft_a_meter_short():
    assert max(fly_supervised(PointMassAirframe(), Limits(), [Action(2.0)] * 8, 12.0)) == pytest.approx(11, abs=0.1)


@pytest.mark.parametrize("heading", [0.0, 1.5, -3.0])
def test_aircraft_outside_the_geofence_is_brought_back(heading):
    airframe = PointMassAirframe()
    airframe.pose = Odometry(0, 11, 0, 2, heading)
    assert fly_supervised(airframe, Limits(fence=10), [HOVER] * 5)[-1] < 10


class BrakingVehicle(Vehicle):
    real = in_control = True

    def mode_is_current(self):
        return True

    def hold(self):
        self.in_control = False


def test_stop_from_full_speed_sends_zeros_before_hold():
    vehicle, airframe = BrakingVehicle(), PointMassAirframe()
    authority = Authority(vehicle, print)
    airframe.velocity[0] = 2.0
    authority.step(0.0, Action(2.0), None, None)
    for step_index in range(1, 200):
        setpoint = authority.step(step_index * PERIOD, Action(2.0), None, "the mission is over")
        airframe.step(setpoint or HOVER, PERIOD, is_braking=not vehicle.in_control)
    assert (vehicle.in_control, authority.mode, authority.hold_failed) == (False, "shadow", False)
    assert airframe.pose.north <= 2.2
