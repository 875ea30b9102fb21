"""`base` on the published weights of SmolLM2, DINOv2 and SigLIP."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

from autofly import Policy, images, parallel
from autofly.images import Camera
from autofly.training import recipe, run
from support.flights import arc, write

FRAMES = 10
SPEEDS = {"creep to the red car": 0.4, "hurry to the grey chair": 1.6}
CLIMBS = (-0.4, 0.4)


def panning(rgb):
    return [images.fit(np.roll(rgb, 12 * step, 1), Camera(256, 144)) for step in range(FRAMES)]


@pytest.mark.long
def test_it_fits_forty_frames(frames, tmp_path):
    """The words decide the speed, and the scene decides the climb."""
    cases = list(product(SPEEDS.items(), zip(frames, CLIMBS, strict=False)))
    flights = (
        replace(arc(text, FRAMES, (speed, 0.0, climb), state=False), pictures=partial(panning, rgb))
        for (text, speed), (rgb, climb) in cases
    )
    plan = recipe.load(
        "base",
        encoders="nano",
        data=[{"path": write(tmp_path / "data", flights), "share": 1}],
        rounds=[{"episodes": 0, "steps": 150, "rate": 0.0003, "depth_rate": 0.001}],
        **{"batch": 4, "views": 1, "train_vision": False, "validation_episodes": 0},
    )
    policy = Policy.load(run.Run(tmp_path / "run", plan, parallel.cores()).train())
    errors = []
    for (text, speed), (rgb, climb) in cases:
        for picture in panning(rgb)[:-2]:  # in the last two it has arrived
            policy.reset()
            action = policy.act(picture, text)
            errors.append(max(abs(action.forward - speed), abs(action.climb - climb)))
    print(f"{np.sum(np.less(errors, 0.1))} of {len(errors)} actions are within 0.1 m/s")
    assert np.mean(np.less(errors, 0.1)) >= 0.9
