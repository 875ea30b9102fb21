"""AirSim 1.8's calls, on the embedded world. Positions are north, east and down from the ground below the start."""

import asyncio
import io
import math
import re
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np
from PIL import Image

from autofly.arrays import Floats
from autofly.flight.airsim import GOAL_MARKER
from autofly.flight.airsim_calls import DEPTH_PERSPECTIVE, DEPTH_PLANAR, SCENE, SEGMENTATION
from autofly.flight.airsim_rpc import angles_of, as_map, fields, quaternion
from autofly.images import Camera
from autofly.world.episodes import Episode
from autofly.world.overhead import HOME
from autofly.world.renderer import View
from autofly.world.scene_file import Actor, Bounds, SceneFile, Start
from autofly.world.scenes import HALF_SIZE
from autofly.world.simulation import GROUND
from autofly_services.simulator.autopilot import STEP, Autopilot

Struct = dict[str, Any]
MOST_IMAGES = 16
VEHICLE = "Drone1"
METRES_PER_DEGREE = (111_183.0, 75_140.0)
DOWN = np.array([1, 1, -1])
RC_DATA = dict.fromkeys(["timestamp", "pitch", "roll", "throttle", "yaw", "left_z", "right_z", "switches"], 0) | {
    "vendor_id": "",
    "is_initialized": False,
    "is_valid": False,
}


def _vector(values: Floats | tuple[float, ...] = (0.0, 0.0, 0.0)) -> Struct:
    return as_map("Vector", *map(float, values))


def _quaternion(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> Struct:
    return as_map("Quaternion", *quaternion(yaw, pitch, roll))


def _finite(*values: float) -> Floats:
    array = np.array(values, float)
    if not np.isfinite(array).all():
        raise ValueError("a value is not finite")
    return array


class Api:
    """`calls` maps each method's name to its handler. A handler's arguments are exactly those on the wire."""

    def __init__(self, draw: Callable[[int], Episode], index: int, camera: Camera) -> None:
        self._draw, self._camera, self._painter = draw, camera, ThreadPoolExecutor(1)
        self.paused, self._pause_at = False, math.inf
        self.pilot = Autopilot(draw(index))
        self._segments: dict[int, int] = {}
        self.pilot.world.view(camera)  # compiled before anyone waits for it
        Autopilot(self.pilot.world.episode).world.step(np.zeros(3), 0.0, STEP)
        self.calls: dict[str, Callable[..., Any]] = {
            "ping": lambda: True,
            "getServerVersion": lambda: 1,
            "getMinRequiredClientVersion": lambda: 1,
            "listVehicles": lambda: [VEHICLE],
            "reset": lambda: self._start(self.pilot.world.episode),
            "enableApiControl": lambda on, name: setattr(self._named(name), "api_control", bool(on)),
            "isApiControlEnabled": lambda name: self._named(name).api_control,
            "armDisarm": self._arm,
            "takeoff": lambda timeout, name: self._named(name).begin(self.pilot.take_off, float(timeout)),
            "land": lambda timeout, name: self._named(name).begin(self.pilot.land, float(timeout)),
            "hover": lambda name: self._named(name).begin(lambda: (np.zeros(3), 0.0), 1.0),
            "cancelLastTask": lambda name: self._named(name).end(False),
            "moveByVelocity": self._move,
            "moveByVelocityBodyFrame": self._move_in_body_frame,
            "getMultirotorState": self._state,
            "simGetCollisionInfo": self._collision,
            "simGetImages": self._images,
            "simGetCameraInfo": self._camera_info,
            "simGetVehiclePose": self._pose,
            "simSetVehiclePose": self._set_pose,
            "simGetObjectPose": self._object_pose,
            "simListSceneObjects": lambda pattern: [name for name in self._places() if re.fullmatch(pattern, name)],
            "simSetSegmentationObjectID": self._segment,
            "simPause": lambda on: setattr(self, "paused", bool(on)),
            "simIsPaused": lambda: self.paused,
            "simContinueForTime": self._continue_for,
            # Ours: AirSim knows no episodes.
            "autoflyLoadEpisode": self._load,
            "autoflyScore": self._score,
            "autoflySetExternalPose": self._set_external_pose,
        }

    async def run_clock(self) -> None:
        due = time.monotonic()
        while True:
            due = max(due + STEP, time.monotonic() - 0.5)  # it catches up after a short delay, and forgives a long one
            await asyncio.sleep(due - time.monotonic())
            if not self.paused:
                self.pilot.step()
            if self.pilot.clock >= self._pause_at - STEP / 2:
                self.paused, self._pause_at = True, math.inf

    def mission(self) -> Struct:
        episode = self.pilot.world.episode
        return {
            "scene": episode.scene_name,
            "instruction": episode.instruction,
            "objects": [str(target) for target in episode.scene.objects],
            "time_limit": episode.time_limit,
        }

    def scene_file(self) -> SceneFile:
        """What a user would write for this layout, were it a scene of their own."""
        episode = self.pilot.world.episode
        north, east = ((round(-HALF_SIZE - start, 1), round(HALF_SIZE - start, 1)) for start in episode.scene.start)
        named = {self._name_of(body): f"the {target}" for body, target in enumerate(episode.scene.objects)}
        targets = tuple(Actor(actor=actor, phrases=(phrase,)) for actor, phrase in named.items())
        starts = (Start(north=0, east=0),)
        return SceneFile(name=episode.scene_name, bounds=Bounds(north=north, east=east), starts=starts, targets=targets)

    def _named(self, name: str) -> Autopilot:
        if name not in ("", VEHICLE):
            raise ValueError(f"there is no vehicle {name!r}")
        return self.pilot

    def _start(self, episode: Episode) -> None:
        self.pilot.end(False)
        self.pilot = Autopilot(episode)

    def _load(self, index: int) -> Struct:
        self._start(self._draw(index))
        self._segments = {}
        return self.mission()

    def _score(self, declared_arrival: bool) -> Struct:
        return asdict(self.pilot.world.score(declared_arrival))

    def _arm(self, on: bool, name: str) -> bool:
        if self._named(name).api_control:
            self.pilot.armed = bool(on)
        return self.pilot.api_control

    async def _continue_for(self, seconds: float) -> None:
        self.paused, self._pause_at = False, self.pilot.clock + float(_finite(seconds)[0])
        while not self.paused:
            await asyncio.sleep(STEP / 4)

    def _move(self, x: float, y: float, z: float, seconds: float, _: int, yaw: Struct, name: str) -> Awaitable[bool]:
        is_rate, degrees = fields("YawMode", yaw)
        velocity, angle, drone = _finite(x, y, -z), math.radians(_finite(degrees)[0]), self.pilot.drone

        def steer() -> tuple[Floats, float]:
            return velocity, angle if is_rate else 2 * math.remainder(angle - drone.heading, math.tau)

        return self._named(name).begin(steer, float(seconds))

    def _move_in_body_frame(
        self, x: float, y: float, z: float, seconds: float, drivetrain: int, yaw: Struct, name: str
    ) -> Awaitable[bool]:
        """As in AirSim, the velocity is turned by the heading once, when the call starts."""
        cos, sin = math.cos(self.pilot.drone.heading), math.sin(self.pilot.drone.heading)
        return self._move(x * cos - y * sin, x * sin + y * cos, z, seconds, drivetrain, yaw, name)

    def _local(self, north: float, east: float, up: float) -> Struct:
        start = self.pilot.world.scene.start
        return _vector((north - start[0], east - start[1], -up))

    def _pose(self, name: str) -> Struct:
        drone = self._named(name).drone
        return as_map("Pose", self._local(*drone.position), _quaternion(drone.heading, drone.pitch, drone.roll))

    def _parse_pose(self, pose: Struct) -> tuple[Floats, list[float]]:
        """Return the position in the world's frame, and the roll, pitch and heading."""
        position, orientation = fields("Pose", pose)
        world_position = _finite(*fields("Vector", position)) * DOWN + (*self.pilot.world.scene.start, 0)
        return world_position, _finite(*angles_of(orientation)).tolist()

    def _set_pose(self, pose: Struct, _: bool, name: str) -> None:
        position, (_roll, _pitch, heading) = self._parse_pose(pose)
        self._named(name).place(position, heading)

    def _set_external_pose(self, pose: Struct) -> bool:
        """Return whether the drone has collided in this episode."""
        position, angles = self._parse_pose(pose)
        self.pilot.set_external_pose(position, *angles)
        return self.pilot.hit is not None

    def _state(self, name: str) -> Struct:
        """The estimate, which drifts. `simGetVehiclePose` is the truth."""
        drone = self._named(name).drone
        believed = drone.odometry
        position = self._local(believed.north, believed.east, believed.altitude)
        turning, velocity = _vector((0, 0, drone.yaw_rate)), _vector(drone.velocity * DOWN)
        orientation = _quaternion(believed.heading, drone.pitch, drone.roll)
        kinematics = as_map("Kinematics", position, orientation, velocity, turning, _vector(), _vector())
        north, east, down = fields("Vector", position)
        gps = as_map(
            "GeoPoint", HOME[0] + north / METRES_PER_DEGREE[0], HOME[1] + east / METRES_PER_DEGREE[1], HOME[2] - down
        )
        unfilled = as_map("Collision", False, 0.0, 0, _vector(), _vector(), _vector(), "", -1)
        return as_map("State", unfilled, kinematics, gps, self._stamp(), int(not self.pilot.landed), RC_DATA)

    def _collision(self, name: str) -> Struct:
        """As in AirSim, reading it clears it."""
        pilot = self._named(name)
        unread, pilot.hit_unread, hit = pilot.hit_unread, False, pilot.hit
        here, what = self._local(*pilot.drone.position), "" if hit is None else self._name_of(hit)
        return as_map("Collision", unread, 0.0, self._stamp(), _vector(), here, here, what, -1 if hit is None else hit)

    def _name_of(self, body: int) -> str:
        objects = self.pilot.world.scene.objects
        if body == GROUND:
            return "Ground"
        return str(objects[body]).replace(" ", "_") if body < len(objects) else f"Obstacle_{body}"

    def _segment(self, mesh: str, number: int, is_regex: bool) -> bool:
        bodies = range(GROUND, self.pilot.world.solids["owner"].max() + 1)
        pattern = re.compile(mesh if is_regex else re.escape(mesh), re.IGNORECASE)
        chosen = {body: int(number) % 256 for body in bodies if pattern.fullmatch(self._name_of(body))}
        self._segments = self._segments | chosen
        return bool(chosen)

    def _places(self) -> dict[str, tuple[float, ...]]:
        scene = self.pilot.world.scene
        objects = {self._name_of(body): tuple(centre) for body, centre in enumerate(scene.centres)}
        return dict(sorted(objects.items())) | {
            GOAL_MARKER: (*scene.goal, 0.0),
            VEHICLE: tuple(self.pilot.drone.position),
        }

    def _object_pose(self, name: str) -> Struct:
        place = self._places().get(name)
        return as_map("Pose", self._local(*place or (math.nan,) * 3), _quaternion(0.0 if place else math.nan))

    def _stamp(self) -> int:
        return int(self.pilot.clock * 1e9)

    def _camera_info(self, _camera: str, name: str, _external: bool) -> Struct:
        across, down = 2 * self._camera.focal / self._camera.width, 2 * self._camera.focal / self._camera.height
        matrix = [[0, across, 0, 0], [0, 0, -down, 0], [0, 0, 0, 10], [-1, 0, 0, 0]]
        return as_map("CameraInfo", self._pose(name), math.degrees(self._camera.fov), {"matrix": matrix})

    async def _images(self, requests: list[Struct], name: str, _external: bool) -> list[Struct]:
        if len(requests) > MOST_IMAGES:
            raise ValueError(f"one call gives at most {MOST_IMAGES} images")
        (position, orientation), stamp = fields("Pose", self._pose(name)), self._stamp()
        world, camera = self.pilot.world, self._camera
        solids, eye, axes = world.solids, world.drone.position, world.drone.axes

        def paint() -> list[Struct]:
            view, responses = world.renderer.render(solids, eye, axes, camera), []
            for request in requests:
                lens, kind, as_float, compress = fields("ImageRequest", request)
                data = _image_data(view, self._segments, kind, as_float, compress)
                shape = (camera.width, camera.height, kind)
                responses.append(
                    as_map("ImageResponse", *data, position, lens, orientation, stamp, "", as_float, compress, *shape)
                )
            return responses

        return await asyncio.get_running_loop().run_in_executor(self._painter, paint)


def _image_data(
    view: View, segments: dict[int, int], kind: int, as_float: bool, compress: bool
) -> tuple[bytes, list[float]]:
    camera = view.camera
    if kind in (DEPTH_PLANAR, DEPTH_PERSPECTIVE) and as_float:
        v, u = np.ogrid[: camera.height, : camera.width]
        slant = np.hypot(np.hypot(u + 0.5 - camera.width / 2, v + 0.5 - camera.height / 2) / camera.focal, 1)
        return b"", (view.depth * slant if kind == DEPTH_PERSPECTIVE else view.depth).ravel().tolist()
    if kind not in (SCENE, SEGMENTATION) or as_float:
        raise ValueError("there are Scene and Segmentation images as bytes, and depth images as floats")
    rgb = view.rgb
    if kind == SEGMENTATION:  # each body has a colour of its own until it is given another
        numbers = np.array([segments.get(body, body + 2) for body in range(-2, view.owners.max() + 1)])
        rgb = (numbers[view.owners[..., None] + 2] * 0x9E3779 >> np.array([0, 8, 16])).astype(np.uint8)
    if not compress:
        return Image.fromarray(rgb).tobytes("raw", "BGR"), []
    Image.fromarray(rgb).save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue(), []
