"""The one flight loop: camera, policy, safety, vehicle. It sends setpoints at 20 Hz whatever the policy does."""

import math
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from autofly.control import HOVER, Action
from autofly.depth_correlation import MIN_CORRELATION
from autofly.errors import InputError
from autofly.flight.authority import Authority
from autofly.flight.log import FlightLog
from autofly.flight.lookout import Lookout
from autofly.flight.safety import EXPIRY, FAULTS, JUMP_SETTLE_SECONDS, Inputs, Intervention, Limits, Supervisor
from autofly.flight.vehicle import State, Vehicle
from autofly.instructions import is_stop_command
from autofly.interface import Decision

PERIOD = 0.05
ENGAGE_SECONDS = 10.0
UNVALIDATED_DEPTH = (
    "this checkpoint is untrained, or its depth generator is not validated on real images; fly it in shadow mode, "
    "or validate the generator with `autofly depth eval`"
)
TOO_SLOW = (
    "the policy is too slow here: a command would be {:.2f} s old before the next came, "
    f"and is void at {EXPIRY:g} s; run it on a faster machine or a GPU, with --server"
)
NO_RANGEFINDER = (
    "no rangefinder measures the height: the aircraft will not descend below its present altitude, "
    "and can fly into rising ground; this flight needs level ground or a rangefinder"
)

Outcome = Literal["arrived", "position_reached", "not_found", "collision", "timeout", "stopped", "recording_ended"]
RecordingOutcome = Literal["stopped", "interrupted", "discarded"]
"""How an operator ends a manual flight's recording. Only `stopped` labels it as an arrival."""
RECORDING_COMMANDS: dict[str, RecordingOutcome] = {"stop": "stopped", "discard": "discarded"}


class Tick(NamedTuple):
    """One setpoint, the age of its command, and the rules that changed it."""

    setpoint: Action
    age: float
    applied: list[Intervention]


@dataclass(frozen=True)
class Report:
    outcome: str
    """One of `Outcome` or `RecordingOutcome`."""
    seconds: float
    interventions: Counter[Intervention]
    """How many setpoints each rule changed."""
    hold_failed: bool = False
    """The autopilot did not confirm Hold, so the operator had to take over."""


class Pilot:
    """`tell` takes the operator's commands. It and `interrupt` may be called from any thread or signal handler.

    `simulated` says that an autopilot flies a simulator's aircraft, which a checkpoint from a simulator may command.
    `pace` is what `check` gave for the policy.
    """

    def __init__(
        self,
        lookout: Lookout,
        vehicle: Vehicle,
        limits: Limits,
        *,
        log: FlightLog | None = None,
        say: Callable[[str], None] = lambda _: None,
        simulated: bool = False,
        pace: float = 0.0,
    ) -> None:
        self._too_slow = TOO_SLOW.format(pace) if pace >= EXPIRY else None
        self._lookout, self._vehicle, self._log, self._speak, self._simulated = lookout, vehicle, log, say, simulated
        self._supervisor = Supervisor(limits, vehicle.state.odometry if vehicle.state else None)
        self.authority = Authority(vehicle, self._say)
        self._words: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._interventions: Counter[Intervention] = Counter()
        self._flown, self._last_tick = 0.0, time.monotonic()
        self._fault: Intervention | None = None
        self._reported_fault: Intervention | None = None
        self._is_log_failure_reported = False
        self._stop_outcome: RecordingOutcome | None = None
        self.ticks: deque[Tick] = deque(maxlen=round(10 / PERIOD))
        """The latest, for whoever reports on the flight from another thread."""
        self.halted = threading.Event()
        """Set once it sends nothing but zeros, for good."""

    def tell(self, word: str) -> None:
        command = word.strip(" .!").lower()
        if self._lookout.is_recording and command in RECORDING_COMMANDS:
            self._stop(RECORDING_COMMANDS[command])
        elif is_stop_command(command):
            self.interrupt()
        else:
            self._words.put(command)

    def interrupt(self) -> None:
        """Stop the mission. A recording is not labeled as an arrival."""
        self._stop("interrupted" if self._lookout.is_recording else "stopped")

    def instruct(self, text: str) -> str | None:
        """Fly to something else from now on, or say why not."""
        if is_stop_command(text):
            self.interrupt()
            return None
        if self._vehicle.real and self.authority.mode != "shadow":
            return "a real aircraft takes a new instruction only in shadow mode"
        self._lookout.instruction = text
        self._say(f"new instruction: {text}")
        return None

    def fly(self, engage: bool = False, is_unattended: bool = False) -> Report:
        """Fly to the mission's end. `engage` says `go` as soon as the checks can be made, and raises if one fails.

        With `is_unattended`, nobody can say `go` again, so losing control stops the mission.
        """
        lookout, started = self._lookout, time.monotonic()
        if self._too_slow:
            self._say(self._too_slow)
        lookout.start()
        try:
            self._last_tick = due = started
            while not (outcome := self._tick()):
                is_depth_checked = lookout.agreement is not None or not lookout.monitor.measures_depth
                settled = lookout.decision and not self._fault and is_depth_checked
                if engage and (settled or time.monotonic() > started + ENGAGE_SECONDS):
                    if refusal := self._go(time.monotonic()):
                        raise InputError(refusal)
                    engage = False
                if is_unattended and not engage and self.authority.mode == "shadow":
                    self.interrupt()
                due = max(due + PERIOD, time.monotonic())
                time.sleep(max(due - time.monotonic(), 0))
            self._say(f"outcome: {outcome}")
            duration = time.monotonic() - started
        finally:
            self._let_go()
            self.halted.set()
            lookout.closing.set()
            lookout.join()
        return Report(outcome, duration, self._interventions, self.authority.hold_failed)

    def _stop(self, outcome: RecordingOutcome) -> None:
        self._stop_outcome = self._stop_outcome or outcome
        self._supervisor.stop()

    def _tick(self) -> str | None:
        """Send one setpoint. Gives the outcome once there is one."""
        lookout, authority, state = self._lookout, self.authority, self._vehicle.state
        ended, decision = not lookout.is_alive(), lookout.decision
        if lookout.error:
            raise lookout.error
        now, was_commanding = time.monotonic(), authority.mode == "commanding"
        was_requested = authority.mode == "requested"
        if was_commanding or not self._vehicle.real:  # waiting for the operator uses up nothing
            self._flown += now - self._last_tick
        self._last_tick = now
        inputs = self._collect_inputs(now, decision, state)
        captured, pose = inputs.captured, inputs.odometry
        setpoint, applied = self._supervisor.check(inputs)
        self._fault = fault = next((rule for rule in applied if rule in FAULTS), None)
        objection = self._objection(decision) if self._vehicle.real else None
        sent = authority.step(now, setpoint, fault and fault.replace("_", " "), objection)
        if sent is not None:
            self._vehicle.send(sent)
        if "stop" in applied:
            self.halted.set()
        if authority.mode != "commanding" and self._vehicle.real:
            self._supervisor.rest()
        if authority.mode == "requested" and not was_requested:
            lookout.restart.set()  # what was searched or sighted in shadow is not this mission's

        if decision:  # before the first one there is nothing to intervene in
            self._interventions.update(applied)
            self.ticks.append(Tick(sent or HOVER, now - captured, applied))
            self._report_fault(fault, was_commanding)
        if self._log:
            if pose:
                self._log.add("/state", pose.time, **vars(pose))
            velocity = {name: getattr(sent or setpoint, name) for name in ("forward", "yaw_rate", "climb")}
            about = {"frame": decision.frame, "age": now - captured} if decision else {}
            self._log.add(
                "/command/supervised", now, mode=authority.mode, interventions=" ".join(applied), **velocity, **about
            )
            if self._log.failure and not self._is_log_failure_reported:
                self._is_log_failure_reported = True
                self._speak(f"the log has stopped: {self._log.failure}; nothing is recorded from now on")
        while not self._words.empty():
            command = self._words.get()
            if lookout.is_recording:
                self._say("type `stop` in front of the target, or `discard`")
            elif refusal := self._go(now) if command == "go" else "say `go` or `stop`":
                self._say(refusal)

        endings = {
            self._stop_outcome or "stopped": "stop" in applied,
            "collision": state is not None and state.collided,
            lookout.verdict or "": lookout.verdict is not None and was_commanding and not fault,
            "timeout": "time_limit" in applied,
            "recording_ended": ended,
        }
        return next((outcome for outcome, reached in endings.items() if reached), None)

    def _collect_inputs(self, now: float, decision: Decision | None, state: State | None) -> Inputs:
        monitor = self._lookout.monitor
        return Inputs(
            now=now,
            flown=self._flown,
            action=decision.action if decision else HOVER,
            captured=decision.captured if decision else -math.inf,
            picture_changed=monitor.image_change_time,
            odometry=state.odometry if state else None,
            clearance=monitor.clearance,
            measured=monitor.depth_time,
            blind_captured=monitor.featureless_time,
            velocity=state.velocity if state else (0.0, 0.0),
            height=state.height if state else None,
            jump_time=state.last_jump.timestamp if state and state.last_jump else -math.inf,
        )

    def _report_fault(self, fault: Intervention | None, is_commanding: bool) -> None:
        """Report each change of `fault`. Unless commanding, only a blind camera is reported, since others are brief."""
        if fault != "blind_camera" and not is_commanding:
            fault = None
        if fault == self._reported_fault:
            return
        self._reported_fault = fault
        if fault == "blind_camera":
            self._say(f"{'hovering: ' if is_commanding else ''}blind camera: {FAULTS[fault]}")
        elif is_commanding:
            self._say(f"hovering: {fault.replace('_', ' ')}" if fault else "flying on")

    def _objection(self, decision: Decision | None) -> str | None:
        """Why a real aircraft must not be commanded. It is asked of every decision, so a swap on the server is seen."""
        lookout, state = self._lookout, self._vehicle.state
        if state and state.last_jump and time.monotonic() - state.last_jump.timestamp < JUMP_SETTLE_SECONDS:
            return state.last_jump.description
        if not lookout.camera.live:
            return "the pictures are a recording"
        if self._too_slow:
            return self._too_slow
        if decision and not decision.card.real_depth and not self._simulated:
            return UNVALIDATED_DEPTH
        if lookout.camera.simulated and not self._simulated:
            return "the pictures are a simulator's; choose the aircraft's camera, or add --simulated for SITL"
        if lookout.monitor.measures_depth and lookout.agreement is None:
            return "too little depth has been measured to check the pseudo-depth; face obstacles within a few metres"
        if lookout.agreement is not None and lookout.agreement < MIN_CORRELATION:
            return f"the pseudo-depth disagrees with measured depth ({lookout.agreement:.2f}, under {MIN_CORRELATION})"
        return self._vehicle.objection()

    def _go(self, now: float) -> str | None:
        """Start taking control, or say why not. A refused `go` is forgotten: nothing starts later by surprise."""
        refusal, state = self._objection(self._lookout.decision), self._vehicle.state
        if self._fault and not refusal:
            refusal = f"{self._fault.replace('_', ' ')}: {FAULTS[self._fault]}"
        if state and not refusal:
            refusal = self._supervisor.out_of_bounds(state.odometry, state.height)
        if refusal:
            return f"not commanding: {refusal}"
        if self.authority.mode == "shadow" and state and state.height and state.height.descent_margin is not None:
            self._say(NO_RANGEFINDER)
        self.authority.go(now)
        return None

    def _let_go(self) -> None:
        """However the flight ended: zeros, and then Hold, asked for until the autopilot confirms it."""
        while (sent := self.authority.step(time.monotonic(), HOVER, None, "the mission is over")) is not None:
            self._vehicle.send(sent)
            if not self._vehicle.real:
                return
            time.sleep(PERIOD)

    def _say(self, text: str) -> None:
        if self._log:
            self._log.add("/event", time.monotonic(), text=text)
        self._speak(text)
