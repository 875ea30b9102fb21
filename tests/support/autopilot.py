"""An autopilot on UDP that enforces PX4's or ArduPilot's rules for outside control, with faults that tests can set."""

import math
import socket
import struct
import threading
import time
from contextlib import suppress

from pymavlink.dialects.v20 import common as mav
from pyproj import Geod

from autofly.control import HOVER, Action, wrap
from support.airframes import FixedAirframe, SimulatorAirframe

MODES = {
    "px4": {
        "person": 3 << 16,
        "outside": 6 << 16,
        "hold": 4 << 16 | 3 << 24,
        "return": 4 << 16 | 5 << 24,
        "land": 4 << 16 | 6 << 24,
    },
    "ardupilot": {"person": 5, "outside": 4, "hold": 17, "return": 6, "land": 9},
}
TIMEOUTS = {"px4": "COM_OF_LOSS_T", "ardupilot": "GUID_TIMEOUT"}
STEP_SECONDS = 0.04
ORIGIN_DEPTH = 10.0
"""The estimator's origin is this many meters below the take-off point."""
GROUP_STREAMS = (
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
    mav.MAVLINK_MSG_ID_ATTITUDE,
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
)
POSITION_MASK, VELOCITY_MASK = 0x0DF8, 0x0C07


class Autopilot(threading.Thread):
    """Its person has already armed and taken off. It streams nothing but heartbeats until it is asked."""

    def __init__(self, firmware, port, simulator=None, timeout=1.0, home=None, airframe=None):
        super().__init__(daemon=True)
        self.firmware, self.timeout, self.mode, self.armed, self.in_air = firmware, timeout, "person", True, True
        self.setpoints, self.commands, self.ignored_holds, self.copy_to = [], [], 0, None
        self._socket, self._peer = socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", port)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.settimeout(0.005)
        self.muted, self.home, self.fix, self.last_driven = set(), home, None, 0.0
        self._mav, self.periods, self._sent = mav.MAVLink(self, 7, 1), {mav.MAVLINK_MSG_ID_HEARTBEAT: 1.0}, {}
        self.airframe = SimulatorAirframe(simulator) if simulator else airframe or FixedAirframe()
        self.integer_parameters = {"COM_OBL_RC_ACT": 0, "MAV_FWDEXTSP": 1} if firmware == "px4" else {}
        self.system_status = mav.MAV_STATE_ACTIVE
        self.has_position_estimate = True
        self.north_error = self.altitude_error = self.heading_error = 0.0
        """Added to the estimate. Changing one is an estimator jump."""
        self.home_altitude = 0.0
        self.ground_altitude = 0.0
        """Of home and of the ground below the aircraft, in meters above the take-off point."""
        self.has_rangefinder = self.has_terrain_data = False
        self.has_position_target = False
        """A ground station's target in Guided. The next setpoint replaces it."""
        self.backlog = None
        """While it is a list, messages collect in it, as in a stalled router."""
        self._boot_time = time.monotonic() - 1
        self._previous_heading = (self._boot_time, self.airframe.pose.heading)
        self._ending = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self.join()

    def write(self, data):
        if data[7] in self.muted:  # the low byte of the message's id
            return
        if (backlog := self.backlog) is not None:
            backlog.append(data)
        else:
            self.deliver(data)

    def deliver(self, data):
        self._socket.sendto(data, self._peer)

    def reset_stream_rates(self, rate):
        """As a ground station's REQUEST_DATA_STREAM does. A `rate` of 0 stops the streams."""
        self.periods.update(dict.fromkeys(GROUP_STREAMS, 1 / rate if rate else math.inf))

    def reposition(self):
        """As DO_REPOSITION on another link does: PX4 enters Hold, and ArduPilot stays in Guided."""
        if self.firmware == "px4":
            self.mode = "hold"
        else:
            self.has_position_target = True

    def run(self):
        step_time = time.monotonic()
        with self._socket, socket.socket(type=socket.SOCK_DGRAM) as self._tap:
            while not self._ending.is_set():
                with suppress(TimeoutError):
                    received = self._socket.recv(4096)
                    if self.copy_to:
                        self._tap.sendto(received, self.copy_to)
                    for message in self._mav.parse_buffer(received) or []:
                        self._take(message)
                now = time.monotonic()
                if self.firmware == "px4" and self.mode == "outside" and not self._has_fresh_setpoint():
                    self.mode = "person"  # ArduPilot stops, but stays in Guided
                if now - step_time > STEP_SECONDS:
                    self.airframe.step(flown := self._get_active_setpoint(), now - step_time, self.mode == "hold")
                    self.last_driven = self.last_driven if flown == HOVER else now
                    step_time = now
                for stream, period in list(self.periods.items()):
                    if now - self._sent.get(stream, 0) >= period:
                        self._sent[stream] = now
                        self._stream(stream)
        self.airframe.close()

    def _has_fresh_setpoint(self):
        return self.setpoints and time.monotonic() - self.setpoints[-1][0] < self.timeout

    def _get_active_setpoint(self):
        is_active = self.mode == "outside" and self._has_fresh_setpoint() and not self.has_position_target
        return self.setpoints[-1][1] if is_active else HOVER

    def _take(self, message):
        kind = message.get_type()
        if kind == "TIMESYNC":
            self._mav.timesync_send(time.monotonic_ns(), message.ts1)
        elif kind == "HEARTBEAT" or (message.target_system, message.target_component) != (7, 1):
            return
        elif kind == "SET_POSITION_TARGET_LOCAL_NED":
            if (message.coordinate_frame, message.type_mask) == (8, 1479):
                self.has_position_target = False
                self.setpoints.append((time.monotonic(), Action(message.vx, message.yaw_rate, -message.vz)))
        elif kind == "PARAM_REQUEST_READ":
            self._send_parameter(message.param_id)
        elif kind == "COMMAND_LONG" and message.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL:
            if message.param1 != mav.MAVLINK_MSG_ID_HEARTBEAT or self.firmware != "px4":
                self.periods[int(message.param1)] = message.param2 / 1e6
        else:
            self.commands.append(message)
            if kind == "COMMAND_LONG" and message.command == mav.MAV_CMD_DO_SET_MODE and int(message.param1) & 1:
                self._set_mode(int(message.param2), int(message.param3))

    def _send_parameter(self, name):
        if name == TIMEOUTS[self.firmware]:
            self._mav.param_value_send(name.encode(), self.timeout, mav.MAV_PARAM_TYPE_REAL32, 1, 0)
        elif name in self.integer_parameters:  # PX4 copies an integer's bytes into the float field
            (packed,) = struct.unpack("<f", struct.pack("<i", self.integer_parameters[name]))
            self._mav.param_value_send(name.encode(), packed, mav.MAV_PARAM_TYPE_INT32, 1, 0)

    def _set_mode(self, main, sub):
        number = main << 16 | sub << 24 if self.firmware == "px4" else main
        wanted = next((name for name, known in MODES[self.firmware].items() if known == number), None)
        if wanted == "hold" and self.ignored_holds:
            self.ignored_holds -= 1
            return
        ages = [time.monotonic() - at for at, _ in self.setpoints[-100:]]
        streaming = any(age < 0.5 for age in ages) and any(0.5 < age < 1.0 for age in ages)
        allowed = wanted is not None and (wanted != "outside" or self.firmware != "px4" or streaming)
        self.mode = wanted if allowed else self.mode
        self._mav.command_ack_send(
            mav.MAV_CMD_DO_SET_MODE, mav.MAV_RESULT_ACCEPTED if allowed else mav.MAV_RESULT_DENIED
        )

    def _stream(self, stream):
        pose, codec = self.airframe.pose, self._mav
        boot_ms = round(1000 * (time.monotonic() - self._boot_time))
        height = pose.altitude - self.ground_altitude
        match stream:
            case mav.MAVLINK_MSG_ID_HEARTBEAT:
                maker = mav.MAV_AUTOPILOT_PX4 if self.firmware == "px4" else mav.MAV_AUTOPILOT_ARDUPILOTMEGA
                flags = 1 | mav.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
                mode = MODES[self.firmware][self.mode]
                codec.heartbeat_send(mav.MAV_TYPE_QUADROTOR, maker, flags, mode, self.system_status)
            case mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED if self.has_position_estimate:
                down = -pose.altitude - self.altitude_error - ORIGIN_DEPTH
                velocity = self.airframe.velocity * (1, 1, -1)
                codec.local_position_ned_send(boot_ms, pose.north + self.north_error, pose.east, down, *velocity)
            case mav.MAVLINK_MSG_ID_ATTITUDE:
                previous_time, previous_heading = self._previous_heading
                self._previous_heading = (now := time.monotonic()), pose.heading
                yaw_rate = wrap(pose.heading - previous_heading) / (now - previous_time)
                codec.attitude_send(boot_ms, 0, 0, wrap(pose.heading + self.heading_error), 0, 0, yaw_rate)
            case mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT:
                self._send_global_position(boot_ms, pose)
            case mav.MAVLINK_MSG_ID_EXTENDED_SYS_STATE:
                airborne_state = mav.MAV_LANDED_STATE_LANDING if self.mode == "land" else mav.MAV_LANDED_STATE_IN_AIR
                codec.extended_sys_state_send(0, airborne_state if self.in_air else mav.MAV_LANDED_STATE_ON_GROUND)
            case mav.MAVLINK_MSG_ID_DISTANCE_SENSOR if self.has_rangefinder:
                centimeters = max(round(100 * height), 0)
                codec.distance_sensor_send(boot_ms, 10, 1200, centimeters, 0, 0, mav.MAV_SENSOR_ROTATION_PITCH_270, 0)
            case mav.MAVLINK_MSG_ID_TERRAIN_REPORT:
                codec.terrain_report_send(0, 0, 100 * self.has_terrain_data, 0, height * self.has_terrain_data, 0, 0)
            case mav.MAVLINK_MSG_ID_ALTITUDE:
                codec.altitude_send(0, 0, 0, 0, 0, 0, height if self.has_terrain_data else math.nan)
            case mav.MAVLINK_MSG_ID_POSITION_TARGET_LOCAL_NED if self.mode == "outside":
                mask = POSITION_MASK if self.has_position_target else VELOCITY_MASK
                speed = self._get_active_setpoint().forward
                codec.position_target_local_ned_send(boot_ms, 1, mask, 0, 0, 0, speed, 0, 0, 0, 0, 0, 0, 0)

    def _send_global_position(self, boot_ms, pose):
        latitude, longitude = self.airframe.fix
        if self.home:  # the simulator's start is put there
            way = math.degrees(math.atan2(pose.east, pose.north)), math.hypot(pose.north, pose.east)
            longitude, latitude, _ = Geod(ellps="WGS84").fwd(*self.home[::-1], *way)
        self.fix = latitude, longitude
        relative_mm = round(1000 * (pose.altitude + self.altitude_error - self.home_altitude))
        self._mav.global_position_int_send(
            boot_ms, round(latitude * 1e7), round(longitude * 1e7), 0, relative_mm, 0, 0, 0, 0
        )
