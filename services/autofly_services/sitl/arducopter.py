"""Starts an ArduCopter SITL binary, arms it, and takes off."""

import math
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pymavlink.dialects.v20 import common as mav

from autofly.control import CRUISE_ALTITUDE, wrap
from autofly.errors import InputError, ServiceError
from autofly.world.overhead import HOME
from autofly_services.sitl.ground_station import AUTOPILOT_IDS, GroundStation

GUIDED_MODE = 4
BOOT_SPEEDUP = 8
"""The estimator needs 40 s of simulated time before the aircraft can arm."""
CONNECT_TIMEOUT_SECONDS = 30.0
STEP_TIMEOUT_SECONDS = 120.0
RETRY_INTERVAL_SECONDS = 0.5
SERIAL_PORTS = (0, 1, 2, 5, 6, 7, 8)
"""By default each of these listens for TCP on all interfaces. Ports 3 and 4 are the simulated GPS receivers."""
POSITION_AND_YAW = 0x09F8
STREAM_RATES = {"SIM_STATE": 50, "LOCAL_POSITION_NED": 10, "GLOBAL_POSITION_INT": 10, "HEARTBEAT": 10}
PARAMETERS = {
    "FRAME_CLASS": 1,
    "FRAME_TYPE": 0,
    "GUID_TIMEOUT": 1,
    "LOG_BACKEND_TYPE": 0,
    "MOT_THST_HOVER": 0.39,
    "ATC_RAT_YAW_P": 0.3,
    "SERIAL1_BAUD": 921,
    # An accelerometer counts as calibrated only if its offsets and scales differ from their defaults.
    **{f"INS_ACC{sensor}OFFS_{axis}": 0.001 for sensor in ("", "2") for axis in "XYZ"},
    **{f"INS_ACC{sensor}SCAL_{axis}": 1.001 for sensor in ("", "2") for axis in "XYZ"},
}


def find_free_udp_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def validate_binary(binary: Path) -> None:
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        raise InputError(
            f"{binary} is not an executable file; give ArduCopter's SITL binary, build/sitl/bin/arducopter"
        )


class ArduCopter:
    def __init__(self, process: subprocess.Popen[bytes], station: GroundStation, output_path: Path) -> None:
        self._process = process
        self._output_path = output_path
        self.station = station

    def check_running(self) -> None:
        if self._process.poll() is not None:
            last_line = "".join(self._output_path.read_text(errors="replace").strip().splitlines()[-1:])
            raise ServiceError(f"the SITL process exited with status {self._process.returncode}: {last_line}")

    def take_off(self) -> None:
        station, latest = self.station, self.station.latest
        self._retry_until("send a heartbeat", lambda: "HEARTBEAT" in latest, timeout=CONNECT_TIMEOUT_SECONDS)
        if latest["HEARTBEAT"].type == mav.MAV_TYPE_FIXED_WING:
            raise InputError("the SITL binary is not ArduCopter")
        self._retry_until("estimate its position", lambda: latest.keys() >= STREAM_RATES.keys(), self._request_streams)
        self._enter_guided_mode()
        self._retry_until("arm", self._is_armed, lambda: station.send_command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1))
        self._retry_until("take off", lambda: self._get_height() > 0.3, self._request_takeoff)
        self._retry_until("run in real time", self._is_real_time, lambda: station.set_parameter("SIM_SPEEDUP", 1))
        station.centers_sticks = True

    def hover(self, heading: float, height: float = CRUISE_ALTITUDE) -> None:
        """Fly to `height` meters above the present position, turn to `heading` radians, and wait until at rest."""
        station = self.station
        self._enter_guided_mode()
        position = station.latest["LOCAL_POSITION_NED"]
        down = position.z + self._get_height() - height
        target = mav.MAVLink_set_position_target_local_ned_message(
            0, *AUTOPILOT_IDS, mav.MAV_FRAME_LOCAL_NED, POSITION_AND_YAW, position.x, position.y, down,
            0, 0, 0, 0, 0, 0, heading, 0,
        )  # fmt: skip

        def is_at_rest() -> bool:
            truth = station.latest["SIM_STATE"]
            height_error = abs(self._get_height() - height)
            return max(height_error, abs(wrap(truth.yaw - heading)), math.hypot(truth.vn, truth.ve, truth.vd)) < 0.1

        self._retry_until("hover at the start", is_at_rest, lambda: station.send(target))

    def _request_streams(self) -> None:
        for name, rate in STREAM_RATES.items():
            self.station.send_command(
                mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate
            )

    def _request_takeoff(self) -> None:
        self.station.send_command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)  # it disarms after 10 s on the ground
        self.station.send_command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, CRUISE_ALTITUDE)

    def _enter_guided_mode(self) -> None:
        station = self.station
        self._retry_until(
            "enter Guided mode",
            lambda: station.latest["HEARTBEAT"].custom_mode == GUIDED_MODE,
            lambda: station.set_mode(GUIDED_MODE),
        )

    def _is_armed(self) -> bool:
        return bool(self.station.latest["HEARTBEAT"].base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)

    def _is_real_time(self) -> bool:
        reply = self.station.latest.get("PARAM_VALUE")
        return bool(reply and (reply.param_id, reply.param_value) == ("SIM_SPEEDUP", 1))

    def _get_height(self) -> float:
        return float(self.station.latest["SIM_STATE"].alt - HOME[2])

    def _retry_until(
        self,
        description: str,
        is_done: Callable[[], bool],
        send_request: Callable[[], None] = lambda: None,
        timeout: float = STEP_TIMEOUT_SECONDS,
    ) -> None:
        retry_time = time.monotonic()
        deadline = retry_time + timeout
        while not is_done():
            self.check_running()
            if time.monotonic() > deadline:
                status = self.station.latest.get("STATUSTEXT")
                detail = f"; its last status text was {status.text!r}" if status else ""
                raise ServiceError(f"ArduCopter SITL did not {description} within {timeout:g} s{detail}")
            if time.monotonic() >= retry_time:
                retry_time = time.monotonic() + RETRY_INTERVAL_SECONDS
                send_request()
            time.sleep(0.02)


@contextmanager
def start_arducopter(
    binary: Path, mavlink_ports: list[int], parameters: Mapping[str, float] | None = None
) -> Iterator[ArduCopter]:
    """Start `binary` in a temporary directory. It sends MAVLink to one or two `mavlink_ports`, on loopback UDP."""
    validate_binary(binary)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="autofly-sitl-")))
        defaults = {**PARAMETERS, **(parameters or {})}
        (directory / "defaults.parm").write_text("".join(f"{name} {value}\n" for name, value in defaults.items()))
        station_port = find_free_udp_port()
        station = stack.enter_context(closing(GroundStation(station_port)))
        devices = dict.fromkeys(SERIAL_PORTS, "none")
        devices |= {index: f"udpclient:127.0.0.1:{port}" for index, port in enumerate([station_port, *mavlink_ports])}
        command = [
            str(binary.resolve()),
            "--model=+",
            f"--home={HOME[0]},{HOME[1]},{HOME[2]},0",
            "--defaults=defaults.parm",
            f"--speedup={BOOT_SPEEDUP}",
            f"--rc-in-port={find_free_udp_port()}",
            *(f"--serial{index}={device}" for index, device in devices.items()),
        ]
        output_path = directory / "output.txt"
        output = stack.enter_context(output_path.open("wb"))
        # In its own session, so that Ctrl-C stops the pilot first. SITL exits by itself if this process dies.
        process = stack.enter_context(
            subprocess.Popen(
                command, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        )
        stack.callback(process.kill)
        yield ArduCopter(process, station, output_path)
