"""The pilot's second thread: it takes frames to the policy, and keeps the newest decision for the flight loop."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from statistics import median

from autofly.control import Action, Odometry
from autofly.errors import ServiceError
from autofly.flight import measured_depth
from autofly.flight.camera import CameraProcess, Frame
from autofly.flight.camera_monitor import CameraMonitor
from autofly.flight.goal import Goal
from autofly.flight.log import FlightLog
from autofly.flight.vehicle import Vehicle
from autofly.interface import BasePolicy, Decision

SLOW_STAGE = 0.06
OVERDUE = 0.2
AGREEMENT_FRAMES = 30
CONFIRMATIONS = 3
"""So many decisions in a row must end the mission. The drone hovers from the first."""

Watcher = Callable[[Frame, Decision], None]


def _in_flight(last: Decision | None) -> int:
    """One frame is encoded while the one before is decoded, unless it would grow old waiting for a slow stage."""
    seconds = last.stage_seconds if last else {}
    slowest, beside = max(seconds.values(), default=0), min(seconds.get("depth", 0), seconds.get("vision", 0))
    return 1 if slowest > max(SLOW_STAGE, 0.7 * (sum(seconds.values()) - beside)) else 2


class Lookout(threading.Thread):
    """Without a policy it only logs the frames, as for a manual flight."""

    def __init__(
        self,
        camera: CameraProcess,
        policy: BasePolicy | None,
        vehicle: Vehicle,
        instruction: str,
        goal: Goal | None,
        log: FlightLog | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        super().__init__(daemon=True)
        self.camera, self._policy, self._vehicle, self._log, self._watcher = camera, policy, vehicle, log, watcher
        self.is_recording = policy is None
        self._instruction, self._goal = instruction, goal
        self.instruction = instruction
        """Any thread may change it, which starts a new mission."""
        self._sent: dict[int, Frame] = {}
        self._agreements: deque[float] = deque(maxlen=AGREEMENT_FRAMES)
        self._mission = self._repeats = self._last_id = 0
        self._submitted = math.inf
        self.closing, self.restart = threading.Event(), threading.Event()
        self.monitor = CameraMonitor(camera, vehicle, self.closing)
        self.error: Exception | None = None
        self.decision: Decision | None = None
        self.verdict: str | None = None
        """`arrived` or `not_found`, once the policy is sure of it; or with a stand-off, `position_reached`."""
        self.agreement: float | None = None
        """The median over recent frames, once there are enough."""
        self.latencies: list[float] = []
        self.stage_seconds: dict[str, list[float]] = defaultdict(list)
        self.frames = 0

    def run(self) -> None:
        policy, waiting = self._policy, None
        self.monitor.start()
        try:
            while not self.closing.is_set():
                if policy and (self.restart.is_set() or self.instruction != self._instruction):
                    self.restart.clear()
                    if self._goal and self._goal.stand_off and self.instruction != self._instruction:
                        self._goal = None  # it lies in the middle of a thing that is not to be flown into
                    self._instruction = self.instruction
                    policy.reset()
                    self._mission, self._repeats, self.verdict = self._mission + 1, 0, None
                if policy and (decision := policy.poll(0.005 if policy.pending else 0)):
                    self._decided(decision)
                pending = policy.pending if policy else 0
                waiting = self.monitor.take_frame(0 if pending or waiting else 0.02) or waiting
                if waiting and pending < _in_flight(self.decision) + self._overdue():
                    with suppress(ServiceError):  # the server is away: commands grow stale until it is back
                        self._submit(waiting)
                    waiting = None
                elif self.monitor.error:
                    raise self.monitor.error
                elif self.monitor.is_exhausted and not (pending or self.monitor.error):
                    return
        except Exception as error:  # the flight loop stops the vehicle, and then raises it
            self.error = error
        finally:
            self.closing.set()
            self.monitor.join()

    def _overdue(self) -> bool:
        """The last frame may have gone down with its replica. One more can reach a spare before the lease is over."""
        return time.monotonic() - self._submitted > max([OVERDUE, *(1.5 * last for last in self.latencies[-1:])])

    def _pose(self) -> Odometry | None:
        state = self._vehicle.state
        return state.policy_odometry if state else None

    def _submit(self, frame: Frame) -> None:
        pose, self._submitted = self._pose(), time.monotonic()
        guidance = self._goal.guidance(pose) if self._goal and pose else None
        if self._policy:
            self._last_id = self._policy.submit(
                frame.rgb, self._instruction, guidance, odometry=pose, fov=frame.fov, captured=frame.captured
            )
            self._sent = {id_: sent for id_, sent in self._sent.items() if id_ > self._last_id - 8} | {
                self._last_id: frame
            }
        else:
            self._last_id = self.frames = self.frames + 1
        if self._log:
            known = {**(vars(pose) if pose else {}), **(vars(guidance) if guidance else {}), "fov": frame.fov}
            self._log.add(
                "/observation",
                frame.captured,
                frame=self._last_id,
                mission=self._mission,
                instruction=self._instruction,
                captured=frame.captured,
                **known,
            )
            self._log.add("/camera", frame.captured, frame=self._last_id, rgb=frame.rgb)

    def _judged(self, action: Action) -> str | None:
        sure, goal, pose = action.ends_mission and self._repeats >= CONFIRMATIONS, self._goal, self._pose()
        if not goal or goal.stand_off is None:
            return action.status if sure else None
        if sure:  # it was asked to find nothing
            self.restart.set()
        return "position_reached" if pose and (goal.guidance(pose).distance or 0) <= goal.stand_off else None

    def _decided(self, decision: Decision) -> None:
        now, action, before = time.monotonic(), decision.action, self.decision
        same = before is not None and before.action.status == action.status
        self._repeats = self._repeats * same + 1
        self.decision, self.verdict = decision, self._judged(action)
        self.frames += 1
        self.latencies.append(now - decision.captured)
        for stage, seconds in decision.stage_seconds.items():
            self.stage_seconds[stage].append(seconds)

        frame, agreement = self._sent.get(decision.frame), None
        if before and before.card != decision.card:
            self._agreements.clear()
            self.agreement = None
        if frame and frame.depth is not None and frame.fov:
            agreement = measured_depth.compute_agreement(decision.depth, decision.card.camera, frame.depth, frame.fov)
        if agreement is not None:
            self._agreements.append(agreement)
            self.agreement = median(self._agreements) if len(self._agreements) >= AGREEMENT_FRAMES // 3 else None
        if self._log:
            raw = {"checkpoint": decision.card.checkpoint, "agreement": agreement, **vars(action)}
            self._log.add("/command/raw", now, frame=decision.frame, **raw)
            self._log.add(
                "/timing", now, frame=decision.frame, latency=now - decision.captured, **decision.stage_seconds
            )
        if self._watcher and frame:
            self._watcher(frame, decision)
