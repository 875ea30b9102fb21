"""One episode in an AirSim scene, in lock-step, through calls that stock AirSim has.

AirSim tells nobody its geometry. The expert plans among small cubes, one for each place where depth showed a surface.
"""

import math
import re
from collections import deque
from dataclasses import replace
from functools import cached_property

import numpy as np

from autofly.arrays import Array, Floats, Picture
from autofly.control import CONTROL_PERIOD, HOVER, Action, Odometry
from autofly.errors import InputError, ServiceError
from autofly.flight import airsim_calls as calls
from autofly.flight.airsim_rpc import Connection, angles_of, fields, quaternion, reading_replies
from autofly.images import Camera, resample
from autofly.world import language
from autofly.world.base import SUCCESS_DISTANCE, Task, World, time_limit
from autofly.world.renderer import View
from autofly.world.scene_file import SceneFile
from autofly.world.scenes import GUIDANCE_ERROR
from autofly.world.solids import BOX, SOLID, rotation

TARGET_ID = 42
CUBE = 0.25
SENSED = 9.0
FRAMES_KEPT = 15
"""What has left the picture is still there."""
LEAST_SECONDS = 30.0
COMMAND_PERIOD = 0.1
"""AirSim turns a velocity by the heading only once, so a longer command would not arc."""


def _packed(segmentation: Picture) -> Array:
    return np.asarray(segmentation.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32))


class AirSimWorld(World):
    """Targets take turns, and for each the starts do. The optimal path is taken to be the straight line."""

    def __init__(self, sim: Connection, scene: SceneFile, rng: np.random.Generator, index: int) -> None:
        self._sim, self._scene, self._name, self._time = sim, scene, scene.vehicle, 0.0
        sim.call("simPause", False)
        sim.call("reset", timeout=60)
        turn, chosen = divmod(index, len(scene.targets))
        self._actor, start = scene.targets[chosen].actor, scene.starts[turn % len(scene.starts)]
        places = np.array([self._locate(target.actor) for target in scene.targets])
        error, side = GUIDANCE_ERROR * math.sqrt(rng.random()), rng.uniform(0, math.tau)
        north, east = np.array(scene.goal or places[:, :2].mean(0)) + error * np.array([math.cos(side), math.sin(side)])
        decoy = (chosen + 1 + rng.integers(max(len(places) - 1, 1))) % len(places)
        asked, swapped = (language.asking_for(rng, scene.targets[which].phrases) for which in (chosen, decoy))
        length = max(math.dist(places[chosen], (start.north, start.east, start.altitude)) - SUCCESS_DISTANCE, 0.1)
        seconds = max(time_limit(length), LEAST_SECONDS)
        name = scene.targets[chosen].phrases[0]
        super().__init__(Task(scene.name, name, asked, swapped, places[chosen], (north, east), length, seconds))

        heading = math.atan2(east - start.east, north - start.north) + rng.uniform(-math.pi / 2, math.pi / 2)
        facing = quaternion(heading if start.heading is None else math.radians(start.heading))
        spot = sim.struct("Vector", start.north, start.east, -scene.ground - start.altitude)
        calls.take_control(sim, self._name)
        sim.call("simPause", True)
        sim.call("simSetVehiclePose", sim.struct("Pose", spot, sim.struct("Quaternion", *facing)), True, self._name)
        self._advance(HOVER, 0.3)  # this also clears the touch of the ground that it stood on
        self._fov = calls.field_of_view(sim, self._name)
        self._cubes: deque[Array] = deque(maxlen=FRAMES_KEPT)
        self.solids = np.zeros(0, SOLID)

    def _locate(self, actor: str) -> Floats:
        if (place := calls.locate(self._sim, self._name, actor)) is None:
            raise InputError(f"the simulator has no actor {actor!r}, which the scene {self._scene.name} names")
        return place - (0, 0, self._scene.ground)

    @property
    def pose(self) -> Odometry:
        return replace(self._pose, time=self._time, altitude=self._pose.altitude - self._scene.ground)

    @property
    def odometry(self) -> Odometry:
        return replace(self._estimate, time=self._time, altitude=self._estimate.altitude - self._scene.ground)

    @property
    def tilt(self) -> tuple[float, float]:
        return self._tilt

    @reading_replies()
    def _advance(self, action: Action, seconds: float) -> bool:
        """Whether it touched anything."""
        sim, name = self._sim, self._name
        calls.move(sim, name, action, 2 * seconds)
        sim.call("ping")  # two calls sent together may start in either order
        sim.call("simContinueForTime", seconds, timeout=30 + seconds)
        position, orientation = fields("Pose", sim.call("simGetVehiclePose", name))
        self._pose, self._tilt = calls.odometry(0.0, position, orientation), angles_of(orientation)[:2]
        kinematics = fields("State", sim.call("getMultirotorState", name))[1]
        self._estimate = calls.odometry(0.0, *fields("Kinematics", kinematics)[:2])
        return bool(fields("Collision", sim.call("simGetCollisionInfo", name))[0])

    def outside(self, north: float, east: float) -> bool:
        return not self._scene.bounds.hold(north, east)

    def fly(self, action: Action, seconds: float = CONTROL_PERIOD) -> None:
        steps = math.ceil(round(seconds / COMMAND_PERIOD, 6))
        for _ in range(steps):
            before = self._place
            self.collided |= self._advance(action, seconds / steps)
            self._time += seconds / steps
            self.strayed |= self.outside(self._pose.north, self._pose.east)
            self._moved(math.dist(before, self._place))
            if self.collided:
                return

    @property
    def _place(self) -> Floats:
        pose = self.pose
        return np.array([pose.north, pose.east, pose.altitude])

    def _pictures(self, *kinds: int) -> list[Array]:
        for _ in range(5):
            if arrays := calls.pictures(self._sim, self._name, *kinds):
                if len({array.shape[:2] for array in arrays}) > 1:
                    raise InputError(
                        "in AirSim's settings.json, give image types 0, 1 and 5 one size and field of view"
                    )
                return arrays
        raise ServiceError("the simulator's pictures keep coming back empty")

    def _paint(self, name: str, number: int, regex: bool) -> None:
        if not self._sim.call("simSetSegmentationObjectID", name, number, regex, timeout=60):
            raise InputError(f"the simulator has no mesh {name!r} to segment; name meshes by their owner")

    def _segment_target(self) -> None:
        if self._sim.dialect != "cosys":
            self._paint(self._actor, TARGET_ID, False)
            return
        # Cosys-AirSim names a component [MESH_N_]ACTOR up to 3.3, and appends _ID from 3.4. The form without an id is
        # tried first, because up to 3.3 the other would match a sibling actor such as ACTOR_2.
        pattern = rf"(.*_)?{re.escape(self._actor)}"
        if not self._sim.call("simSetSegmentationObjectID", pattern, TARGET_ID, True, timeout=60):
            self._paint(rf"{pattern}_\d+", TARGET_ID, True)

    @cached_property
    def _target_colour(self) -> int:
        """Each fork has its own palette, so the colour is found by giving it to everything for a moment."""
        painted = []
        for number in (TARGET_ID, 0):
            self._paint(".*", number, True)
            painted.append(_packed(self._pictures(calls.SEGMENTATION)[0]))
        self._segment_target()
        colours, counts = np.unique(painted[0][painted[0] != painted[1]], return_counts=True)
        if not len(colours):
            raise ServiceError("nothing in view at the start changes its segmentation colour")
        return int(colours[counts.argmax()])

    def picture(self, camera: Camera) -> tuple[Picture, float]:
        return self._pictures(calls.SCENE)[0], self._fov

    def view(self, camera: Camera) -> View:
        colour = self._target_colour
        rgb, depth, segmentation = self._pictures(calls.SCENE, calls.DEPTH_PLANAR, calls.SEGMENTATION)
        return View(rgb, depth, np.where(_packed(segmentation) == colour, 0, -1), self._sense(depth))

    def ranges(self, camera: Camera) -> Floats:
        (depth,) = self._pictures(calls.DEPTH_PLANAR)
        return resample(depth, self._sense(depth), camera)

    def _sense(self, depth: Floats) -> Camera:
        """Add what a depth picture shows to the solids, and give its camera."""
        camera = Camera(depth.shape[1], depth.shape[0], self._fov)
        stride = max(1, camera.width // 128)
        rows, columns = (stride * indices for indices in np.nonzero(depth[::stride, ::stride] < SENSED))
        right, up = (columns + 0.5 - camera.width / 2) / camera.focal, (camera.height / 2 - rows - 0.5) / camera.focal
        rays = np.column_stack([np.ones_like(right), right, up]) @ rotation(self._pose.heading, *self._tilt[::-1])
        points = self._place + rays * depth[rows, columns, None]
        points = points[(points[:, 2] > CUBE) & (abs(points[:, 2] - self.pose.altitude) < 3)]
        self._cubes.append(np.unique(np.floor(points / CUBE).astype(int), axis=0))
        cubes = np.unique(np.concatenate(self._cubes), axis=0)
        self.solids = np.zeros(len(cubes), SOLID)
        self.solids["kind"], self.solids["centre"], self.solids["axes"] = BOX, (cubes + 0.5) * CUBE, np.eye(3)
        self.solids["half"], self.solids["reach"] = CUBE / 2, CUBE * math.sqrt(3) / 2
        return camera
