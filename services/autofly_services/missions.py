"""One mission from opening the devices to its summary, and a pilot that stands by for one mission after another."""

import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from autofly.client import Client
from autofly.dialog import handover
from autofly.errors import AutoFlyError, describe
from autofly.flight.airsim import AirSimVehicle
from autofly.flight.airsim_rpc import Connection
from autofly.flight.log import FlightLog
from autofly.flight.lookout import Lookout
from autofly.flight.pilot import Pilot
from autofly.flight.safety import Limits
from autofly.flight.station import Station
from autofly.instructions import is_stop_command
from autofly.interface import BasePolicy
from autofly.speed.percentiles import percentiles_ms
from autofly.wire import Destination
from autofly_services import terminal
from autofly_services.cli import common
from autofly_services.rig import Rig, find_goal

RETRY_SECONDS = 2.0
TIMED = "fly to the red car"
"""The mission's own instruction may name nothing, which is quicker, and may be changed."""


@dataclass(frozen=True)
class Plan:
    """All of a mission but its instruction. `bearing` is in degrees, and `place` a latitude and a longitude."""

    limits: Limits
    bearing: float | None = None
    distance: float | None = None
    place: tuple[float, float] | None = None
    land: bool = False
    engage: bool = False
    simulated: bool = False
    stand_off: float | None = None

    def toward(self, destination: Destination, policy: BasePolicy) -> tuple[str, Plan]:
        """The instruction and the plan for a place that a dialog has located."""
        text, stand_off = handover.mission(destination, policy.card)
        place = destination.latitude, destination.longitude
        common.note("Destination: {!r} at {:.6f},{:.6f}".format(destination.description or "a place", *place))
        if stand_off:
            common.note(f"The policy cannot recognise that from the air, and will stop {stand_off:.0f} m before it.")
        return text, replace(self, bearing=None, distance=None, place=place, stand_off=stand_off)


def fly(
    rig: Rig, policy: BasePolicy | None, text: str, plan: Plan, log_path: Path | None, station: Station | None = None
) -> dict[str, Any]:
    """Without a policy, a person flies and it is only recorded."""
    messages = terminal.Messages()

    def say(message: str) -> None:
        messages.put(message)
        if station:
            station.say(message)

    is_stop = policy is not None and is_stop_command(text)
    pace = min(policy.check(TIMED) for _ in range(3)) if policy else 0.0
    with closing(rig.open_vehicle(common.note)) as vehicle:
        goal = find_goal(vehicle, plan.bearing, plan.distance, plan.place, plan.limits.fence) if policy else None
        goal = goal and replace(goal, stand_off=plan.stand_off)
        if not policy:
            common.note("Recording. Type `stop` in front of the target, or `discard` to reject this flight.")
        elif vehicle.real:
            common.note("Shadow mode: nothing is commanded until you type `go`. Type `stop`, or press Ctrl-C, to stop.")
        with ExitStack() as stack:
            camera = stack.enter_context(closing(rig.open_camera()))
            flown_by = "policy" if policy else "person"
            log = stack.enter_context(closing(FlightLog(log_path, text, flown_by))) if log_path else None
            if not policy:
                vehicle.watch()
            elif not is_stop:  # only now, when no option and no device can fail any more
                vehicle.prepare()
            lookout = Lookout(camera, policy, vehicle, text, goal, log)
            pilot = Pilot(lookout, vehicle, plan.limits, log=log, say=say, simulated=plan.simulated, pace=pace)
            if is_stop:
                pilot.interrupt()
            if station:
                stack.enter_context(station.attending(pilot))
            with terminal.attending(pilot, lookout, messages) as signals:
                report = pilot.fly(plan.engage)
        if station:
            station.count(report.outcome)
        if plan.land and isinstance(vehicle, AirSimVehicle):
            vehicle.land()
    if log and log.failure:
        common.note(f"The log stopped early: {log.failure}. What was written before still reads.")
    drops = {"empty_picture": camera.dropped, **(policy.drops if isinstance(policy, Client) else {})}
    return {
        "outcome": report.outcome,
        "interrupted": bool(signals),
        "hold_failed": report.hold_failed,
        "frames": lookout.frames,
        "seconds": round(report.seconds, 2),
        "latency_ms": percentiles_ms(lookout.latencies),
        "interventions": dict(report.interventions),
        "drops": {reason: number for reason, number in drops.items() if number},
        "camera_restarts": camera.restarts,
        "depth_agreement": lookout.agreement,
        "log": str(log_path) if log else None,
        "log_records_lost": log.lost if log else None,
    }


def stand_by(rig: Rig, policy: BasePolicy, plan: Plan, station: Station, text: str | None) -> None:
    """Fly `text`, and then whatever the console asks for, until interrupted. A mission that fails is reported."""
    episodes = count()
    common.note("Standing by for instructions from the console.")
    with suppress(KeyboardInterrupt):
        while True:
            (text, place), mission = station.next_mission(text), plan
            if not (text or place or station.touring):
                time.sleep(0.05)
                continue
            try:
                if place:
                    text, mission = plan.toward(place, policy)
                elif not text:
                    with closing(Connection(rig.airsim, rig.dialect)) as simulator:
                        episode = simulator.call("autoflyLoadEpisode", next(episodes), timeout=60)
                    seconds = min(episode["time_limit"], plan.limits.seconds)
                    text, mission = episode["instruction"], replace(plan, limits=replace(plan.limits, seconds=seconds))
                policy.check(text)
                common.note(f"Mission: {text!r}")
                station.say("starting")
                summary = fly(rig, policy, text, mission, None, station)
                if summary["interrupted"]:
                    return
                if summary["outcome"] == "stopped":  # typed at the terminal, it ends the tour too
                    station.touring = False
            except AutoFlyError as error:
                station.say(describe(error))
                common.note(describe(error))
                time.sleep(RETRY_SECONDS)
            text = None
