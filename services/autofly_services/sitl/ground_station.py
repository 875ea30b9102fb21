"""A minimal MAVLink ground station. It can arm and take off, so it only ever connects to a SITL process of ours."""

import threading
import time
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common as mav

from autofly.flight.mavlink import create_command
from autofly.flight.mavlink_port import Port

SYSTEM_ID = 255
AUTOPILOT_IDS = (1, 1)
CENTERED_STICK = 1500
STICK_INTERVAL_SECONDS = 0.5


class GroundStation(threading.Thread):
    def __init__(self, port: int) -> None:
        super().__init__(daemon=True)
        self._port = Port(f"udpin:127.0.0.1:{port}")
        self._codec = mav.MAVLink(self._port, SYSTEM_ID, mav.MAV_COMP_ID_MISSIONPLANNER)
        self._codec.robust_parsing = True
        self._send_lock = threading.Lock()
        self._closing = threading.Event()
        self.latest: dict[str, Any] = {}
        """The autopilot's latest message of each type."""
        self.pose_callback: Callable[[Any], None] | None = None
        """Called in this thread with each SIM_STATE message."""
        self.centers_sticks = False
        """SITL's default throttle stick is at its minimum, which descends in Loiter."""
        self.start()

    def send(self, message: Any) -> None:
        with self._send_lock:
            self._codec.send(message)

    def send_command(self, command: int, *parameters: float) -> None:
        self.send(create_command(AUTOPILOT_IDS, command, *parameters))

    def set_mode(self, custom_mode: int) -> None:
        self.send_command(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, custom_mode)

    def set_parameter(self, name: str, value: float) -> None:
        self.send(mav.MAVLink_param_set_message(*AUTOPILOT_IDS, name.encode(), value, mav.MAV_PARAM_TYPE_REAL32))

    def run(self) -> None:
        stick_time = 0.0
        while not self._closing.is_set():
            if self.centers_sticks and time.monotonic() >= stick_time:
                stick_time = time.monotonic() + STICK_INTERVAL_SECONDS
                self.send(mav.MAVLink_rc_channels_override_message(*AUTOPILOT_IDS, *[CENTERED_STICK] * 4, *[0] * 4))
            for message in self._codec.parse_buffer(self._port.read()) or []:
                if (message.get_srcSystem(), message.get_srcComponent()) != AUTOPILOT_IDS:
                    continue
                self.latest[message.get_type()] = message
                if message.get_type() == "SIM_STATE" and (callback := self.pose_callback):
                    callback(message)

    def close(self) -> None:
        self._closing.set()
        self.join()
        self._port.close()
