"""Separate streams of randomness, so that no benchmark episode can turn up in training whatever the seeds are."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    BENCHMARK = 0
    VALIDATION = 1
    FLIGHT_TRAINING = 2
    PERCEPTION_TRAINING = 3
    COLLECTION = 4
    AGENT_TRAINING = 5
    DEPTH_TRAINING = 6

    def rng(self, seed: int, index: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, index)))
