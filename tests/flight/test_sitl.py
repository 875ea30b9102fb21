"""Takeovers, altitude, estimator jumps and stops behind real ArduCopter firmware. Each test prints its measurement."""

import math
import random
import time
from contextlib import ExitStack
from itertools import cycle

import pytest
from pymavlink.dialects.v20 import common as mav

from autofly.world.quadrotor import RADIUS
from autofly_services.simulator.api import METRES_PER_DEGREE
from autofly_services.sitl.ground_station import AUTOPILOT_IDS
from support.commands import in_own_network, result, until
from support.sitl import MODES, SITL_BINARY, SitlHarness, requires_sitl

pytestmark = [pytest.mark.long, requires_sitl]
FULL_SPEED = (2.0, 0.0, 0.0, 0)
TRIAL_COUNT = 20


@pytest.fixture
def start_sitl(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: SitlHarness(stack, tmp_path, **options)


def compute_max_distance(samples, origin):
    return max(math.dist(sample[:2], origin[:2]) for sample in samples)


@in_own_network
def test_demo_arrives_without_collisions(tmp_path):
    summary = result("demo", "--sitl", SITL_BINARY, "--episodes", 10, cwd=tmp_path, timeout=850)
    print(summary)
    assert sum(mission["success"] and mission["outcome"] == "arrived" for mission in summary["missions"]) >= 9


@in_own_network
def test_takeover_during_a_stall_is_respected(start_sitl):
    sitl, rng = start_sitl(), random.Random(0)
    sitl.start_constant_policy((0.5, 0.0, 0.0, 0), "--ceiling=30", "--time-limit=900", height=8)
    overridden = []
    for _, mode in zip(range(TRIAL_COUNT), cycle(["RTL", "Land", "Loiter"])):
        sitl.engage()
        sitl.wait_for_speed(0.3)
        stall_seconds, fraction = rng.uniform(2, 6), rng.uniform(0.05, 0.95)
        sitl.pilot.suspend()
        time.sleep(stall_seconds * fraction)
        sitl.station.set_mode(MODES[mode])
        time.sleep(stall_seconds * (1 - fraction))
        until(lambda mode=mode: sitl.mode == mode)
        sitl.pilot.resume()
        sitl.observe(2.5)
        if sitl.mode != mode:
            overridden.append((mode, round(stall_seconds, 1), sitl.mode))
        sitl.arducopter.hover(0.0, 8)
    print(f"{TRIAL_COUNT - len(overridden)} of {TRIAL_COUNT} takeovers were respected; overridden: {overridden}")
    assert not overridden


@in_own_network
def test_reposition_in_guided_mode_is_respected(start_sitl):
    """A target that arrives within a link's round trip of a setpoint leaves no trace, so a few may be missed."""
    sitl, rng = start_sitl(), random.Random(0)
    sitl.start_constant_policy((0.2, 0.0, 0.0, 0), "--time-limit=900")
    respected_count = 0
    is_engaged = False
    for _ in range(TRIAL_COUNT):
        if not is_engaged:
            sitl.engage()
        time.sleep(rng.uniform(0.5, 1.0))
        start, position = sitl.samples[-1], sitl.station.latest["GLOBAL_POSITION_INT"]
        latitude, longitude = position.lat, position.lon + round(3e7 / METRES_PER_DEGREE[1])
        header = (*AUTOPILOT_IDS, mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, mav.MAV_CMD_DO_REPOSITION, 0, 0)
        takeover_count = sitl.output.count("latched off")
        sitl.station.send(mav.MAVLink_command_int_message(*header, -1, 0, 0, math.nan, latitude, longitude, 2))
        respected_count += sitl.observe(4)[-1].east - start.east > 2
        is_engaged = sitl.output.count("latched off") == takeover_count
    print(f"{respected_count} of {TRIAL_COUNT} targets were reached; {sitl.output.count('latched off')} were detected")
    assert respected_count >= 0.7 * TRIAL_COUNT


TERRAIN_CASES = {
    "raised ground": {"get_ground_height": lambda distance: 2.5},
    "slope with a rangefinder": {"get_ground_height": lambda distance: 0.04 * distance, "has_rangefinder": True},
    "home lowered in flight": {},
    "take-off from a roof": {},
}


@pytest.mark.parametrize("case", TERRAIN_CASES)
@in_own_network
def test_aircraft_keeps_clear_of_the_ground(start_sitl, case):
    sitl = start_sitl(**TERRAIN_CASES[case])
    if case == "take-off from a roof":
        sitl.move_home(10)
    sitl.start_nano()
    try:
        sitl.engage()
    finally:
        print(*sorted({line for line in sitl.output.splitlines() if line.startswith("no")}), sep="\n")
    if case == "home lowered in flight":
        sitl.observe(5)
        sitl.move_home(-6)
    samples = sitl.observe(120, lambda: sitl.samples[-1].height < RADIUS)
    min_height = min(sample.height for sample in samples)
    print(f"{case}: at least {min_height:.2f} m above the ground, over {compute_max_distance(samples, (0, 0)):.0f} m")
    assert min_height > 1.5
    assert "outcome: arrived" in sitl.output
    assert ("level ground or a rangefinder" in sitl.output) == ("rangefinder" not in case)


SENSOR_FAULTS = {
    "GPS by 50 m": {"SIM_GPS1_GLTCH_X": -50 / METRES_PER_DEGREE[0]},
    "GPS by 4 m": {"SIM_GPS1_GLTCH_X": -4 / METRES_PER_DEGREE[0]},
    "barometer by 6 m": {"SIM_BARO_GLITCH": -6},
}


@pytest.mark.parametrize("fault", SENSOR_FAULTS)
@in_own_network
def test_estimator_jump_ends_in_brake(start_sitl, fault):
    sitl = start_sitl()
    sitl.start_constant_policy(FULL_SPEED, "--fence=40")
    start = sitl.samples[-1]
    sitl.engage()
    sitl.wait_for_speed(1)
    for name, value in SENSOR_FAULTS[fault].items():
        sitl.station.set_parameter(name, value)
    distance = compute_max_distance(sitl.observe(50, lambda: sitl.mode == "Brake") + sitl.observe(8), start)
    print(f"{fault}: at most {distance:.1f} m from the start, in {sitl.mode} mode")
    print(*(line for line in sitl.output.splitlines() if "jumped" in line))
    assert (distance < 40, sitl.mode) == (True, "Brake")
    assert "estimate jumped" in sitl.output


@in_own_network
def test_stop_from_full_speed_is_short(start_sitl):
    sitl, distances = start_sitl(), []
    for _ in range(3):
        sitl.start_constant_policy(FULL_SPEED)
        sitl.engage()
        sitl.wait_for_speed(1.95)
        sitl.observe(2)
        start_index = len(sitl.samples) - 1
        sitl.type_command("stop")
        time.sleep(5)
        start, *samples = sitl.samples[start_index:]
        distances.append(compute_max_distance(samples, start))
        print(f"stopped in {distances[-1]:.2f} m from {start.speed:.2f} m/s")
        assert (sitl.pilot.wait(10), sitl.mode) == (0, "Brake")
    assert max(distances) <= 2.2


@in_own_network
def test_geofence_is_never_crossed(start_sitl):
    sitl, rng = start_sitl(), random.Random(0)
    sitl.start_constant_policy(FULL_SPEED, "--fence=12")
    start = sitl.samples[-1]
    sitl.engage()
    head_on_distance = compute_max_distance(sitl.observe(15), start)
    turning_samples = []
    for _ in range(25):
        sitl.model.action = (2.0, rng.choice([-1.0, -0.3, 0.0, 0.0, 0.15, 0.5, 1.0]), 0.0, 0)
        turning_samples += sitl.observe(3)
    turning_distance = compute_max_distance(turning_samples, start)
    print(f"in a fence of 12 m: {head_on_distance:.2f} m head-on, {turning_distance:.2f} m in random turns")
    assert 10 < head_on_distance < 12
    assert turning_distance < 12
