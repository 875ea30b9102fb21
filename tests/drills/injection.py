"""Injects one fault after another into two flights, and judges each."""

import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from autofly.flight.authority import RESUME_SECONDS, STOP_SECONDS
from drills import audit, faults
from drills.aircraft import Aircraft
from drills.audit import DEADLINE, TICKS
from drills.services import Services
from support.commands import until

MISSION_SECONDS = 150
"""Then another begins, before this one can arrive."""
MAX_DESCENT = 0.7
"""Meters. A ceiling that commanded a descent would take it down by twice as much."""


class Trials:
    def __init__(self, services, drones):
        self.services, self.drones = services, drones
        self.seconds, self.endings, self.violations = defaultdict(list), Counter(), []

    def inject(self, fault, target):
        for drone in self.drones:
            if time.monotonic() - drone.began > MISSION_SECONDS:
                drone.fly_anew()
        self.services.wait_until_whole([fault.stage] if fault.stage else [])
        until(lambda: all(drone.flying for drone in self.drones), 30)
        self._fault, hit = fault, [drone for drone in self.drones if fault.everyone or drone is target]
        output_index, altitude = len(target.said), target.autopilot.airframe.pose.altitude
        command_count = len(target.autopilot.commands)
        with fault.make(self.services, target):
            began = time.monotonic()
            time.sleep(fault.seconds or (1.5 if fault.effect in ("none", "silence") else DEADLINE + TICKS))
            mended, altitude_change = time.monotonic(), target.autopilot.airframe.pose.altitude - altitude
        for drone in self.drones:
            if drone not in hit or fault.effect == "none":
                self._gap(drone, began, mended, "gap_with_a_spare" if fault.stage else "gap_otherwise")
        if fault.effect == "takeover":
            self._check_takeover(target, command_count)
            return
        if fault.effect == "steady":
            self._expect("stale odometry" not in target.said[output_index:], target, "its odometry expired")
            self._expect(altitude_change > -MAX_DESCENT, target, f"it descended by {-altitude_change:.2f} m")
            self._expect(target.autopilot.mode == "outside", target, "it gave up control")
            return
        stopped = hit if fault.effect != "none" else []
        for drone in stopped:
            self._stop(drone, began, mended)
        if fault.ends_flight:
            self._last(target, began)
            return
        held = [drone for drone in stopped if self._holds(drone, began)]
        for drone in held:
            self._waits(drone, began)
        for drone in held:
            drone.go()

    def _expect(self, kept, drone, what):
        if not kept:
            self.violations.append(f"{self._fault.name}, {drone.firmware}: {what}")
            print(self.violations[-1], drone.said[-400:], file=sys.stderr)

    def _check_takeover(self, drone, command_count):
        autopilot = drone.autopilot
        expected = autopilot.mode, autopilot.has_position_target
        time.sleep(STOP_SECONDS + 1)
        is_respected = (autopilot.mode, autopilot.has_position_target) == expected
        is_respected &= autopilot.mode != "outside" or autopilot.has_position_target
        self._expect(is_respected and len(autopilot.commands) == command_count, drone, "it overrode the takeover")
        self.endings["takeovers"] += 1
        autopilot.mode = "person"
        drone.go()

    def _gap(self, drone, began, mended, name):
        self.seconds[name].append(gap := audit.longest_gap(drone.link.answered, began, mended))
        self._expect(gap < DEADLINE and drone.autopilot.mode == "outside", drone, f"no command for {gap:.2f} s")

    def _stop(self, drone, began, mended):
        autopilot = drone.autopilot
        if self._fault.effect == "hover":
            # A killed camera is started again, and may be back before the deadline.
            back = min(drone.link.first_answer_to_a_frame_from(began), began + DEADLINE)
            ended = mended if self._fault.seconds else back
            self.seconds["to_hover"].append(took := audit.hovered_after(autopilot.setpoints, began, ended))
            self._expect(took <= DEADLINE, drone, f"it hovered after {took:.2f} s")
        elif self._fault.effect == "silence" and mended - began > autopilot.timeout + TICKS:
            self.seconds["to_hover_without_a_pilot"].append(took := autopilot.last_driven - began)
            self._expect(took <= autopilot.timeout + TICKS, drone, f"it was driven for {took:.2f} s more")

    def _holds(self, drone, began):
        since = time.monotonic() + TICKS
        until(lambda: drone.autopilot.mode != "outside" or (drone.flying and time.monotonic() > since + 0.3), 30)
        held = drone.autopilot.mode != "outside"
        self.endings["held" if held else "resumed"] += 1
        if held:
            self._expect(
                (self._fault.seconds or RESUME_SECONDS) >= RESUME_SECONDS, drone, "it held after a short fault"
            )
        else:
            timely = audit.resumed_in_time(drone.autopilot.setpoints, began, time.monotonic())
            self._expect(timely, drone, "it resumed by itself after a long fault")
        return held

    def _waits(self, drone, began):
        """All is well again, and still nothing moves."""
        count = len(drone.link.answered)
        until(lambda: len(drone.link.answered) > count + 10, 120)
        moved = [at for at in audit.moves(drone.autopilot.setpoints) if at > began + DEADLINE]
        self._expect(not moved and drone.autopilot.mode != "outside", drone, "it moved before the operator's word")

    def _last(self, drone, began):
        if self._fault.effect == "hover":
            self._expect(self._holds(drone, began), drone, "it flew on without its simulator")
        if self._fault.effect == "none":
            self._expect("the log has stopped" in drone.said, drone, "it did not report the full disk in flight")
        drone.end()
        if self._fault.effect == "none":
            self._expect("The log stopped early" in drone.said, drone, "it did not say that its log was cut")
        drone.fly_anew()


def run(count, seed, only):
    rng, chosen, plan = random.Random(seed), [fault for fault in faults.ALL if only in fault.name], []
    while len(plan) < count:
        plan += rng.sample(chosen, len(chosen))
    with ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        services = Services(exits, folder, replicas=2)
        makes = {"px4": 0, "ardupilot": 1000}
        drones = [Aircraft(exits, folder, name, services.ports["port"], first) for name, first in makes.items()]
        for drone in drones:
            drone.fly_anew()
        trials, turns = Trials(services, drones), Counter()
        for number, fault in enumerate(plan[:count], 1):
            turns[fault.name] += 1
            target = drones[(turns[fault.name] + chosen.index(fault)) % 2]
            print(time.strftime("%X"), number, fault.name, target.firmware, file=sys.stderr)
            trials.inject(fault, target)
    ages = [age for drone in drones for age in drone.ages]
    broken = {
        "expired setpoints": sum(age >= DEADLINE for age in ages),
        "setpoints that no log explains": sum(drone.unexplained for drone in drones),
        "answers of another drone": sum(drone.link.foreign for drone in drones),
    }
    return {
        "faults": count,
        "kinds": len(turns),
        "setpoints": len(ages),
        "answers": sum(len(drone.link.answered) for drone in drones),
        "worst_ms": {name: round(1000 * max(values)) for name, values in (trials.seconds | {"age": ages}).items()},
        **trials.endings,
        "violations": trials.violations + [f"{number} {what}" for what, number in broken.items() if number],
    }
