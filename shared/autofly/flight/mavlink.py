"""PX4 and ArduPilot over MAVLink. Nothing here can arm an aircraft, take off, or change a parameter."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common as mav

from autofly.control import HOVER, Action
from autofly.errors import InputError, ServiceError
from autofly.flight.mavlink_firmware import ARDUPILOT, FIRMWARE_NAMES, FIRMWARES, Firmware, ParameterMonitor
from autofly.flight.mavlink_guided import GuidedTargetMonitor, is_target_command
from autofly.flight.mavlink_port import Port
from autofly.flight.mavlink_state import StateTracker
from autofly.flight.mavlink_timing import EchoClock, StreamWatchdog
from autofly.flight.vehicle import CONFIRM_SECONDS, Vehicle

VELOCITY_AND_YAW_RATE = 0x05C7
HEARTBEAT_LOST = 2.5
MODE_KNOWN = 0.15
CONNECT_SECONDS = 20.0
PARAMETER_WAIT_SECONDS = 3.0
PROGRESS_INTERVAL_SECONDS = 10.0
POLL_INTERVAL_SECONDS = 0.25
BACKLOG_SECONDS = 0.25
"""Telemetry that is this old when it is parsed was queued. Setpoints pause for as long after it."""
MAX_SEND_DELAY_SECONDS = 0.07
OVERWRITE_SECONDS = (0.15, 0.6)
"""The interval after our last setpoint in which a report shows whether it replaced a ground station's target."""
MODE_CHANGED = "a person or a failsafe left the mode"
FOREIGN_TARGET = "a ground station sent its own target"
MULTIROTORS = {
    mav.MAV_TYPE_GENERIC, mav.MAV_TYPE_QUADROTOR, mav.MAV_TYPE_COAXIAL, mav.MAV_TYPE_HEXAROTOR, mav.MAV_TYPE_OCTOROTOR,
    mav.MAV_TYPE_TRICOPTER, mav.MAV_TYPE_DODECAROTOR, mav.MAV_TYPE_DECAROTOR,
}  # fmt: skip


class MavlinkVehicle(Vehicle):
    """The constructor waits for a position estimate for as long as the autopilot sends heartbeats."""

    real = True

    def __init__(
        self, address: str, firmware: str | None = None, report_progress: Callable[[str], None] = lambda _: None
    ) -> None:
        self._port = Port(address)
        # Our own codec: pymavlink's default is MAVLink 1 under a ground station's id.
        self._mav = mav.MAVLink(self._port, 1, mav.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._mav.robust_parsing = True
        self._sending, self._closing = threading.Lock(), threading.Event()
        self._named = firmware
        self._firmware: Firmware | None = None
        self._parameters: ParameterMonitor | None = None
        self._streams = StreamWatchdog({})
        self._echo_clock = EchoClock()
        self._tracker = StateTracker()
        self._guided_target = GuidedTargetMonitor()
        self._target: tuple[int, int] | None = None
        self._latest: dict[str, tuple[float, Any]] = {}
        self._requested_until = -math.inf
        self._backlog_time = -math.inf
        self._setpoint_time = -math.inf
        self._other_aircraft: int | None = None
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()
        try:
            self._wait_until_ready(address, report_progress)
        except BaseException:
            self.close()
            raise

    def objection(self) -> str | None:
        assert self._parameters
        heartbeat = self._fresh("HEARTBEAT", HEARTBEAT_LOST)
        if violation := self._parameters.find_violation():
            return violation
        if self._other_aircraft is not None:
            return f"a second aircraft (system {self._other_aircraft}) is on this link; give AutoFly a link to one"
        if heartbeat is None:
            return "the autopilot's heartbeat is lost"
        if heartbeat.type not in MULTIROTORS:  # ArduPlane and Rover give the same mode numbers other meanings
            return "the vehicle is not a multirotor"
        if not heartbeat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED:
            return "the aircraft is not armed; arm it and take off yourself"
        return self._get_flight_phase_blocker(heartbeat)

    def mode_is_current(self) -> bool:
        return self._fresh("HEARTBEAT", MODE_KNOWN) is not None

    def request_control(self) -> None:
        assert self._firmware
        self._requested_until = time.monotonic() + CONFIRM_SECONDS - 0.1
        self._command(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *self._firmware.enter)

    def hold(self) -> None:
        assert self._firmware
        self._command(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *self._firmware.hold)

    def send(self, setpoint: Action) -> None:
        call_time = time.monotonic()
        is_target_unknown = self._guided_target.has_reports and not self._guided_target.wait_for_report()
        now = time.monotonic()
        has_backlog = now - self._port.last_empty_time > BACKLOG_SECONDS or now - self._backlog_time < BACKLOG_SECONDS
        if self.takeover or (is_target_unknown and has_backlog):  # queued telemetry may show a ground station's target
            return
        if now - call_time < MAX_SEND_DELAY_SECONDS:  # otherwise this process was stalled, and the setpoint is stale
            self._setpoint_time = now
            self._send_setpoint(setpoint)

    def close(self) -> None:
        self._closing.set()
        self._reader.join(2.0)
        self._port.close()

    def _wait_until_ready(self, address: str, report_progress: Callable[[str], None]) -> None:
        start_time = time.monotonic()
        progress_time = start_time + 2.0
        while self.state is None:
            now = time.monotonic()
            if self._target and not self._firmware:
                raise InputError(
                    "the autopilot is neither PX4 nor ArduPilot by its heartbeat; name it with --autopilot"
                )
            if now - start_time > CONNECT_SECONDS and not self._fresh("HEARTBEAT", CONNECT_SECONDS):
                raise ServiceError(f"no autopilot's heartbeat on {address} for {CONNECT_SECONDS:g} s")
            if self._target and now >= progress_time:
                report_progress("Waiting for the autopilot's position estimate. Press Ctrl-C to cancel.")
                progress_time = now + PROGRESS_INTERVAL_SECONDS
            time.sleep(0.05)
        assert self._parameters
        deadline = time.monotonic() + PARAMETER_WAIT_SECONDS
        while self._parameters.get_pending_names() and time.monotonic() < deadline:
            time.sleep(0.05)
        time.sleep(0.25)  # for the take-off altitude, which needs both kinds of position

    def _get_flight_phase_blocker(self, heartbeat: Any) -> str | None:
        assert self._firmware
        extended_state = self._fresh("EXTENDED_SYS_STATE", 3)
        landed_state = extended_state.landed_state if extended_state else mav.MAV_LANDED_STATE_UNDEFINED
        remedy = f"switch to {self._firmware.manual_mode_name} mode first"
        if landed_state == mav.MAV_LANDED_STATE_LANDING:
            return f"the aircraft is landing; to interrupt that, {remedy}"
        if landed_state == mav.MAV_LANDED_STATE_TAKEOFF:
            return "the aircraft is still taking off; wait until it hovers"
        if landed_state != mav.MAV_LANDED_STATE_IN_AIR:
            return "the aircraft does not report that it is in the air; take off yourself"
        if mode_name := self._firmware.recovery_modes.get(heartbeat.custom_mode):
            return f"the aircraft is in {mode_name} mode; to interrupt that, {remedy}"
        # A failsafe that leaves the aircraft in our mode was configured to let the flight continue.
        if heartbeat.system_status in (mav.MAV_STATE_CRITICAL, mav.MAV_STATE_EMERGENCY) and not self.in_control:
            return "the autopilot reports an active failsafe"
        return None

    def _send(self, message: Any) -> None:
        with self._sending:
            self._mav.send(message)

    def _send_setpoint(self, setpoint: Action) -> None:
        assert self._target
        message = mav.MAVLink_set_position_target_local_ned_message(
            int(time.monotonic() * 1000) % 2**32, *self._target, mav.MAV_FRAME_BODY_NED, VELOCITY_AND_YAW_RATE,
            0, 0, 0, setpoint.forward, 0, -setpoint.climb, 0, 0, 0, 0, setpoint.yaw_rate,
        )  # fmt: skip
        self._send(message)

    def _command(self, command: int, *parameters: float) -> None:
        assert self._target
        self._send(create_command(self._target, command, *parameters))

    def _fresh(self, kind: str, seconds: float) -> Any:
        timestamp, message = self._latest.get(kind, (-math.inf, None))
        return message if time.monotonic() - timestamp < seconds else None

    def _follow(self) -> None:
        poll_time = 0.0
        poll_count = 0
        while not self._closing.is_set():
            if (now := time.monotonic()) >= poll_time:
                self._poll_autopilot(now, is_full_poll=poll_count % 4 == 0)
                poll_time = now + POLL_INTERVAL_SECONDS
                poll_count += 1
            for message in self._mav.parse_buffer(self._port.read()) or []:
                self._take(message, self._echo_clock.bound_timestamp(self._port.last_empty_time))
            for name, rate in self._streams.take_overdue_streams(time.monotonic()).items():
                self._command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate)

    def _poll_autopilot(self, now: float, is_full_poll: bool) -> None:
        if is_full_poll or not self._target:
            kind, nobody = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID
            self._send(mav.MAVLink_heartbeat_message(kind, nobody, 0, 0, mav.MAV_STATE_ACTIVE, 3))
        if not (self._target and self._firmware and self._parameters):
            return
        self._send(mav.MAVLink_timesync_message(0, self._echo_clock.create_request_id(now)))
        if is_full_poll or self._parameters.get_pending_names():  # a parameter can be changed in flight
            for rule in self._firmware.parameter_rules:
                self._send(mav.MAVLink_param_request_read_message(*self._target, rule.name.encode(), -1))

    def _take(self, message: Any, timestamp: float) -> None:
        kind, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if kind == "HEARTBEAT" and source[1] == 1 and message.autopilot != mav.MAV_AUTOPILOT_INVALID:
            self._register_autopilot(source, message)
        if not (self._target and self._firmware and self._parameters):
            return
        if source != self._target:  # a ground station, a gimbal or another aircraft
            is_third_party = source != (self._mav.srcSystem, self._mav.srcComponent)
            if self._firmware is ARDUPILOT and is_third_party and is_target_command(message, self._target[0]):
                self._record_takeover(FOREIGN_TARGET)
            return
        now = time.monotonic()
        if now - self._port.last_empty_time > BACKLOG_SECONDS:
            self._backlog_time = now
        self._streams.record_message(kind, now)
        self._tracker.handle_message(message, timestamp)
        self.state = self._tracker.state
        if kind == "HEARTBEAT":
            self._handle_heartbeat(message)
        elif kind == "COMMAND_ACK":
            self._handle_acknowledgement(message)
        elif kind == "PARAM_VALUE":
            self._parameters.handle_value(message)
        elif kind == "TIMESYNC" and message.tc1:
            self._echo_clock.handle_reply(message.ts1)
        elif kind == "POSITION_TARGET_LOCAL_NED" and self._firmware is ARDUPILOT:
            self._handle_target_report(message, timestamp)
        self._latest[kind] = (timestamp, message)  # last, so that a heartbeat is not fresh before its mode is

    def _register_autopilot(self, source: tuple[int, int], heartbeat: Any) -> None:
        if self._target is None:
            self._firmware = FIRMWARES.get(self._named or FIRMWARE_NAMES.get(heartbeat.autopilot, ""))
            if self._firmware:
                self._parameters = ParameterMonitor(self._firmware)
                self._streams = StreamWatchdog(self._firmware.stream_rates)
            self._target, self._mav.srcSystem = source, source[0]
        elif source != self._target:
            self._other_aircraft = source[0]

    def _handle_heartbeat(self, heartbeat: Any) -> None:
        assert self._firmware
        previous = self._fresh("HEARTBEAT", math.inf) or heartbeat
        is_commanding_mode = self._firmware.is_commanding_mode(heartbeat)
        if is_commanding_mode and time.monotonic() < self._requested_until:  # the acknowledgement may be lost
            self._tracker.latch_altitude()
            self._requested_until = -math.inf
            self.in_control = True
        elif heartbeat.custom_mode != previous.custom_mode or (self.in_control and not is_commanding_mode):
            self._record_takeover(MODE_CHANGED)

    def _handle_acknowledgement(self, message: Any) -> None:
        is_accepted = message.result in (mav.MAV_RESULT_ACCEPTED, mav.MAV_RESULT_IN_PROGRESS)
        if message.command == mav.MAV_CMD_DO_SET_MODE and not is_accepted:
            self._requested_until = -math.inf
        elif message.command == mav.MAV_CMD_DO_REPOSITION and is_accepted:
            self._record_takeover(FOREIGN_TARGET)

    def _handle_target_report(self, report: Any, timestamp: float) -> None:
        if self._guided_target.detect_foreign_target(report):
            self._record_takeover(FOREIGN_TARGET)
        elif (
            self.takeover == FOREIGN_TARGET
            and self._guided_target.is_moving_by_velocity
            and OVERWRITE_SECONDS[0] < timestamp - self._setpoint_time < OVERWRITE_SECONDS[1]
        ):
            # Our last setpoint crossed the target on the link and replaced it. It must not run until its timeout.
            self._setpoint_time = -math.inf
            self._send_setpoint(HOVER)
        self._guided_target.notify_report(timestamp)

    def _record_takeover(self, description: str) -> None:
        self.takeover = description
        self._requested_until = -math.inf
        self.in_control = False


def create_command(target: tuple[int, int], command: int, *parameters: float) -> Any:
    """Return a COMMAND_LONG message. Parameters that are left out are zero."""
    return mav.MAVLink_command_long_message(*target, command, 0, *(*parameters, *[0.0] * 7)[:7])
