"""The supervisor between every action and every vehicle. It knows nothing of the model, and reads no clock."""

import math
from dataclasses import dataclass
from typing import Literal

from autofly.control import HOVER, MAX_CLIMB, MAX_FORWARD, MAX_YAW_RATE, Action, Odometry
from autofly.errors import InputError
from autofly.flight.height import Height

Intervention = Literal[
    "stop", "time_limit", "estimator_jump", "frozen_camera", "blind_camera", "stale_command", "non_finite",
    "stale_odometry", "stale_depth", "speed", "aging_command", "geofence", "brake", "floor", "ceiling", "acceleration",
]  # fmt: skip

EXPIRY = 0.4
"""Seconds from a frame's capture until its command is void. With one tick of the pilot, that is under 0.5 s."""
FULL_SPEED_AGE = 0.2
REACTION = 0.6
DECELERATION = 2.0
"""What any aircraft is trusted to do in m/s^2, after `REACTION` seconds."""
COAST_SECONDS = 0.9
"""An aircraft's velocity lags its setpoint: after a zero setpoint it covers its velocity times this."""
BRAKE_MARGIN = 1.0
FENCE_MARGIN = 1.0
RECOVERY_SPEED = 0.5
"""The speed in m/s at which an aircraft outside a limit is brought back."""
RECOVERY_GAIN = 1.5
JUMP_SETTLE_SECONDS = 3.0

FAULTS: dict[Intervention, str] = {
    "estimator_jump": f"the state estimate must be continuous for {JUMP_SETTLE_SECONDS:g} s",
    "frozen_camera": f"the camera has delivered no new image for {EXPIRY:g} s",
    "blind_camera": "the image is black, white or featureless",
    "stale_command": f"commands must reach the pilot within {EXPIRY:g} s of their frame",
    "non_finite": "the policy's action is not finite",
    "stale_odometry": f"the vehicle has reported no position for {EXPIRY:g} s",
    "stale_depth": f"the camera has measured no depth for {EXPIRY:g} s",
}
"""The rules that indicate a failure, each with its explanation for the operator."""


@dataclass(frozen=True)
class Limits:
    speed: float = MAX_FORWARD
    acceleration: float = 3.0
    fence: float = 120.0
    """The radius of the geofence around the start."""
    floor: float = 0.7
    ceiling: float = 5.0
    seconds: float = 300.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise InputError(f"the {name} limit must be above zero, not {value}")
        if self.floor >= self.ceiling:
            raise InputError(f"the floor ({self.floor} m) must be below the ceiling ({self.ceiling} m)")


@dataclass(frozen=True)
class Inputs:
    """Times are seconds on one monotonic clock."""

    now: float
    flown: float
    """Seconds of the mission that are used up."""
    action: Action
    captured: float
    """When the action's frame was captured."""
    picture_changed: float
    odometry: Odometry | None
    clearance: float = math.inf
    """Measured metres of free flight ahead."""
    measured: float = math.inf
    """When that was last measured; never old with a camera that measures no depth."""
    blind_captured: float | None = None
    """When the latest featureless frame was captured."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """North and east, in m/s."""
    height: Height | None = None
    """None if the odometry's altitude is the height above the ground."""
    jump_time: float = -math.inf
    """When the state estimate last jumped."""


def stoppable(room: float) -> float:
    """The fastest speed from which the aircraft stops within `room`."""
    lag = DECELERATION * REACTION
    return math.sqrt(lag**2 + 2 * DECELERATION * room) - lag if room > 0 else 0.0


class Supervisor:
    def __init__(self, limits: Limits, home: Odometry | None) -> None:
        """`home` is the middle of the geofence. Only where nothing is commanded may there be none."""
        self._limits, self._home = limits, home
        self._last, self._last_time = HOVER, math.inf
        self.stopped = False

    def stop(self) -> None:
        """The operator's stop. Nothing undoes it."""
        self.stopped = True

    def rest(self) -> None:
        """The vehicle did not get the last setpoint, so the next one starts from a standstill."""
        self._last = HOVER

    def out_of_bounds(self, pose: Odometry, height: Height | None = None) -> str | None:
        """Why a mission should not start here: the limits would move the aircraft, or not let it move."""
        limits, home = self._limits, self._home
        height = height or Height(pose.altitude)
        if height.descent_margin is None and not limits.floor <= height.above_ground <= limits.ceiling:
            band = f"{limits.floor:g} and {limits.ceiling:g} m"
            return f"the aircraft is {height.above_ground:.1f} m up; bring it between {band}"
        if home and math.dist((pose.north, pose.east), (home.north, home.east)) > limits.fence:
            return f"the aircraft is outside the geofence, {limits.fence:g} m around where this command started"
        return None

    def check(self, inputs: Inputs) -> tuple[Action, list[Intervention]]:
        """The setpoint to send, and each rule that made it differ from the action."""
        reason = self._reason_to_hover(inputs)
        setpoint, applied = (HOVER, [reason]) if reason else self._limit(inputs)
        self._last, self._last_time = setpoint, inputs.now
        return setpoint, applied

    def _reason_to_hover(self, inputs: Inputs) -> Intervention | None:
        action, now = inputs.action, inputs.now
        if self.stopped:
            return "stop"
        if inputs.flown >= self._limits.seconds:
            return "time_limit"
        if now - inputs.jump_time < JUMP_SETTLE_SECONDS:
            return "estimator_jump"
        if not now - inputs.picture_changed < EXPIRY:
            return "frozen_camera"
        if inputs.blind_captured is not None and inputs.blind_captured >= inputs.captured:
            return "blind_camera"
        if not 0 <= now - inputs.captured < EXPIRY:
            return "stale_command"
        if not all(map(math.isfinite, (action.forward, action.yaw_rate, action.climb))):
            return "non_finite"
        if self._home and not (inputs.odometry and now - inputs.odometry.time < EXPIRY):
            return "stale_odometry"
        if not now - inputs.measured < EXPIRY:  # the brake is blind
            return "stale_depth"
        return None

    def _limit(self, inputs: Inputs) -> tuple[Action, list[Intervention]]:
        limits, action, pose, last = self._limits, inputs.action, inputs.odometry, self._last
        applied: list[Intervention] = []

        def bound(value: float, low: float, high: float, rule: Intervention) -> float:
            if not low <= value <= high and rule not in applied:
                applied.append(rule)
            return min(max(value, low), high)

        forward = bound(action.forward, 0.0, limits.speed, "speed")
        yaw_rate = bound(action.yaw_rate, -MAX_YAW_RATE, MAX_YAW_RATE, "speed")
        climb = bound(action.climb, -MAX_CLIMB, MAX_CLIMB, "speed")
        share = bound(1.0, 0.0, (EXPIRY - (inputs.now - inputs.captured)) / (EXPIRY - FULL_SPEED_AGE), "aging_command")
        forward, yaw_rate, climb = forward * share, yaw_rate * share, climb * share
        if pose and self._home:
            forward_range, yaw_rate_range = self._compute_fence_ranges(pose, inputs.velocity, self._home)
            forward = bound(forward, *forward_range, "geofence")
            yaw_rate = bound(yaw_rate, *yaw_rate_range, "geofence")
            min_climb, max_climb = self._compute_climb_range(pose, inputs.height or Height(pose.altitude))
            climb = bound(climb, -math.inf, max_climb, "ceiling")
            climb = bound(climb, min_climb, math.inf, "floor")
        coast_distance = COAST_SECONDS * math.hypot(*inputs.velocity)
        forward = bound(forward, 0.0, stoppable(inputs.clearance - BRAKE_MARGIN - coast_distance), "brake")
        # Only speeding up is limited: nothing may delay a stop.
        gain = limits.acceleration * min(max(inputs.now - self._last_time, 0.0), 0.1)
        forward = bound(forward, 0.0, last.forward + gain, "acceleration")
        climb = bound(climb, min(last.climb, 0.0) - gain, max(last.climb, 0.0) + gain, "acceleration")
        return Action(forward, yaw_rate, climb, action.status), applied

    def _compute_climb_range(self, pose: Odometry, height: Height) -> tuple[float, float]:
        """Outside the altitude band the range excludes zero, since an aircraft can sink while it is told not to."""
        limits = self._limits
        if height.descent_margin is None:
            descent_margin = height.above_ground - limits.floor
            max_climb = max(RECOVERY_GAIN * (limits.ceiling - height.above_ground), -RECOVERY_SPEED)
        else:  # the distance to the ground is unknown, so the ceiling never commands a descent
            descent_margin = height.descent_margin
            max_climb = max(RECOVERY_GAIN * (limits.ceiling - max(height.above_ground, pose.altitude)), 0.0)
        return min(-RECOVERY_GAIN * descent_margin, RECOVERY_SPEED), max_climb

    def _compute_fence_ranges(
        self, pose: Odometry, velocity: tuple[float, float], home: Odometry
    ) -> tuple[tuple[float, float], tuple[float, float]]:
        """Return the permitted ranges of the forward speed and of the yaw rate."""
        limits = self._limits
        to_home = pose.toward(home.north, home.east)
        if (to_home.distance or 0.0) > limits.fence:  # pushed out, as by a gust: turn toward home and fly back in
            speed = min(RECOVERY_SPEED, limits.speed) if abs(to_home.bearing) < math.pi / 6 else 0.0
            yaw_rate = min(max(RECOVERY_GAIN * to_home.bearing, -MAX_YAW_RATE), MAX_YAW_RATE)
            return (speed, speed), (yaw_rate, yaw_rate)
        # The distance is measured from where the aircraft would come to rest, which in a turn is not straight ahead.
        to_home = pose.toward(home.north - COAST_SECONDS * velocity[0], home.east - COAST_SECONDS * velocity[1])
        along, across = (f(to_home.bearing) * (to_home.distance or 0.0) for f in (math.cos, math.sin))
        radius = max(limits.fence - FENCE_MARGIN, limits.fence / 2)
        distance = along + math.sqrt(radius**2 - across**2) if abs(across) < radius else 0.0
        return (0.0, stoppable(distance)), (-math.inf, math.inf)
