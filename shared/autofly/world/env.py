"""The world as a Gymnasium environment. Importing this module registers it as `AutoFly-v0`."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from autofly.arrays import Floats, Picture
from autofly.control import CONTROL_PERIOD, MAX_CLIMB, MAX_FORWARD, MAX_YAW_RATE, Action
from autofly.errors import InputError
from autofly.images import Camera
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation

ENDING_REWARD = 10.0
Observation = dict[str, Any]


class FlightEnv(gymnasium.Env[Observation, Floats]):
    """Actions are forward, yaw rate and climb. The reward is metres gained, 10 for success and -10 for failure.

    Layouts come from the training stream, so no seed gives a benchmark episode.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / CONTROL_PERIOD)}  # noqa: RUF012
    simulation: Simulation

    def __init__(
        self, suite: str | None = None, width: int = 256, height: int = 144, render_mode: str | None = None
    ) -> None:
        self._suite = episodes.suite_named(suite) if suite else episodes.TRAINING
        self._camera, self.render_mode = Camera(width, height), render_mode
        self._high = np.array([MAX_FORWARD, MAX_YAW_RATE, MAX_CLIMB], np.float32)
        self._low = -self._high * np.array([0, 1, 1], np.float32)
        self.action_space = spaces.Box(self._low, self._high)
        self.observation_space = spaces.Dict(
            rgb=spaces.Box(0, 255, (height, width, 3), np.uint8),
            instruction=spaces.Text(300, charset="abcdefghijklmnopqrstuvwxyz '"),
            guidance=spaces.Box(np.array([-math.pi, 0]), np.array([math.pi, 1e3]), dtype=np.float64),
            odometry=spaces.Box(-1e3, 1e3, (5,), np.float64),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        index = int(self.np_random.integers(2**31))
        self.simulation = Simulation(episodes.draw(self._suite, Stream.FLIGHT_TRAINING, 0, index))
        return self._observe()

    def step(self, action: Floats) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (3,) or not np.isfinite(action).all():
            raise InputError(f"an action is three finite numbers, not {action}")
        world = self.simulation
        before = world.target_distance
        world.fly(Action(*np.clip(action, self._low, self._high).tolist()))
        observation, info = self._observe()
        gained = before - world.target_distance
        lost = world.collided or world.strayed
        reward = gained + ENDING_REWARD * (info["success"] - lost)
        return observation, reward, info["success"] or lost, world.out_of_time, info

    def render(self) -> Picture:
        return self._rgb

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        world = self.simulation
        view, score = world.view(self._camera), world.score(declared_arrival=False)
        self._rgb = view.rgb
        observation = {
            "rgb": view.rgb,
            "instruction": world.episode.instruction,
            "guidance": np.array(list(vars(world.guidance).values())),
            "odometry": np.array(list(vars(world.drone.odometry).values())),
        }
        return observation, {"success": score.success, "collision": score.collision, "depth": view.depth}


gymnasium.register("AutoFly-v0", entry_point=f"{__name__}:FlightEnv")
