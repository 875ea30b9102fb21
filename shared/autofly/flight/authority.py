"""Who flies a real aircraft: its operator, or we. Every step toward us starts with the operator's word."""

import math
from collections.abc import Callable
from typing import Literal

from autofly.control import HOVER, Action
from autofly.flight.safety import EXPIRY
from autofly.flight.vehicle import CONFIRM_SECONDS, Vehicle

Mode = Literal["shadow", "priming", "requested", "commanding", "releasing"]
PRIME_SECONDS = 1.0
"""PX4 enters Offboard only if setpoints are already arriving."""
STOP_SECONDS = 1.5
"""Zero setpoints precede Hold for this long: ArduPilot's Brake needs almost twice their distance to stop."""
RELEASE_SECONDS = 3.5
RESUME_SECONDS = 2.0
HOLD_RETRY_SECONDS = 0.5


class Authority:
    def __init__(self, vehicle: Vehicle, say: Callable[[str], None]) -> None:
        self._vehicle, self._say = vehicle, say
        self.mode: Mode = "commanding" if vehicle.in_control else "shadow"
        self._since = self._next_hold = 0.0
        self._last_motion_time = -math.inf
        self.hold_failed = False
        """Whether the last release ended without the autopilot's confirmation."""
        self._fault_since: float | None = None
        self._stepped: float | None = None

    def go(self, now: float) -> None:
        """The operator hands the aircraft over."""
        if self.mode == "shadow":
            self._vehicle.takeover = None
            self._fault_since = None
            self._enter("priming", now, "taking control")

    def release(self, now: float, why: str) -> None:
        """Give the aircraft back, in Hold."""
        if self.mode == "priming":
            self._enter("shadow", now, f"{why}: control was not taken")
        elif self.mode == "commanding":
            self._enter("releasing", now, f"{why}: asking for Hold")

    def step(self, now: float, setpoint: Action, fault: str | None, objection: str | None) -> Action | None:
        """What to send, or None for silence. A `fault` may clear by itself; an `objection` ends commanding at once."""
        vehicle = self._vehicle
        if not vehicle.real:
            return setpoint if self.mode == "commanding" else None
        before, self._stepped = now if self._stepped is None else self._stepped, now
        if now - before > EXPIRY:  # this process stood still, and that counts towards the fault's length
            fault = "a stalled pilot"
            self._last_motion_time = now
        self._fault_since = (before if self._fault_since is None else self._fault_since) if fault else None

        current = vehicle.mode_is_current()  # read before the mode itself; a mode is never changed on old news
        hold_time = max(self._since, self._last_motion_time + STOP_SECONDS)
        if self.mode == "requested" and vehicle.in_control:
            self.hold_failed = False
            self._enter("commanding", now, "commanding")
        elif self.mode in ("priming", "requested") and vehicle.takeover:
            self._enter("shadow", now, f"{vehicle.takeover}: control was not taken")
        elif self.mode == "requested" and now - self._since > CONFIRM_SECONDS:
            self._enter("shadow", now, "the autopilot did not hand over control")
        elif self.mode == "commanding" and not vehicle.in_control:
            self._enter("shadow", now, f"{vehicle.takeover}: latched off until `go`")
        elif self.mode == "releasing" and not vehicle.in_control:
            self._enter("shadow", now, "the autopilot has the aircraft: latched off until `go`")
        elif self.mode == "releasing" and now - hold_time > RELEASE_SECONDS:
            # Setpoints, even zeros, would keep the autopilot's own failsafe from acting.
            self.hold_failed = True
            self._enter("shadow", now, "the autopilot has not confirmed Hold, and is sent nothing more: take over now")

        if objection:
            self.release(now, objection)
        elif self._fault_since is not None and now - self._fault_since > RESUME_SECONDS:
            self.release(now, f"{fault} for over {RESUME_SECONDS:g} s")
        if self.mode == "priming" and current and now - self._since >= PRIME_SECONDS:
            vehicle.request_control()
            self.mode, self._since = "requested", now
        if self.mode == "releasing" and current and now >= max(hold_time, self._next_hold):
            vehicle.hold()
            self._next_hold = now + HOLD_RETRY_SECONDS
        if self.mode == "commanding" and (setpoint.forward or setpoint.yaw_rate or setpoint.climb):
            self._last_motion_time = now
        return None if self.mode == "shadow" else setpoint if self.mode == "commanding" else HOVER

    def _enter(self, mode: Mode, now: float, message: str) -> None:
        self.mode, self._since = mode, now
        self._say(message)
