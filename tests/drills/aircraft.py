"""One drone: `autofly fly` over MAVLink, a test autopilot, a simulator, a link, and a small disk for its log."""

import math
import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from itertools import count

import psutil

from autofly.control import HOVER
from autofly.flight.airsim import AirSimVehicle
from autofly.flight.log import LogReader
from autofly.processes import Child
from drills import audit
from drills.link import Link
from support.autopilot import Autopilot
from support.commands import AUTOFLY, alive, free_port, until

SPEED = 0.3
"""So that a mission outlasts many faults."""


class Aircraft:
    def __init__(self, exits, folder, firmware, gateway, episodes):
        self.firmware, self._episodes, self._disk = firmware, count(episodes), folder / firmware
        self._disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "disk", self._disk], check=True)
        exits.callback(subprocess.run, ["umount", "--lazy", self._disk])
        self._log, self.ballast, self._said = (
            self._disk / "flight.mcap",
            self._disk / "ballast",
            folder / f"{firmware}.txt",
        )
        self.cover_path = folder / f"{firmware}.covered"
        self.link = exits.enter_context(closing(Link(gateway)))
        self._flight, self.ages, self.unexplained = exits.enter_context(ExitStack()), [], 0

    def fly_anew(self):
        self.end()
        enter, port = self._flight.enter_context, free_port(socket.SOCK_DGRAM)
        settings = {"cover_path": self.cover_path, "episode": next(self._episodes), "size": (256, 144)}
        world = enter(Child("drills.covered_simulator:serve", **settings))
        mission, self.simulator = world.ready(120), psutil.Process(world.process.pid)
        with closing(AirSimVehicle(address := f"127.0.0.1:{mission['port']}")) as vehicle:
            north, east = vehicle.marker()
        self.autopilot = enter(Autopilot(self.firmware, port, address))
        options = {
            "airsim": address,
            "vehicle": "mavlink",
            "mavlink": f"udpin:127.0.0.1:{port}",
            "server": f"tcp://127.0.0.1:{self.link.port}",
            "bearing": math.degrees(math.atan2(east, north)),
            "distance": math.hypot(north, east),
            "max-speed": SPEED,
            "log": self._log,
        }
        command = [AUTOFLY, "fly", mission["instruction"], "--simulated", *(f"--{k}={v}" for k, v in options.items())]
        said = enter(self._said.open("w"))
        self.pilot = psutil.Popen(command, stdin=subprocess.PIPE, stdout=said, stderr=said, bufsize=0)
        self._flight.callback(self._land)
        self.go()
        self.began = time.monotonic()

    def end(self):
        self._flight.close()

    def _land(self):
        with self.pilot, suppress(psutil.NoSuchProcess):
            self.pilot.terminate()
        ages, unexplained = audit.ages(self.autopilot.setpoints, LogReader(self._log))
        self.ages += ages
        self.unexplained += unexplained
        self._log.unlink()
        self.ballast.unlink(missing_ok=True)

    @property
    def camera(self):
        return until(lambda: alive(self.pilot.children()))[0]

    @property
    def said(self):
        return self._said.read_text()

    @property
    def flying(self):
        latest = self.autopilot.setpoints[-5:]
        fresh = latest and time.monotonic() - latest[0][0] < 0.5
        return bool(fresh and self.autopilot.mode == "outside" and all(setpoint != HOVER for _, setpoint in latest))

    def go(self):
        """The operator's word, again until it is taken."""

        def taken():
            assert self.pilot.poll() is None, self.said[-500:]
            self.pilot.stdin.write(b"go\n")
            return self.flying

        until(taken, 60)
