"""A camera process whose behaviour a test chooses by writing a word into a file."""

import time
from pathlib import Path

import numpy as np

from autofly.flight.camera import Frame, publish


def scripted(address, switch):
    def frames():
        rng = np.random.default_rng()
        pillars = 120 * (np.arange(256) // 32 % 2)
        nearness = np.linspace(0, 120, 144)[:, None] + pillars
        rgb = None
        while (word := Path(switch).read_text()) != "unplugged":
            if word != "repeating" or rgb is None:
                rgb = (nearness[..., None] + rng.integers(0, 9, (144, 256, 3))).astype(np.uint8)
            if word == "covered":
                rgb = rng.integers(0, 9, (144, 256, 3), np.uint8)
            depth = {"agreeing": 20 - nearness / 20, "disagreeing": 8 + nearness / 20, "blind": nearness * 0}.get(word)
            yield Frame(rgb, time.monotonic(), np.pi / 2, None if depth is None else depth.astype(np.float32))
            time.sleep(1 / 3 if word == "slow" else 0.04)

    return publish(frames(), address)
