"""Suites, and the episodes that a seed draws from them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from autofly.control import CRUISE_ALTITUDE
from autofly.errors import InputError
from autofly.world import language, planner, scenes, targets, variety
from autofly.world.base import SUCCESS_DISTANCE, Task, time_limit
from autofly.world.scenes import Scene
from autofly.world.seeds import Stream
from autofly.world.solids import nearest
from autofly.world.targets import TRAINABLE, Target

NEAR = (10.0, 20.0)


@dataclass(frozen=True)
class Suite:
    scenes: tuple[str, ...]
    targets: tuple[Target, ...]
    distractors: tuple[Target, ...] = TRAINABLE


PAPER_SCENES = ("park", "building-site", *scenes.UNSEEN)
SUITES = {
    "seen": Suite(tuple(scenes.SEEN), targets.SEEN),
    "unseen-scenes": Suite(tuple(scenes.UNSEEN), targets.SEEN),
    "unseen-targets": Suite(tuple(scenes.SEEN), targets.UNSEEN),
    "paper": Suite(PAPER_SCENES, targets.SEEN + targets.UNSEEN),
    "open": Suite(PAPER_SCENES, targets.OPEN, targets.OPEN),
    **{name: Suite((name,), targets.SEEN) for name in (*scenes.HARD, variety.NAME)},
}
TRAINING = Suite((*scenes.SEEN, *[variety.NAME] * 20), TRAINABLE)


def suite_named(name: str) -> Suite:
    if name == "training":
        return TRAINING
    if name in SUITES:
        return SUITES[name]
    if name in scenes.RECIPES:
        return Suite((name,), targets.SEEN)
    raise InputError(f"there is no suite or scene {name!r}; choose from {', '.join(SUITES | scenes.RECIPES)}")


@dataclass(frozen=True)
class Episode:
    """Object 0 of the scene is the target, and the others are the distractors."""

    scene_name: str
    scene: Scene
    instruction: str
    swapped_instruction: str
    optimal_length: float
    time_limit: float
    flight_seed: int

    @property
    def target(self) -> Target:
        return self.scene.objects[0]

    @property
    def task(self) -> Task:
        scene, texts = self.scene, (self.instruction, self.swapped_instruction)
        lengths, present = (self.optimal_length, self.time_limit), bool((scene.solids["owner"] == 0).any())
        return Task(self.scene_name, str(self.target), *texts, scene.centres[0], scene.goal, *lengths, present)

    def keeping(self, keep: list[bool]) -> "Episode":
        """With some of its objects taken away."""
        gone = np.isin(self.scene.solids["owner"], np.flatnonzero(np.logical_not(keep)))
        return replace(self, scene=replace(self.scene, solids=self.scene.solids[~gone]))

    def without_target(self) -> "Episode":
        return self.keeping([False])

    def from_nearby(self) -> "Episode":
        """Starting 10 to 20 m from the target, facing anywhere, with the same time to find it."""
        rng, scene = np.random.default_rng([self.flight_seed, 2]), self.scene
        while True:
            side, heading = rng.uniform(0, math.tau, 2).tolist()
            north, east = (
                scene.centres[0, :2] + rng.uniform(*NEAR) * np.array([math.cos(side), math.sin(side)])
            ).tolist()
            room = 3.0 if scene.sway is not None else 1.0
            if (
                max(abs(north), abs(east)) < scenes.HALF_SIZE - 2
                and nearest(scene.solids, north, east, CRUISE_ALTITUDE, room)[1] < 0
            ):
                moved = replace(scene, start=(north, east), start_heading=heading)
                if length := _optimal_length(moved):
                    return replace(self, scene=moved, optimal_length=length)


def _optimal_length(scene: Scene) -> float | None:
    start = np.array([*scene.start, CRUISE_ALTITUDE])
    path = planner.shortest_path(scene.solids, start, scene.centres[0], SUCCESS_DISTANCE)
    return None if path is None else planner.length_of(path)


def _with_distractors(rng: np.random.Generator, target: Target, choices: tuple[Target, ...]) -> tuple[Target, ...]:
    """The target, one object of its colour, one of its category, and one to three that share neither."""
    pool = [choices[index] for index in rng.permutation(len(choices))]

    def sharing(colour: bool, category: bool) -> list[Target]:
        return [t for t in pool if (t.colour == target.colour, t.category == target.category) == (colour, category)]

    return target, sharing(True, False)[0], sharing(False, True)[0], *sharing(False, False)[: rng.integers(1, 4)]


def lay_out(
    rng: np.random.Generator, name: str, objects: tuple[Target, ...], scattered: tuple[Target, ...] = ()
) -> Scene:
    if name == variety.NAME:
        return variety.lay_out(rng, objects, scattered)
    return scenes.lay_out(rng, scenes.RECIPES[name], objects, scattered)


def draw(suite: Suite, stream: Stream, seed: int, index: int) -> Episode:
    """Episode `index` of a suite. Scenes take turns, and within each scene so do the targets."""
    if seed < 0:
        raise InputError(f"the seed must not be negative, but is {seed}")
    rng = stream.rng(seed, index)
    turn, scene_index = divmod(index, len(suite.scenes))
    name = suite.scenes[scene_index]
    order = np.random.default_rng([seed, scene_index]).permutation(len(suite.targets))
    objects = _with_distractors(rng, suite.targets[order[turn % len(order)]], suite.distractors)
    length = None
    while length is None:
        length = _optimal_length(scene := lay_out(rng, name, objects))
    decoy = objects[rng.integers(1, len(objects))]
    return Episode(
        scene_name=name,
        scene=scene,
        instruction=language.instruction(rng, objects[0].colour, objects[0].category),
        swapped_instruction=language.instruction(rng, decoy.colour, decoy.category),
        optimal_length=length,
        time_limit=time_limit(length),
        flight_seed=int(rng.integers(2**63)),
    )
