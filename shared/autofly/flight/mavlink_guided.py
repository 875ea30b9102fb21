"""Detects a ground station's target in ArduPilot's Guided mode, which accepts one without a mode change.

Each of our setpoints replaces such a target. It is therefore sent directly after a report shows that there is none.
"""

import math
import threading
import time
from typing import Any

from pymavlink.dialects.v20 import common as mav

REPORT_WAIT_SECONDS = 0.025
MAX_REPORT_AGE_SECONDS = 0.1
TARGET_MESSAGE_TYPES = ("SET_POSITION_TARGET_LOCAL_NED", "SET_POSITION_TARGET_GLOBAL_INT", "SET_ATTITUDE_TARGET")


def is_target_command(message: Any, system_id: int) -> bool:
    """Return whether a message from a third party on this link gives the aircraft `system_id` a target."""
    if message.get_type() in ("COMMAND_INT", "COMMAND_LONG"):
        is_target = message.command == mav.MAV_CMD_DO_REPOSITION
    else:
        is_target = message.get_type() in TARGET_MESSAGE_TYPES
    return bool(is_target and message.target_system in (0, system_id))


class GuidedTargetMonitor:
    """Follows POSITION_TARGET_LOCAL_NED. Our targets are velocities, so a position is somebody else's."""

    def __init__(self) -> None:
        self._had_velocity_target = False
        self._report_event = threading.Event()
        self.has_reports = False
        self.is_moving_by_velocity = False

    def detect_foreign_target(self, report: Any) -> bool:
        """Return whether a position target has replaced a velocity target since the previous report."""
        is_velocity_target = bool(report.type_mask & mav.POSITION_TARGET_TYPEMASK_X_IGNORE)
        is_replaced = self._had_velocity_target and not is_velocity_target
        self._had_velocity_target = is_velocity_target
        self.is_moving_by_velocity = is_velocity_target and math.hypot(report.vx, report.vy, report.vz) > 0
        self.has_reports = True
        return is_replaced

    def notify_report(self, timestamp: float) -> None:
        """Wake `wait_for_report`, unless the report comes from a backlog."""
        if time.monotonic() - timestamp < MAX_REPORT_AGE_SECONDS:
            self._report_event.set()

    def wait_for_report(self) -> bool:
        """Return whether a current report arrived within `REPORT_WAIT_SECONDS`."""
        self._report_event.clear()
        return self._report_event.wait(REPORT_WAIT_SECONDS)
