"""AirSim's calls for one vehicle, with the differences between its dialects taken out."""

import math
from contextlib import closing, suppress
from typing import Any

import numpy as np

from autofly.arrays import Array, Floats
from autofly.control import HOVER, Action, Odometry
from autofly.errors import ServiceError
from autofly.flight.airsim_rpc import Connection, Dialect, angles_of, fields, reading_replies

CAMERA = "0"
HANDOVER_HOVER_SECONDS = 1.0
SCENE, DEPTH_PLANAR, DEPTH_PERSPECTIVE, SEGMENTATION = 0, 1, 2, 5


def is_embedded(airsim: str, dialect: Dialect | None = None) -> bool:
    """Whether a simulator is ours. AirSim itself knows no episodes."""
    with closing(Connection(airsim, dialect)) as simulator, suppress(ServiceError):
        return bool(simulator.call("autoflyScore", False))
    return False


def _camera_owner(sim: Connection, vehicle: str) -> tuple[Any, ...]:
    return (vehicle,) if sim.dialect == "cosys" else (vehicle, False)


@reading_replies()
def field_of_view(sim: Connection, vehicle: str) -> float:
    """From the projection. The `fov` beside it is the viewport's, which settings.json does not change."""
    projection = fields("CameraInfo", sim.call("simGetCameraInfo", CAMERA, *_camera_owner(sim, vehicle)))[2]
    if not 0 < (across := fields("Projection", projection)[0][0][1]) < math.inf:
        raise ValueError("its camera has no perspective")
    return 2 * math.atan(1 / across)


@reading_replies()
def pictures(sim: Connection, vehicle: str, *kinds: int) -> list[Array] | None:
    """RGB, or metres for depth, all of one moment. None if any comes back empty."""
    cosys, arrays = sim.dialect == "cosys", list[Array]()
    requests = [sim.struct("ImageRequest", CAMERA, kind, kind == DEPTH_PLANAR, False) for kind in kinds]
    if cosys:
        requests = [request | {"annotation_name": ""} for request in requests]
    for kind, response in zip(kinds, sim.call("simGetImages", requests, *_camera_owner(sim, vehicle)), strict=False):
        data, floats, *_, width, height, _ = fields("ImageResponse", response)
        count = int(width) * int(height)
        if count and kind == DEPTH_PLANAR and len(floats) == count:
            arrays.append(np.array(floats, np.float32).reshape(height, width))
        elif count and len(data) in (3 * count, 4 * count):
            pixels = np.frombuffer(data, np.uint8).reshape(height, width, -1)
            arrays.append(pixels.take([0, 1, 2] if cosys else [2, 1, 0], axis=2))
    return arrays if len(arrays) == len(kinds) else None


def odometry(time: float, position: Any, orientation: Any) -> Odometry:
    north, east, down = fields("Vector", position)
    return Odometry(time, north, east, -down, angles_of(orientation)[2])


@reading_replies()
def locate(sim: Connection, vehicle: str, name: str) -> Floats | None:
    """North, east and up of an object in the vehicle's frame, if the scene has it."""
    ned = (True,) if sim.dialect == "cosys" else ()

    def place(method: str, *arguments: object) -> Floats:
        north, east, down = fields("Vector", fields("Pose", sim.call(method, *arguments))[0])
        return np.array([north, east, -down], float)

    spot = place("simGetObjectPose", name, *ned)
    if np.isfinite(spot).all() and vehicle:  # objects are in the scene's frame, and each vehicle has its own
        spot = spot + place("simGetVehiclePose", vehicle) - place("simGetObjectPose", vehicle, *ned)
    return spot if np.isfinite(spot).all() else None


@reading_replies()
def is_landed(sim: Connection, vehicle: str) -> bool:
    return bool(fields("State", sim.call("getMultirotorState", vehicle))[4] == 0)


def take_control(sim: Connection, vehicle: str) -> None:
    """`enableApiControl` cuts the throttle until the next command, so in flight it is avoided or followed by one."""
    is_airborne = not is_landed(sim, vehicle)
    if is_airborne and sim.call("isApiControlEnabled", vehicle):
        return
    sim.call("enableApiControl", True, vehicle)
    if is_airborne:
        move(sim, vehicle, HOVER, HANDOVER_HOVER_SECONDS)
    if not sim.call("isApiControlEnabled", vehicle):
        raise ServiceError("the simulator does not grant API control; set AllowAPIAlways in its settings.json")
    sim.call("armDisarm", True, vehicle)


def move(sim: Connection, vehicle: str, action: Action, seconds: float) -> None:
    yaw = sim.struct("YawMode", True, math.degrees(action.yaw_rate))
    sim.post("moveByVelocityBodyFrame", action.forward, 0.0, -action.climb, seconds, 0, yaw, vehicle)
