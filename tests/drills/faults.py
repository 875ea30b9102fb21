"""The faults. Each is a context that breaks something on entry, and mends it on leaving."""

import math
import os
import shutil
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil

from autofly.flow import STAGES

SHORT, LONG = 0.8, 3.5
"""Seconds: a flight resumes after the first, and holds after the second."""


class Fault(NamedTuple):
    name: str
    make: Callable
    """Takes the services and one drone."""
    effect: str
    """On that drone: `none`, `some` lost frames, `hover`, `silence` from its pilot, a `takeover` that must
    stand, or `steady` flight with fresh odometry and no descent."""
    seconds: float | None = None
    """None for a kill, which lasts until something is started again."""
    everyone: bool = False
    stage: str | None = None
    ends_flight: bool = False


@contextmanager
def _frozen(processes):
    for process in processes:
        process.suspend()
    yield
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # a pilot replaces its frozen camera
            process.resume()


@contextmanager
def _killed(processes, then=lambda: None):
    for process in processes:
        process.kill()
    yield
    then()


@contextmanager
def _set(link, name, value):
    before = getattr(link, name)
    setattr(link, name, value)
    yield
    setattr(link, name, before)


@contextmanager
def _filled(ballast):
    with ballast.open("wb") as file, suppress(OSError):
        os.posix_fallocate(file.fileno(), 0, max(shutil.disk_usage(ballast.parent).free - (1 << 16), 1))
    yield


@contextmanager
def _cover_camera(_, drone):
    drone.cover_path.touch()
    yield
    drone.cover_path.unlink()


@contextmanager
def _reset_stream_rates(_, drone):
    drone.autopilot.reset_stream_rates(1)
    yield


@contextmanager
def _switch_mode(mode, _, drone):
    drone.autopilot.mode = mode
    yield


@contextmanager
def _switch_mode_during_stall(_, drone):
    with _frozen([drone.pilot]):
        time.sleep(0.5)
        drone.autopilot.mode = "return"
        yield


@contextmanager
def _reposition_during_stall(_, drone):
    with _frozen([drone.pilot]):
        time.sleep(0.2)
        drone.autopilot.reposition()
        yield


def _create_autopilot_fault(name, attribute, value, effect):
    return Fault(name, lambda _, drone: _set(drone.autopilot, attribute, value), effect, LONG)


def _of_processes(name, find, effect="hover", ends_flight=False, then=lambda services: None, **about):
    def killed(services, drone):
        return _killed(find(services, drone), partial(then, services))

    yield Fault(f"{name} killed", killed, effect, ends_flight=ends_flight, **about)
    for seconds in (1.5,) if effect == "none" else (SHORT, LONG):
        yield Fault(f"{name} frozen {seconds} s", lambda *rig: _frozen(find(*rig)), effect, seconds, **about)


def _of_stage(stage):
    about = {"everyone": True, "stage": stage}
    yield from _of_processes(f"{stage} with a spare", lambda services, _: [services.busiest(stage)], "none", **about)
    yield from _of_processes(f"{stage} and its spare", lambda services, _: services.of(stage), **about)


def _of_link(name, setting, value, effect="hover"):
    for seconds in (SHORT, LONG) if effect == "hover" else (1.5,):
        yield Fault(f"link {name} {seconds} s", lambda _, drone: _set(drone.link, setting, value), effect, seconds)


ALL = [
    *(fault for stage in STAGES for fault in _of_stage(stage)),
    *_of_processes(
        "gateway", lambda services, _: [services.gateway], then=lambda it: it.start_gateway(), everyone=True
    ),
    *_of_processes("controller", lambda services, _: services.titled("ray::ServeController"), "none", everyone=True),
    *_of_processes("simulator", lambda _, drone: [drone.simulator], ends_flight=True),
    *_of_processes("camera", lambda _, drone: [drone.camera]),
    *_of_processes("pilot", lambda _, drone: [drone.pilot], "silence", ends_flight=True),
    *_of_link("delayed a little", "delay", 0.05, "none"),
    *_of_link("delayed", "delay", 0.6),
    *_of_link("losing a tenth", "loss", 0.1, "some"),
    *_of_link("losing all", "loss", math.inf),
    *_of_link("cut", "cut", True),
    Fault("log's disk full", lambda _, drone: _filled(drone.ballast), "none", 2.0, ends_flight=True),
    *(Fault(f"camera covered {seconds} s", _cover_camera, "hover", seconds) for seconds in (SHORT, LONG)),
    _create_autopilot_fault("position jump", "north_error", 50.0, "hover"),
    _create_autopilot_fault("altitude jump", "altitude_error", 3.0, "hover"),
    _create_autopilot_fault("heading jump", "heading_error", 1.0, "hover"),
    _create_autopilot_fault("home lowered", "home_altitude", -6.0, "steady"),
    Fault("stream rates reset", _reset_stream_rates, "steady", 1.5),
    Fault("takeover by Land", partial(_switch_mode, "land"), "takeover", SHORT),
    Fault("takeover by Return during a stall", _switch_mode_during_stall, "takeover", LONG),
    Fault("takeover by a ground station's target during a stall", _reposition_during_stall, "takeover", LONG),
]
