import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly.control import HOVER, Action, Odometry
from autofly.flight import measured_depth
from autofly.flight.authority import Authority
from autofly.flight.goal import Goal
from autofly.flight.lens import Leveller
from autofly.flight.safety import EXPIRY, Inputs, Limits, Supervisor
from autofly.flight.vehicle import State, Vehicle
from autofly.images import Camera
from autofly.world.quadrotor import Quadrotor

HOME = Odometry(0, 0, 0, 2, 0)


def inputs(now, action=Action(2.0), pose=HOME, **changes):  # noqa: B008
    return replace(Inputs(now, now, action, now - 0.05, now - 0.05, replace(pose, time=now)), **changes)


def cruising(limits=None):
    supervisor = Supervisor(limits or Limits(), HOME)
    for tick in range(20):
        supervisor.check(inputs(tick / 20))
    return supervisor


def test_a_good_action_passes_untouched():
    assert cruising().check(inputs(1.0, Action(1.9, -0.5, 0.1))) == (Action(1.9, -0.5, 0.1), [])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"captured": 0.59}, "stale_command"),
        ({"captured": 5.0}, "stale_command"),
        ({"captured": math.nan}, "stale_command"),
        ({"action": Action(1.0, math.nan)}, "non_finite"),
        ({"action": Action(math.inf)}, "non_finite"),
        ({"picture_changed": 0.59}, "frozen_camera"),
        ({"odometry": HOME}, "stale_odometry"),
        ({"odometry": None}, "stale_odometry"),
        ({"measured": 0.59}, "stale_depth"),
        ({"flown": 300.0}, "time_limit"),
    ],
)
def test_a_fault_is_a_hover_at_once(changes, reason):
    assert cruising().check(inputs(1.0, **changes)) == (HOVER, [reason])


def test_speed_is_cut_as_a_command_ages():
    setpoint, applied = cruising().check(inputs(1.0, captured=0.7))
    assert (setpoint.forward, applied) == (pytest.approx(1.0), ["aging_command"])


def test_a_stop_latches():
    supervisor = cruising()
    supervisor.stop()
    assert all(supervisor.check(inputs(now)) == (HOVER, ["stop"]) for now in (1.0, 2.0, 60.0))


ANY = st.floats() | st.floats(-3, 3)
STEPS = st.tuples(st.builds(Action, ANY, ANY, ANY), st.floats(0, 0.6), st.floats(-5, 20), st.floats(0, 10))


@given(st.lists(STEPS, max_size=30))
def test_no_action_gets_past_the_limits(steps):
    supervisor, last = Supervisor(Limits(speed=1.5), HOME), HOVER
    for tick, (action, age, altitude, clearance) in enumerate(steps):
        now, pose = 10 + tick / 20, replace(HOME, altitude=altitude)
        setpoint, applied = supervisor.check(inputs(now, action, pose, captured=now - age, clearance=clearance))
        assert 0 <= setpoint.forward <= min(1.5, last.forward + 0.151)
        assert max(abs(setpoint.yaw_rate), abs(setpoint.climb)) <= 1
        assert age <= EXPIRY + 1e-9 or setpoint == HOVER
        assert clearance > 1 or setpoint.forward == 0
        assert (altitude > 0.7 or setpoint.climb >= 0) and (altitude < 5 or setpoint.climb <= 0)  # noqa: PT018
        assert applied or setpoint == action
        last = setpoint


@pytest.mark.parametrize(
    ("action", "wall", "sinking", "kept"),
    [
        (Action(2.0, 0.05), math.inf, 0, lambda p: 13 < math.hypot(p[0], p[1]) < 15.5),
        (Action(2.0), 10.0, 0, lambda p: 8 < p[0] < 9.5),
        (Action(climb=-1.0), math.inf, 0, lambda p: 0.5 < p[2] < 0.9),
        (HOVER, math.inf, 0.3, lambda p: 0.35 < p[2] < 0.9),
        (Action(climb=1.0), math.inf, 0, lambda p: 2.8 < p[2] < 3.2),
    ],
    ids=["geofence", "brake", "floor", "floor while sinking", "ceiling"],
)
def test_a_drone_with_lag_and_wind_stays_in_bounds(action, wall, sinking, kept, rng):
    drone, supervisor = Quadrotor(rng, (0.0, 0.0, 2.0), 0.0), Supervisor(Limits(fence=15, ceiling=3), HOME)
    for _ in range(300):
        setpoint, _ = supervisor.check(inputs(drone.time, action, drone.pose, clearance=wall - drone.position[0]))
        level = setpoint.forward * np.array([math.cos(drone.heading), math.sin(drone.heading)])
        drone.step(np.array([*level, setpoint.climb - sinking]), setpoint.yaw_rate, 0.05)
    assert kept(drone.position)


@pytest.mark.parametrize(("heading", "moves"), [(0.0, False), (math.pi / 2, False), (math.pi, True)])
def test_outside_the_fence_only_the_way_back_is_open(heading, moves):
    setpoint, _ = cruising(Limits(fence=10)).check(inputs(1.0, pose=Odometry(0, 12, 0, 2, heading)))
    assert (setpoint.forward > 0) == moves


def test_the_brake_sees_a_pole_ahead_but_not_specks_or_what_is_beside():
    depth = np.full((120, 160), 9.0, np.float32)
    depth[:, :20], depth[60, 80], depth[50:55] = 1.5, 0.4, 0
    assert measured_depth.clearance(depth, math.pi / 2) == 9
    depth[:, 84:86] = 3.0
    assert measured_depth.clearance(depth, math.pi / 2) == 3


def test_agreement_compares_the_same_directions_and_ignores_scale():
    def scene(camera):
        v, u = np.mgrid[: camera.height, : camera.width] + 0.5
        return (
            4 + np.sin((u - camera.width / 2) / camera.focal * 14) + np.cos((v - camera.height / 2) / camera.focal * 9)
        )

    ours, theirs = Camera(256, 144), Camera(160, 120, math.radians(55))
    pseudo = 0.3 / scene(Camera(64, 36))
    assert measured_depth.compute_agreement(pseudo, ours, scene(theirs), theirs.fov) > 0.99
    assert measured_depth.compute_agreement(pseudo[:, ::-1], ours, scene(theirs), theirs.fov) < -0.9
    assert measured_depth.compute_agreement(pseudo * 0, ours, scene(theirs), theirs.fov) == 0
    assert measured_depth.compute_agreement(pseudo, ours, scene(theirs) * 0, theirs.fov) is None


def test_a_camera_that_looks_down_is_levelled():
    pitch, rgb = math.radians(-15), np.zeros((480, 640, 3), np.uint8)
    horizon = round(250 + 385 * math.tan(pitch))
    rgb[horizon - 2 : horizon + 2, 328:332] = 255
    leveller = Leveller(640, 480, (385, 385), (330, 250), pitch)
    rows, columns = np.nonzero(leveller.picture(rgb)[..., 0])
    assert (columns.mean() + 0.5, rows.mean() + 0.5, math.degrees(leveller.fov)) == pytest.approx(
        (320, 240, 79.5), abs=0.8
    )
    upward = (249.5 - np.arange(480)[:, None]) / 385 * np.ones(640)
    wall = leveller.depth(5 / (math.cos(pitch) - upward * math.sin(pitch)), 4)
    np.testing.assert_allclose(wall[wall > 0], 5, rtol=0.005)


def test_each_kind_of_goal_gives_guidance_from_the_nose():
    start, later = Odometry(0, 10, 10, 2, 1.0), Odometry(5, 10, 30, 2, math.pi)
    assert vars(Goal(start, math.pi / 2).guidance(later)) == pytest.approx({"bearing": -math.pi / 2, "distance": None})
    assert vars(Goal(start, math.pi / 2, 50).guidance(later)) == pytest.approx(
        {"bearing": -math.pi / 2, "distance": 30}
    )
    # At 60 degrees north, a degree of latitude is 111,412 m and one of longitude 55,800 m.
    goal = Goal.at_coordinates(State(start, (60.0, 179.9995)), 60.001, -179.9995)
    assert (goal.distance * math.cos(goal.bearing), goal.distance * math.sin(goal.bearing)) == pytest.approx(
        (111.41, 55.8), abs=0.02
    )


@pytest.mark.parametrize(
    ("north", "altitude", "cause"), [(0, 15, "15.0 m up"), (0, 0.2, "0.2 m up"), (130, 2, "geofence")]
)
def test_a_mission_does_not_start_out_of_bounds(north, altitude, cause):
    assert cruising().out_of_bounds(HOME) is None
    assert cause in cruising().out_of_bounds(Odometry(0, north, 0, altitude, 0))


@pytest.mark.parametrize(
    ("stall", "stale", "mode"), [(1.5, 0, "commanding"), (2.1, 0, "releasing"), (1.5, 14, "releasing")]
)
def test_a_pilots_own_stall_counts_as_a_fault(stall, stale, mode):
    vehicle = Vehicle()
    vehicle.real = vehicle.in_control = True
    authority = Authority(vehicle, print)
    authority.step(10.0, HOVER, None, None)
    for tick in range(stale + 1):
        authority.step(10 + stall + tick / 20, HOVER, "stale command" if tick < stale else None, None)
    assert authority.mode == mode
