"""The paper's collection agent: it sees true depth and knows where the target is, and flies from point to point."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor, nn

from autofly.arrays import Floats
from autofly.control import CRUISE_ALTITUDE, HOVER, MAX_CLIMB, MAX_FORWARD, MAX_YAW_RATE, Action
from autofly.errors import InputError
from autofly.images import Camera
from autofly.world.base import World
from autofly.world.expert import LONG_STOP_DISTANCE

WEIGHTS = "agent.safetensors"
CAMERA, ROWS, COLUMNS, RANGE = Camera(64, 24), 4, 32, 8.0
VALUES = 8
OBSERVATIONS = spaces.Box(-np.inf, np.inf, (ROWS * COLUMNS + VALUES,), np.float32)
ACTIONS = spaces.Box(
    np.array([0, -MAX_YAW_RATE, -MAX_CLIMB], np.float32), np.array([MAX_FORWARD, MAX_YAW_RATE, MAX_CLIMB], np.float32)
)


def observe(world: World, last: Action) -> Floats:
    """The nearest surface in each cell of the picture, from 1 at the lens to 0 out of range; then the goal."""
    depth = world.ranges(CAMERA).reshape(ROWS, -1, COLUMNS, CAMERA.width // COLUMNS).min((1, 3))
    bearing, height = world.target_bearing, world.pose.altitude - CRUISE_ALTITUDE
    goal = [math.sin(bearing), math.cos(bearing), math.tanh(3 * bearing), min(world.target_distance / 5, 3.0) - 2]
    rest = [*goal, height, last.forward - 1, last.yaw_rate, last.climb]
    return np.concatenate([(1 - depth.ravel() / RANGE).clip(0) ** 2, rest], dtype=np.float32)


def has_arrived(world: World) -> bool:
    return world.at_target and world.target_distance < LONG_STOP_DISTANCE + 0.4


class Features(BaseFeaturesExtractor):
    """Two convolutions that each halve the picture's width."""

    def __init__(self, observations: spaces.Box) -> None:
        super().__init__(observations, 16 * COLUMNS // 4 + VALUES)
        self.layers = nn.Sequential(nn.Conv1d(ROWS, 12, 4, 2, 1), nn.ReLU(), nn.Conv1d(12, 16, 4, 2, 1), nn.Flatten())

    def forward(self, observations: Tensor) -> Tensor:
        picture, rest = observations.tensor_split([ROWS * COLUMNS], dim=1)
        return torch.cat([self.layers(4 * picture.unflatten(1, (ROWS, COLUMNS))), rest], dim=1)


FORM: dict[str, Any] = {"features_extractor_class": Features, "net_arch": [128, 128]}


@lru_cache(1)
def _policy(folder: Path) -> SACPolicy:
    torch.set_num_threads(1)
    policy = SACPolicy(OBSERVATIONS, ACTIONS, lambda _: 0.0, **FORM)
    try:
        policy.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (OSError, RuntimeError, safetensors.SafetensorError):
        raise InputError(f"{folder} holds no agent that `autofly agent` made") from None
    return policy


class Agent:
    """For one episode."""

    def __init__(self, policy: SACPolicy) -> None:
        self._policy, self._last = policy, HOVER

    @classmethod
    def load(cls, folder: Path) -> "Agent":
        return cls(_policy(folder))

    def __call__(self, world: World) -> Action:
        if has_arrived(world):
            return Action(status="arrived")
        self._last = Action(*self._policy.predict(observe(world, self._last), deterministic=True)[0].tolist())
        return self._last
