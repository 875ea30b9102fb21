"""Builds the vehicle state from an autopilot's telemetry."""

import math
from typing import Any

from pymavlink.dialects.v20 import common as mav

from autofly.control import Odometry
from autofly.flight import jumps
from autofly.flight.height import HeightEstimator
from autofly.flight.vehicle import State

FIX_TIMEOUT_SECONDS = 1.0
INVALID_SIGNAL_QUALITY = 1


def _are_finite(*values: float) -> bool:
    return all(map(math.isfinite, values))


def _get_sample_time(message: Any, timestamp: float) -> float:
    """Return the autopilot's own time, which queueing does not distort, unless the field is unset."""
    return float(message.time_boot_ms / 1000 or timestamp)


class StateTracker:
    """The position is continuous: estimator jumps are subtracted, and moving home in flight has no effect."""

    def __init__(self) -> None:
        self.state: State | None = None
        self._height = HeightEstimator()
        self._position_jumps = jumps.JumpDetector(jumps.POSITION_TOLERANCE)
        self._altitude_jumps = jumps.JumpDetector(jumps.ALTITUDE_TOLERANCE)
        self._heading_jumps = jumps.JumpDetector(jumps.HEADING_TOLERANCE)
        self._last_jump: jumps.EstimatorJump | None = None
        self._attitude: Any = None
        self._attitude_time = -math.inf
        self._fix: tuple[float, float] | None = None
        self._fix_time = -math.inf
        self._altitude: float | None = None
        """Meters above the estimator's origin, which is wherever the estimator started."""
        self._takeoff_altitude: float | None = None
        self._is_on_ground = False

    def latch_altitude(self) -> None:
        """Make the current altitude the minimum for flight without a rangefinder."""
        if self._altitude is not None:
            self._height.latch(self._altitude)

    def handle_message(self, message: Any, timestamp: float) -> None:
        match message.get_type():
            case "ATTITUDE":
                self._handle_attitude(message, timestamp)
            case "LOCAL_POSITION_NED":
                self._handle_local_position(message, timestamp)
            case "GLOBAL_POSITION_INT":
                self._handle_global_position(message, timestamp)
            case "EXTENDED_SYS_STATE":
                self._is_on_ground = message.landed_state == mav.MAV_LANDED_STATE_ON_GROUND
            case "DISTANCE_SENSOR":
                self._handle_distance(message, timestamp)
            case "TERRAIN_REPORT" if message.spacing:  # ArduPilot; a spacing of 0 means that it has no data
                self._handle_terrain(message.current_height)
            case "ALTITUDE" if message.bottom_clearance >= 0:  # PX4; negative or NaN without an estimate
                self._handle_terrain(message.bottom_clearance)

    def _handle_attitude(self, message: Any, timestamp: float) -> None:
        if not _are_finite(message.roll, message.pitch, message.yaw, message.pitchspeed, message.yawspeed):
            return
        self._attitude = message
        self._attitude_time = timestamp
        # The message has body rates, which differ from the heading's rate when the aircraft is tilted.
        heading_rate = message.pitchspeed * math.sin(message.roll) + message.yawspeed * math.cos(message.roll)
        heading_rate /= max(math.cos(message.pitch), 0.1)
        if angle := self._heading_jumps.detect_jump(
            _get_sample_time(message, timestamp), [message.yaw], [heading_rate]
        ):
            self._record_jump(timestamp, f"heading estimate jumped by {math.degrees(angle):.0f} degrees")

    def _handle_local_position(self, message: Any, timestamp: float) -> None:
        if not _are_finite(message.x, message.y, message.z, message.vx, message.vy, message.vz):
            return
        sample_time = _get_sample_time(message, timestamp)
        position = (message.x, message.y)
        velocity = (message.vx, message.vy)
        if distance := self._position_jumps.detect_jump(sample_time, position, velocity):
            self._record_jump(timestamp, f"position estimate jumped by {distance:.1f} m")
        if distance := self._altitude_jumps.detect_jump(sample_time, [-message.z], [-message.vz]):
            self._record_jump(timestamp, f"altitude estimate jumped by {distance:.1f} m")
        north, east = (position - self._position_jumps.offset).tolist()
        self._altitude = -message.z - self._altitude_jumps.offset.item()
        if self._attitude is None:
            return
        altitude = self._altitude - (self._takeoff_altitude or 0.0)
        self.state = State(
            Odometry(min(timestamp, self._attitude_time), north, east, altitude, self._attitude.yaw),
            self._fix if timestamp - self._fix_time < FIX_TIMEOUT_SECONDS else None,
            velocity=velocity,
            height=self._height.estimate_height(timestamp, self._altitude, altitude),
            last_jump=self._last_jump,
        )

    def _handle_global_position(self, message: Any, timestamp: float) -> None:
        self._fix = (message.lat / 1e7, message.lon / 1e7) if message.lat or message.lon else None
        self._fix_time = timestamp
        if self._altitude is not None and (self._takeoff_altitude is None or self._is_on_ground):
            self._takeoff_altitude = self._altitude - message.relative_alt / 1000

    def _handle_distance(self, message: Any, timestamp: float) -> None:
        is_valid = (
            message.orientation == mav.MAV_SENSOR_ROTATION_PITCH_270
            and message.min_distance < message.current_distance < message.max_distance
            and message.signal_quality != INVALID_SIGNAL_QUALITY
        )
        if is_valid and self._attitude and self._altitude is not None:
            tilt_factor = math.cos(self._attitude.roll) * math.cos(self._attitude.pitch)
            self._height.add_range(timestamp, self._altitude, tilt_factor * message.current_distance / 100)

    def _handle_terrain(self, height: float) -> None:
        if self._altitude is not None and math.isfinite(height):
            self._height.add_terrain(self._altitude, height)

    def _record_jump(self, timestamp: float, description: str) -> None:
        self._last_jump = jumps.EstimatorJump(timestamp, f"the autopilot's {description}")
