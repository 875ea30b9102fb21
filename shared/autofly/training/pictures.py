"""Labelled pictures for the depth generator and the vision encoder, rendered as they are needed."""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from autofly.arrays import Arrays, Floats, Picture
from autofly.model.config import CELL, DEPTH_STRIDE, ModelConfig
from autofly.training.optics import Optics
from autofly.world import episodes, scenes, targets
from autofly.world.renderer import Renderer, View
from autofly.world.seeds import Stream
from autofly.world.solids import nearest, rotation

VIEWS_PER_SCENE = 32
POOL = 1024
USES = 2
FURTHEST_OBJECT = 30.0
LEAST_PIXELS = 12


class Subject(NamedTuple):
    objects: int
    share: float
    """Of the pictures that are aimed at an object, and not at an obstacle."""
    distances: tuple[float, float] = (3, 12)


CROWDED, SPARSE = Subject(126, 1.0), Subject(6, 0.2)


def views(rng: np.random.Generator, config: ModelConfig, subject: Subject, varied: bool) -> Iterator[Arrays]:
    """Of one scene."""
    picks = tuple(targets.TRAINABLE[i] for i in rng.integers(len(targets.TRAINABLE), size=subject.objects))
    names = episodes.TRAINING.scenes if varied else tuple(scenes.SEEN)
    scene = episodes.lay_out(rng, str(rng.choice(names)), picks[:6], picks[6:])
    renderer = Renderer(scene.look, rng)
    colours = np.array([config.colours.index(target.colour) for target in picks])
    categories = np.array([config.categories.index(target.category) for target in picks])
    for _ in range(VIEWS_PER_SCENE):
        # Look roughly at an object or an obstacle from nearby: random poses would seldom see either one close.
        at_object = subject.share == 1 or rng.random() < subject.share
        centre = np.asarray(rng.choice(scene.centres if at_object else scene.solids["centre"]))
        course, away = rng.uniform(0, math.tau), rng.uniform(*subject.distances) if at_object else rng.uniform(1, 7)
        altitude = rng.uniform(0.6, scenes.CEILING) if rng.random() < 0.5 else rng.normal(2, 0.2)
        eye = np.array([centre[0] - away * math.cos(course), centre[1] - away * math.sin(course), altitude])
        if nearest(scene.solids, eye[0], eye[1], eye[2], 0.35)[1] >= 0:
            continue
        axes = rotation(course + rng.uniform(-0.8, 0.8), rng.normal(-0.04, 0.09), rng.normal(0, 0.09))
        optics = Optics.draw(rng, config.camera) if varied else Optics.exact(config.camera)
        view = optics.develop(renderer.render(scene.solids, eye, axes, optics.camera))

        pixels = cell_pixels(view, len(picks))
        owner, most = pixels.argmax(2), pixels.max(2)
        distance = np.linalg.norm(scene.centres - eye, axis=1)[owner]
        present = (most >= LEAST_PIXELS) & (distance < FURTHEST_OBJECT)
        yield {
            "image": view.rgb,
            "inverse_depth": inverse_depth(view),
            "present": present,
            "cover": np.minimum(most / 64, 1).astype(np.float32),
            "certain": present | (most == 0),
            "colour": colours[owner],
            "category": categories[owner],
            "distance": distance.astype(np.float32),
        }


def inverse_depth(view: View) -> Floats:
    """At the depth generator's resolution."""
    height, width = view.depth.shape
    inverse = (1 / np.maximum(view.depth, 0.3)).reshape(height // DEPTH_STRIDE, DEPTH_STRIDE, width).mean(1)
    return np.asarray(inverse.reshape(-1, width // DEPTH_STRIDE, DEPTH_STRIDE).mean(2))


def cell_pixels(view: View, objects: int) -> np.ndarray:
    """How many pixels of each object lie in each cell, [rows, columns, objects]."""
    rows, columns = view.owners.shape[0] // CELL, view.owners.shape[1] // CELL
    v, u = np.nonzero((view.owners >= 0) & (view.owners < objects))
    bins = (v // CELL * columns + u // CELL) * objects + view.owners[v, u]
    return np.bincount(bins, minlength=rows * columns * objects).reshape(rows, columns, objects)


def batches(
    config: ModelConfig, size: int, crowded_share: float, varied: bool, seed: int, first: int, rank: int
) -> Iterator[Arrays]:
    """Shuffled batches from number `first` on. A picture serves twice, once mirrored."""
    start, skip = divmod(first, USES * POOL // size)
    for block in count(start):
        rng = Stream.PERCEPTION_TRAINING.rng(seed, block + (rank << 32))
        subjects = (CROWDED if rng.random() < crowded_share else SPARSE for _ in count())
        fresh = (view for subject in subjects for view in views(rng, config, subject, varied))
        pool = list(islice(fresh, POOL))
        order = np.concatenate([use * POOL + rng.permutation(POOL) for use in range(USES)])
        for chosen in order.reshape(-1, size)[skip:]:
            sides = [(pool[index % POOL], -1 if (index + index // POOL) % 2 else 1) for index in chosen]
            yield {key: np.stack([view[key][:, ::step] for view, step in sides]) for key in pool[0]}
        skip = 0


def sample(config: ModelConfig) -> list[Picture]:
    """Some hundred, of the kind that the encoders learned from."""
    rng = Stream.PERCEPTION_TRAINING.rng(0, 0)
    return [view["image"] for subject in (CROWDED, SPARSE) * 3 for view in views(rng, config, subject, varied=True)]
