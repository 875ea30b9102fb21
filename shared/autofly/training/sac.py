"""Trains a collection agent with Soft Actor-Critic. Its replay buffer starts with the expert's flights."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import safetensors.torch
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.sac.policies import SACPolicy

from autofly import folders
from autofly.arrays import Floats
from autofly.control import HOVER, Action
from autofly.data import agent
from autofly.training.loop import report
from autofly.world import expert
from autofly.world.base import World
from autofly.world.seeds import Stream
from autofly.world.venue import Venue

PROGRESS, LATEST = "progress.json", "latest.safetensors"
DRONES = 4
"""Steps flown for each step of the optimiser."""


class PointToPoint(gymnasium.Env[Floats, Floats]):
    observation_space, action_space = agent.OBSERVATIONS, agent.ACTIONS
    world: World

    def __init__(self, venue: Venue, seed: int, indices: Iterator[int]) -> None:
        self._venue, self._seed, self._indices, self._open = venue, seed, indices, ExitStack()
        self._turning = 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        self._open.close()
        self.world = self._open.enter_context(self._venue.open(Stream.AGENT_TRAINING, self._seed, next(self._indices)))
        return agent.observe(self.world, HOVER), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """The reward is the metres gained, less a little for time, for facing away and for nearness to anything."""
        world, before, flown = self.world, self.world.target_distance, Action(*action.tolist())
        world.fly(flown)
        self._turning += (flown.yaw_rate - self._turning) * 0.4
        seen, arrived, lost = agent.observe(world, flown), agent.has_arrived(world), world.collided or world.strayed
        crowding = max(float(seen[: -agent.VALUES].max()) - 0.68, 0.0)
        gained = before - world.target_distance - 0.1 - 0.05 * abs(world.target_bearing) - 3 * crowding
        return seen, gained + 10 * (arrived - lost), arrived or lost, world.out_of_time, {}

    def advice(self) -> list[float]:
        action = expert.advise(self.world, None, True, True, self._turning, 0.0).action
        return [action.forward, action.yaw_rate, action.climb]

    def close(self) -> None:
        self._open.close()


@dataclass(frozen=True)
class Goal:
    """Training ends at whichever of the first three comes first."""

    success: float = 95.0
    minutes: float = 180.0
    steps: int | None = None
    episodes: int = 100
    """Of each measurement."""


@dataclass
class Progress:
    steps: int = 0
    minutes: float = 0.0
    validation_sr: float = -1.0
    """Of the best agent so far, which is the one that is kept."""


def success_rate(policy: SACPolicy, venue: Venue, stream: Stream, seed: int, episodes: int) -> float:
    arrivals = 0
    for index in range(episodes):
        with venue.open(stream, seed, index) as world:
            flyer = agent.Agent(policy)
            while not world.failed and not (action := flyer(world)).ends_mission:
                world.fly(action)
            arrivals += not world.failed
    return round(100 * arrivals / episodes, 2)


def _demonstrate(model: SAC, drones: DummyVecEnv, steps: int, rng: np.random.Generator) -> None:
    """With noise, so that the critic also learns what is worse than the expert."""
    assert model.replay_buffer
    seen: Any = drones.reset()
    for _ in range(steps // drones.num_envs):
        noisy = np.array(drones.env_method("advice")) + rng.normal(0, 0.35, (drones.num_envs, 3))
        actions = noisy.clip(agent.ACTIONS.low, agent.ACTIONS.high)
        following: Any
        following, rewards, ends, infos = drones.step(actions)
        reached = np.array([info.get("terminal_observation", own) for info, own in zip(infos, following, strict=True)])
        model.replay_buffer.add(seen, reached, model.policy.scale_action(actions), rewards, ends, infos)
        seen = following


def train(folder: Path, venue: Venue, seed: int, goal: Goal) -> dict[str, float]:
    """Train, or go on from the last weights with a fresh buffer. `sr` is the kept agent's on other episodes."""
    folders.claim(folder, "agent.json", {"seed": seed, **venue.settings})
    torch.set_num_threads(1)
    progress = Progress(**json.loads((folder / PROGRESS).read_bytes())) if (folder / PROGRESS).exists() else Progress()
    indices, stretch = count(progress.steps), min(goal.steps or 30_000, 3_000 if venue.scene else 30_000)
    drones = DummyVecEnv([lambda: PointToPoint(venue, seed, indices)] * (1 if venue.scene else DRONES))
    tuning: dict[str, Any] = {"learning_rate": 7e-4, "gamma": 0.96, "n_steps": 3, "ent_coef": "auto_0.05", "tau": 0.01}
    model = SAC(
        "MlpPolicy", drones, buffer_size=400_000, learning_starts=0, policy_kwargs=dict(agent.FORM), seed=seed, **tuning
    )
    if progress.steps:
        model.policy.load_state_dict(safetensors.torch.load_file(folder / LATEST))
    with folders.locked(folder):
        while (
            progress.validation_sr < goal.success
            and progress.minutes < goal.minutes
            and progress.steps < (goal.steps or np.inf)
        ):
            began = time.monotonic()
            with closing(drones):  # which frees the simulator for the measurement
                if not model.num_timesteps:
                    _demonstrate(model, drones, stretch, np.random.default_rng(seed))
                model.learn(stretch, log_interval=10**9)
            rate = success_rate(model.policy, venue, Stream.VALIDATION, seed, goal.episodes)
            weights = safetensors.torch.save(model.policy.state_dict())
            for name in (LATEST, agent.WEIGHTS) if rate > progress.validation_sr else (LATEST,):
                folders.write(folder / name, weights)
            minutes = progress.minutes + (time.monotonic() - began) / 60
            progress = Progress(progress.steps + stretch, minutes, max(rate, progress.validation_sr))
            folders.write(folder / PROGRESS, json.dumps(asdict(progress)).encode())
            report(folder, "agent", progress.steps, {"validation/sr": rate})
    model.policy.load_state_dict(safetensors.torch.load_file(folder / agent.WEIGHTS))
    return asdict(progress) | {"sr": success_rate(model.policy, venue, Stream.BENCHMARK, seed, goal.episodes)}
