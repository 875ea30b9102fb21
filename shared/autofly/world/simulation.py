"""One episode in the embedded world."""

import math

import numpy as np

from autofly.arrays import Floats, Picture
from autofly.control import CONTROL_PERIOD, CRUISE_ALTITUDE, Action, Odometry
from autofly.images import Camera
from autofly.world.base import World
from autofly.world.episodes import Episode
from autofly.world.quadrotor import RADIUS, Quadrotor
from autofly.world.renderer import Renderer, View, trace
from autofly.world.scenes import HALF_SIZE
from autofly.world.solids import nearest, within

ENCOUNTER_DISTANCE = 3.0
PHYSICS_STEP = 0.05
GROUND = -1


class Simulation(World):
    def __init__(self, episode: Episode) -> None:
        super().__init__(episode.task)
        self.episode, self.scene = episode, episode.scene
        # The camera has its own stream, so that the wind does not depend on how often it is read.
        body, sensor = np.random.default_rng(episode.flight_seed).spawn(2)
        self.drone = Quadrotor(body, (*self.scene.start, CRUISE_ALTITUDE), self.scene.start_heading)
        self.renderer = Renderer(self.scene.look, sensor)
        self.solids = self.scene.solids
        self.touching: int | None = None
        """The body, or `GROUND`, that the last step ran into."""
        self._encountered: set[int] = set()

    @property
    def pose(self) -> Odometry:
        return self.drone.pose

    @property
    def odometry(self) -> Odometry:
        return self.drone.odometry

    @property
    def tilt(self) -> tuple[float, float]:
        return self.drone.roll, self.drone.pitch

    @property
    def encounters(self) -> int:
        return sum(owner >= len(self.scene.objects) for owner in self._encountered)

    def view(self, camera: Camera) -> View:
        return self.renderer.render(self.solids, self.drone.position, self.drone.axes, camera)

    def picture(self, camera: Camera) -> tuple[Picture, float]:
        return self.renderer.photograph(self.solids, self.drone.position, self.drone.axes, camera)[0], camera.fov

    def ranges(self, camera: Camera) -> Floats:
        return trace(self.solids, self.drone.position, self.drone.axes, camera)[0]

    def outside(self, north: float, east: float) -> bool:
        return bool(abs((north, east)[self.scene.side_axis]) > HALF_SIZE)

    def fly(self, action: Action, seconds: float = CONTROL_PERIOD) -> None:
        steps = math.ceil(seconds / PHYSICS_STEP)
        for _ in range(steps):
            heading = self.drone.heading
            velocity = np.array([action.forward * math.cos(heading), action.forward * math.sin(heading), action.climb])
            self.step(velocity, action.yaw_rate, seconds / steps)
            if self.touching is not None:
                return

    def step(self, velocity: Floats, yaw_rate: float, seconds: float) -> None:
        """One step of the physics, at most `PHYSICS_STEP` long. What the drone runs into stops it."""
        drone, before = self.drone, self.drone.position
        drone.step(velocity, yaw_rate, seconds)
        self.solids = self.scene.solids_at(drone.time)
        north, east, up = drone.position.tolist()
        near = within(self.solids, north, east, up, ENCOUNTER_DISTANCE)
        self._encountered.update(near["owner"].tolist())
        _, owner = nearest(near, north, east, up, RADIUS)
        self.touching = owner if owner >= 0 else GROUND if up < RADIUS else None
        if self.touching is not None:
            self.collided = True
            drone.position, drone.velocity = before, np.zeros(3)
        self.strayed |= self.outside(*drone.position[:2].tolist())
        self._moved(math.dist(before.tolist(), drone.position.tolist()))
