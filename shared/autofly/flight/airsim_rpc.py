"""A client of AirSim's msgpack-RPC, for its three dialects. The official package cannot be installed beside Ray."""

import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, Literal
from urllib.parse import urlsplit

import msgpack

from autofly.errors import InputError, ServiceError

Dialect = Literal["airsim", "colosseum", "cosys"]
PORT = 41451
TIMEOUT = 5.0

FIELDS = {
    "Vector": "x_val y_val z_val",
    "Quaternion": "w_val x_val y_val z_val",
    "Pose": "position orientation",
    "YawMode": "is_rate yaw_or_rate",
    "ImageRequest": "camera_name image_type pixels_as_float compress",
    "ImageResponse": "image_data_uint8 image_data_float camera_position camera_name camera_orientation time_stamp "
    "message pixels_as_float compress width height image_type",
    "Collision": "has_collided penetration_depth time_stamp normal impact_point position object_name object_id",
    "Kinematics": "position orientation linear_velocity angular_velocity linear_acceleration angular_acceleration",
    "State": "collision kinematics_estimated gps_location timestamp landed_state rc_data",
    "GeoPoint": "latitude longitude altitude",
    "CameraInfo": "pose fov proj_mat",
    "Projection": "matrix",
}
"""Each struct's keys, in the order in which newer Colosseum sends it as an array."""


@contextmanager
def reading_replies() -> Iterator[None]:
    """Around code that takes replies apart, which another program or version may shape otherwise."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ServiceError(f"the simulator's reply is not as AirSim gives it: {error!r:.200}") from None


def as_map(struct: str, *values: Any) -> dict[str, Any]:
    return dict(zip(FIELDS[struct].split(), values, strict=False))


def fields(struct: str, value: Any) -> list[Any]:
    """A received struct's values in order, whichever way it was sent."""
    names = FIELDS[struct].split()
    return value[: len(names)] if isinstance(value, list) else [value[name] for name in names]


def angles_of(orientation: Any) -> tuple[float, float, float]:
    """Roll, pitch and heading."""
    w, x, y, z = fields("Quaternion", orientation)
    roll, pitch = (
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(min(max(2 * (w * y - z * x), -1), 1)),
    )
    return roll, pitch, math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def quaternion(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> tuple[float, float, float, float]:
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(angle / 2), math.sin(angle / 2)) for angle in (yaw, pitch, roll))
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    return w, x, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy


class Connection:
    """One thread's connection. Replies may come in any order, and are matched by id."""

    def __init__(self, address: str, dialect: Dialect | None = None) -> None:
        self._address = address
        try:
            parts = urlsplit(f"//{address}")
            self._socket = socket.create_connection((parts.hostname or "127.0.0.1", parts.port or PORT), TIMEOUT)
        except ValueError:
            raise InputError(f"{address!r} is not an address such as 127.0.0.1:{PORT}") from None
        except OSError as error:
            cause = error.strerror or error
            raise ServiceError(f"no simulator at {address} ({cause}); start AirSim or `autofly sim`") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies, self._ids = msgpack.Unpacker(unicode_errors="replace"), count()
        try:
            self.dialect = dialect or self._detect()
        except ServiceError:
            self.close()
            raise

    @reading_replies()
    def _detect(self) -> Dialect:
        if self.call("getServerVersion") >= 3:
            return "cosys"
        return "colosseum" if isinstance(self.call("simGetVehiclePose", ""), list) else "airsim"

    def struct(self, name: str, *values: Any) -> Any:
        return list(values) if self.dialect == "colosseum" else as_map(name, *values)

    def call(self, method: str, *arguments: Any, timeout: float = TIMEOUT) -> Any:
        call, deadline = next(self._ids), time.monotonic() + timeout
        try:
            self._socket.settimeout(timeout)
            self._socket.sendall(msgpack.packb([0, call, method, arguments]))
            while True:
                for _, answered, error, result in self._replies:
                    if answered == call and error is not None:
                        raise ServiceError(f"the simulator refused {method}: {error}")
                    if answered == call:
                        return result
                self._socket.settimeout(max(deadline - time.monotonic(), 1e-3))
                self._read()
        except (OSError, ValueError, TypeError, msgpack.BufferFull) as error:
            raise ServiceError(f"the simulator at {self._address} did not answer {method}: {error}") from None

    def post(self, method: str, *arguments: Any) -> None:
        """Call without waiting. Replies to earlier calls are thrown away."""
        try:
            self._socket.setblocking(False)
            self._socket.sendall(msgpack.packb([0, next(self._ids), method, arguments]))
            with suppress(BlockingIOError):
                self._read()
            list(self._replies)
        except (OSError, ValueError) as error:
            raise ServiceError(f"the simulator at {self._address} was lost: {error}") from None

    def _read(self) -> None:
        if not (received := self._socket.recv(1 << 20)):
            raise ConnectionError("it closed the connection")
        self._replies.feed(received)

    def close(self) -> None:
        self._socket.close()
