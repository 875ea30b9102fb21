"""A second world, which no training shows: PyBullet draws it, with the meshes and textures that it ships.

The drone, the scoring and the expert are the embedded world's. They meet each body as its bounding box.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np
import pybullet as bullet
import pybullet_data

from autofly.control import CRUISE_ALTITUDE
from autofly.world import language, planner, scenes
from autofly.world.base import SUCCESS_DISTANCE, time_limit
from autofly.world.episodes import Episode
from autofly.world.look import random_look
from autofly.world.renderer import View
from autofly.world.simulation import Simulation
from autofly.world.solids import BOX, Body, Paint, Part, assemble
from autofly.world.targets import COLOURS, Target

DATA = Path(pybullet_data.getDataPath())
UPRIGHT = math.pi / 2
# The file, its roll, its longest side in metres, and the colour of its texture. One with none is painted.
THINGS = {
    "duck": ("duck_vhacd.urdf", UPRIGHT, 2.0, "yellow"),
    "soccer ball": ("soccerball.urdf", 0, 1.5, "white"),
    "table": ("table/table.urdf", 0, 2.6, "brown"),
    "teddy bear": ("teddy_vhacd.urdf", UPRIGHT, 2.2, None),
    "mug": ("objects/mug.urdf", 0, 1.9, None),
    "lego brick": ("lego/lego.urdf", 0, 1.7, None),
    "robot": ("r2d2.urdf", 0, 2.4, "blue"),
    "bicycle": ("bicycle/bike.urdf", 0, 3.0, None),
}
PAINTS = ("red", "yellow", "green", "blue", "purple", "white", "brown")
SURFACES = ("cube.png", "table/table.png", "tray/tray.jpg", "jenga/jenga.png", "checker_grid.jpg", "tex256.png")
GROUNDS = ("checker_blue.png", "roboschool/models_outdoor/stadium/stadium_grass.jpg", "tray/tray.jpg")
HALF_LENGTH, HALF_WIDTH, OBSTACLES = 15.0, 14.0, 30
FAR = 200.0


def _load(name, scale, north=0.0, east=0.0, up=0.0, yaw=0.0):
    file, roll, *_ = THINGS[name]
    turned = bullet.getQuaternionFromEuler([roll, 0, -yaw])
    return bullet.loadURDF(str(DATA / file), [north, -east, up], turned, useFixedBase=True, globalScaling=scale)


def _bounds(body):
    corners = np.array([bullet.getAABB(body, link) for link in range(-1, bullet.getNumJoints(body))])
    low = np.minimum(
        corners[:, 0].min(0), bullet.getBasePositionAndOrientation(body)[0]
    )  # a table collides by its top alone
    return low, corners[:, 1].max(0)


@cache
def _scales():
    bullet.connect(bullet.DIRECT)
    return {
        name: 10 * side / np.subtract(*_bounds(_load(name, 10))[::-1]).max() for name, (*_, side, _) in THINGS.items()
    }


def _place(target, north, east, yaw):
    """Stands a thing on the ground, and gives its bounding box."""
    body = _load(target.category, _scales()[target.category], yaw=yaw)
    (low, high), (origin, turned) = _bounds(body), bullet.getBasePositionAndOrientation(body)
    shift = np.array([north, -east, 0]) - [*(low + high)[:2] / 2, low[2]]
    bullet.resetBasePositionAndOrientation(body, origin + shift, turned)
    for link in range(-1, bullet.getNumJoints(body)) if THINGS[target.category][3] is None else ():
        bullet.changeVisualShape(body, link, rgbaColor=[*COLOURS[target.colour], 1])
    half = (high - low) / 2
    return body, Body([Part(BOX, (0, 0, half[2]), tuple(half), Paint((0, 0, 0)))], north, east, 0.0)


def _block(texture, half, north, east, yaw):
    shape = bullet.createVisualShape(bullet.GEOM_MESH, fileName=str(DATA / "cube.obj"), meshScale=2 * np.array(half))
    turned = bullet.getQuaternionFromEuler([0, 0, -yaw])
    body = bullet.createMultiBody(0, -1, shape, [north, -east, half[2]], turned)
    bullet.changeVisualShape(body, -1, textureUniqueId=texture)
    return Body([Part(BOX, (0, 0, half[2]), half, Paint((0, 0, 0)))], north, east, yaw)


def _objects(rng, index):
    """The target, one of its colour, one of its kind if that can be painted, and others up to four."""
    every = [Target(colour, name) for name, (*_, own) in THINGS.items() for colour in ([own] if own else PAINTS)]
    every = [every[chosen] for chosen in rng.permutation(len(every))]
    target = next(one for one in every if one.category == list(THINGS)[index % len(THINGS)])

    def sharing(*wanted):
        return [one for one in every if (one.colour == target.colour, one.category == target.category) == wanted]

    return tuple([target, *sharing(True, False)[:1], *sharing(False, True)[:1], *sharing(False, False)][:4])


def _lay_out(rng, objects):
    _scales()
    bullet.resetSimulation()
    row = np.cumsum(rng.uniform(*scenes.OBJECT_SPACING, len(objects)))
    spots = np.column_stack([HALF_LENGTH + rng.uniform(-1, 1, len(row)), rng.permutation(row - row.mean())])
    placed = [_place(one, *spot, rng.uniform(0, math.tau)) for one, spot in zip(objects, spots, strict=True)]
    bodies, start = [body for _, body in placed], (-HALF_LENGTH, rng.uniform(-10, 10))
    ground = bullet.loadURDF(str(DATA / "plane100.urdf"))
    bullet.changeVisualShape(ground, -1, textureUniqueId=bullet.loadTexture(str(DATA / rng.choice(GROUNDS))))
    textures = [bullet.loadTexture(str(DATA / file)) for file in rng.choice(SURFACES, 2)]
    while len(bodies) < len(objects) + OBSTACLES:
        spot = rng.uniform(-1, 1, 2) * (HALF_LENGTH, HALF_WIDTH)
        if min(math.dist(spot, other) for other in [start, *((body.north, body.east) for body in bodies)]) > 4:
            half = (*rng.uniform(0.25, 0.8, 2), rng.uniform(1.6, 3))
            bodies.append(_block(textures[len(bodies) % 2], half, *spot, rng.uniform(0, math.tau)))
    error, side = scenes.GUIDANCE_ERROR * math.sqrt(rng.random()), rng.uniform(0, math.tau)
    scene = scenes.Scene(
        solids=assemble(bodies),
        objects=objects,
        centres=np.column_stack([spots, [body.parts[0].half[2] for body in bodies[: len(objects)]]]),
        start=start,
        start_heading=rng.uniform(-math.pi / 2, math.pi / 2),
        side_axis=1,
        goal=tuple(spots.mean(0) + error * np.array([math.cos(side), math.sin(side)])),
        look=random_look(rng, scenes.GRASS, False),  # only the embedded renderer would read it
        sway=None,
    )
    return scene, placed[0][0]


class BulletWorld(Simulation):
    """PyBullet holds one scene in a process, so the newest of these is the one that can be flown."""

    def __init__(self, stream, seed, index):
        rng = stream.rng(seed, index)
        objects = _objects(rng, index)
        scene, self._target = _lay_out(rng, objects)
        start = np.array([*scene.start, CRUISE_ALTITUDE])
        length = planner.length_of(planner.shortest_path(scene.solids, start, scene.centres[0], SUCCESS_DISTANCE))
        texts = [language.asking_for(rng, [f"the {one}"]) for one in (objects[0], objects[rng.integers(1, 4)])]
        super().__init__(Episode("pybullet", scene, *texts, length, time_limit(length), int(rng.integers(2**63))))
        self._sun = [*rng.uniform(-1, 1, 2), 1.2]

    def outside(self, north, east):
        return abs(east) > HALF_WIDTH + 2

    def view(self, camera):
        eye, (ahead, _, up) = self.drone.position * (1, -1, 1), self.drone.axes * (1, -1, 1)
        tall = math.degrees(2 * math.atan(camera.height / 2 / camera.focal))
        *_, rgb, _, bodies = bullet.getCameraImage(
            camera.width,
            camera.height,
            bullet.computeViewMatrix(eye, eye + ahead, up),
            bullet.computeProjectionMatrixFOV(tall, camera.width / camera.height, 0.1, FAR),
            lightDirection=self._sun,
            renderer=bullet.ER_TINY_RENDERER,
        )
        size = camera.height, camera.width
        rgb = np.ascontiguousarray(np.reshape(rgb, (*size, 4))[..., :3], np.uint8)
        return View(rgb, self.ranges(camera), np.where(np.reshape(bodies, size) == self._target, 0, -1), camera)

    def picture(self, camera):
        return self.view(camera).rgb, camera.fov
