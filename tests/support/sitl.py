"""`autofly fly` behind ArduCopter SITL, observed through SITL's true state."""

import copy
import math
import os
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from pymavlink.dialects.v20 import common as mav

from autofly.flight.airsim_rpc import Connection, angles_of, fields
from autofly.processes import Child
from autofly.world.overhead import HOME
from autofly_services.simulator.api import METRES_PER_DEGREE
from autofly_services.sitl.arducopter import find_free_udp_port, start_arducopter
from autofly_services.sitl.bridge import PoseBridge
from support.commands import AUTOFLY, until
from support.stand_ins import Model

SITL_BINARY = os.environ.get("AUTOFLY_TEST_SITL", "")
requires_sitl = pytest.mark.skipif(not SITL_BINARY, reason="AUTOFLY_TEST_SITL does not name ArduCopter's SITL binary")
MODES = {"Guided": 4, "Loiter": 5, "RTL": 6, "Land": 9, "Brake": 17}
MAVLINK_RANGEFINDER = {"RNGFND1_TYPE": 10, "RNGFND1_MAX": 40}


class Sample(NamedTuple):
    north: float
    east: float
    height: float
    """Meters above the ground."""
    speed: float


class SitlHarness:
    """`get_ground_height` maps the distance from the start to the ground's height above the take-off point."""

    def __init__(self, stack, directory, get_ground_height=lambda distance: 0.0, has_rangefinder=False):
        self._stack = stack
        self._directory = directory
        self._get_ground_height = get_ground_height
        self._has_rangefinder = has_rangefinder
        self._port = find_free_udp_port()
        self._bridge = None
        self.samples = []
        world = stack.enter_context(Child("autofly_services.simulator.server:serve", episode=2, size=(256, 144)))
        self.mission = world.ready(120)
        self._simulator_address = f"127.0.0.1:{self.mission['port']}"
        parameters = MAVLINK_RANGEFINDER if has_rangefinder else {}
        self.arducopter = stack.enter_context(start_arducopter(Path(SITL_BINARY), [self._port], parameters))
        self.station = self.arducopter.station
        self.station.pose_callback = self._record_pose
        self.arducopter.take_off()

    @property
    def mode(self):
        custom_mode = self.station.latest["HEARTBEAT"].custom_mode
        return next(name for name, number in MODES.items() if number == custom_mode)

    @property
    def output(self):
        return (self._directory / "output.txt").read_text()

    def start_nano(self, *options):
        """Fly the simulator's mission with `nano`, from 2 m above the ground."""
        simulator = self._stack.enter_context(closing(Connection(self._simulator_address)))
        heading = angles_of(fields("Pose", simulator.call("simGetVehiclePose", ""))[1])[2]
        self.arducopter.hover(heading, self._get_ground_height(0.0) + 2)
        self._bridge = PoseBridge(simulator, self.station.latest["SIM_STATE"])
        self._start_pilot(self.mission["instruction"], "--goal={},{}".format(*self._bridge.goal), *options)

    def start_constant_policy(self, action, *options, height=2.0):
        """Fly a policy that always returns `action`. The camera's view does not move."""
        self.arducopter.hover(0.0, height)
        ports = self._stack.enter_context(Child("autofly_services.gateway.server:serve")).ready(30)
        self.model = Model(action)
        self._stack.enter_context(self.model.replicas(ports["replicas"]))
        self._start_pilot("fly forward", f"--server=tcp://127.0.0.1:{ports['drones']}", *options)

    def type_command(self, command):
        self.pilot.stdin.write(f"{command}\n".encode())

    def engage(self):
        """Repeat `go` until the pilot commands the aircraft."""
        start_index = len(self.output)

        def is_commanding():
            assert self.pilot.poll() is None, self.output
            if "taking control" not in self.output[start_index:]:
                self.type_command("go")
            return "\ncommanding\n" in self.output[start_index:]

        until(is_commanding, 30)

    def wait_for_speed(self, minimum):
        until(lambda: self.samples[-1].speed > minimum)

    def move_home(self, rise):
        self.station.send_command(mav.MAV_CMD_DO_SET_HOME, 0, 0, 0, 0, HOME[0], HOME[1], HOME[2] + rise)

    def observe(self, seconds, is_over=lambda: False):
        """Return the samples of the next `seconds`, or until `is_over` or the pilot's exit."""
        start_index, deadline = len(self.samples), time.monotonic() + seconds
        until(lambda: time.monotonic() > deadline or is_over() or self.pilot.poll() is not None, seconds + 11)
        return self.samples[start_index:]

    def _start_pilot(self, *arguments):
        output = self._stack.enter_context((self._directory / "output.txt").open("w"))
        devices = [
            f"--airsim={self._simulator_address}",
            "--vehicle=mavlink",
            f"--mavlink=udpin:127.0.0.1:{self._port}",
        ]
        command = [AUTOFLY, "fly", *arguments, *devices, "--simulated"]
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "bufsize": 0}
        self.pilot = self._stack.enter_context(psutil.Popen(command, cwd=self._directory, **streams))
        self._stack.callback(self._stop_pilot)
        until(lambda: "frames |" in self.output or self.pilot.poll() is not None, 60)

    def _stop_pilot(self):
        with suppress(psutil.NoSuchProcess):
            self.pilot.resume()
            self.pilot.terminate()

    def _record_pose(self, state):
        north = (state.lat_int / 1e7 - HOME[0]) * METRES_PER_DEGREE[0]
        east = (state.lon_int / 1e7 - HOME[1]) * METRES_PER_DEGREE[1]
        height = state.alt - HOME[2] - self._get_ground_height(math.hypot(north, east))
        self.samples.append(Sample(north, east, height, math.hypot(state.vn, state.ve)))
        if self._has_rangefinder:
            centimeters = max(round(100 * height / (math.cos(state.roll) * math.cos(state.pitch))), 0)
            downward = mav.MAV_SENSOR_ROTATION_PITCH_270
            self.station.send(mav.MAVLink_distance_sensor_message(0, 0, 4000, centimeters, 0, 0, downward, 0))
        if self._bridge:  # the simulator's ground is level, so its camera is placed at the height above the terrain
            above_terrain = copy.copy(state)
            above_terrain.alt = HOME[2] + height
            self._bridge.forward_pose(above_terrain)
