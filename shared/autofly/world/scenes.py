"""The 15 scenes, and how a seed lays one out."""

import math
from dataclasses import dataclass

import numpy as np

from autofly.arrays import Array, Floats
from autofly.world import obstacles as ob
from autofly.world import targets
from autofly.world.look import Look, random_look
from autofly.world.solids import Body, Vector, assemble, jit
from autofly.world.targets import Target

HALF_SIZE = 35.0
CEILING = 4.0
OBJECT_SPACING = (5.2, 6.0)
"""Above 5 m, no pose is both near enough to two objects and facing them."""
GUIDANCE_ERROR = 6.0
PLOTS = 14
"""Scattered objects stand on a grid of this many plots a side."""

GRASS, SOIL, SAND, CONCRETE = (0.33, 0.46, 0.22), (0.42, 0.34, 0.24), (0.78, 0.68, 0.48), (0.5, 0.5, 0.5)


@dataclass(frozen=True)
class Recipe:
    ground: Vector
    counts: dict[ob.Maker, int]
    """Placed in this order, so the large kinds come first."""
    gap: float = 2.2
    """The least room between two footprints."""
    moving: bool = False


SEEN = {
    "pillars": Recipe(CONCRETE, {ob.hoarding: 2, ob.pillar: 150}),
    "grove": Recipe(GRASS, {ob.low_wall: 2, ob.tree: 120, ob.bush: 30}),
    "depot": Recipe(CONCRETE, {ob.hoarding: 3, ob.boxes: 135}),
    "ruins": Recipe(SAND, {ob.low_wall: 3, ob.wall: 35, ob.rock: 20, ob.pillar: 75}),
    "quarry": Recipe(SOIL, {ob.low_wall: 2, ob.rock: 120, ob.bush: 15}),
    "village": Recipe(GRASS, {ob.low_wall: 2, ob.building: 14, ob.wall: 8, ob.tree: 70, ob.boxes: 30}),
    "pinewood": Recipe(SOIL, {ob.pine: 115, ob.rock: 20, ob.tree: 15}),
    "park": Recipe(GRASS, {ob.low_wall: 4, ob.tree: 55, ob.pine: 25, ob.bush: 25, ob.pillar: 35}),
    "building-site": Recipe(SOIL, {ob.hoarding: 4, ob.building: 5, ob.wall: 14, ob.boxes: 50, ob.pillar: 60}),
    "plaza": Recipe(CONCRETE, {ob.hoarding: 2, ob.low_wall: 2, ob.building: 8, ob.pillar: 65, ob.tree: 55}),
}
UNSEEN = {
    "desert": Recipe(SAND, {ob.arch: 8, ob.hoodoo: 55, ob.cactus: 75}),
    "refinery": Recipe(CONCRETE, {ob.pipeline: 6, ob.silo: 40, ob.pylon: 85}),
}
HARD = {
    "dense-cylinders": Recipe(CONCRETE, {ob.pillar: 340}, gap=1.7),
    "dense-forest": Recipe(SOIL, {ob.pine: 90, ob.tree: 170, ob.bush: 40}, gap=1.6),
    "moving-obstacles": Recipe(CONCRETE, {ob.boxes: 40, ob.pillar: 100}, moving=True),
}
RECIPES = SEEN | UNSEEN | HARD


@dataclass(frozen=True)
class Scene:
    """One layout. Bodies 0 to `len(objects) - 1` are the objects that can be named; the rest are obstacles."""

    solids: Array
    objects: tuple[Target, ...]
    centres: Floats
    """Of each object's bounding box above the ground."""
    start: tuple[float, float]
    start_heading: float
    side_axis: int
    """0 if the scene is crossed from east to west or back, so that its sides are north and south; otherwise 1."""
    goal: tuple[float, float]
    """The coarse goal that guidance leads to."""
    look: Look
    sway: Floats | None
    """Where obstacles move: each body's reach north and east, and its angular frequency."""

    def solids_at(self, time: float) -> Array:
        if self.sway is None:
            return self.solids
        solids, sway = self.solids.copy(), self.sway[self.solids["owner"]]
        solids["centre"][:, :2] += sway[:, :2] * np.sin(sway[:, 2:] * time)
        return solids


@jit
def _has_room(taken: Floats, north: float, east: float, yaw: float, length: float, room: float) -> bool:
    """Whether a line keeps `room` from every footprint in `taken` (north, east, cos, sin, length, radius)."""
    for along in np.linspace(-length, length, 1 + 2 * math.ceil(length)):
        x, y = north + along * math.cos(yaw), east + along * math.sin(yaw)
        if max(abs(x), abs(y)) > HALF_SIZE:
            return False
        for other in taken:
            dx, dy = x - other[0], y - other[1]
            share = min(max(dx * other[2] + dy * other[3], -other[4]), other[4])
            if math.hypot(dx - share * other[2], dy - share * other[3]) < other[5] + room:
                return False
    return True


def _obstacles(rng: np.random.Generator, recipe: Recipe, keep_clear: list[tuple[float, float, float]]) -> list[Body]:
    """Obstacles all over the scene, as near to each circle of `keep_clear` as they come to one another."""
    taken = np.zeros((len(keep_clear) + sum(recipe.counts.values()), 6))
    taken[: len(keep_clear), [0, 1, 5]] = keep_clear
    bodies: list[Body] = []
    for make, count in recipe.counts.items():
        for _ in range(count):
            obstacle, placed = make(rng), len(keep_clear) + len(bodies)
            for north, east, yaw in rng.uniform(-HALF_SIZE, HALF_SIZE, (30, 3)).tolist():
                if _has_room(taken[:placed], north, east, yaw, obstacle.length, obstacle.radius + recipe.gap):
                    taken[placed] = north, east, math.cos(yaw), math.sin(yaw), obstacle.length, obstacle.radius
                    bodies.append(Body(obstacle.parts, north, east, yaw))
                    break
    return bodies


def lay_out(
    rng: np.random.Generator, recipe: Recipe, objects: tuple[Target, ...], scattered: tuple[Target, ...] = ()
) -> Scene:
    """The objects in a row on one edge, in random order; the start on the opposite edge; obstacles everywhere.

    `scattered` are more objects, among the obstacles, so that one training picture teaches many of them.
    """
    course = rng.integers(4) * math.pi / 2
    ahead, right = np.array([math.cos(course), math.sin(course)]), np.array([-math.sin(course), math.cos(course)])
    row = np.cumsum(rng.uniform(*OBJECT_SPACING, len(objects)))
    row += rng.uniform(-16, 16) - row.mean()
    spots = np.outer(rng.uniform(HALF_SIZE - 4, HALF_SIZE - 2, len(row)), ahead) + np.outer(rng.permutation(row), right)
    start = -(HALF_SIZE - 2) * ahead + rng.uniform(-28, 28) * right
    error, direction = GUIDANCE_ERROR * math.sqrt(rng.random()), rng.uniform(0, math.tau)
    goal = spots.mean(axis=0) + error * np.array([math.cos(direction), math.sin(direction)])

    plots = rng.choice(PLOTS**2, len(scattered), replace=False)
    inland = (np.column_stack(np.divmod(plots, PLOTS)) - (PLOTS - 1) / 2) * 4.2 + rng.uniform(
        -0.6, 0.6, (len(plots), 2)
    )
    objects, spots = objects + scattered, np.vstack([spots, inland])
    bodies = [
        Body(targets.build(rng, target), north, east, rng.uniform(0, math.tau))
        for target, (north, east) in zip(objects, spots.tolist(), strict=True)
    ]
    keep_clear = [(body.north, body.east, 1.5) for body in bodies] + [(start[0], start[1], 3 if recipe.moving else 1)]
    bodies += _obstacles(rng, recipe, keep_clear)
    solids = assemble(bodies)
    tops = np.zeros(len(bodies))
    np.maximum.at(
        tops, solids["owner"], solids["centre"][:, 2] + (abs(solids["axes"][:, :, 2]) * solids["half"]).sum(1)
    )

    sway = None
    if recipe.moving:
        angle, reach = rng.uniform(0, math.tau, len(bodies)), rng.uniform(1, 2.5, len(bodies))
        sway = np.stack([reach * np.cos(angle), reach * np.sin(angle), rng.uniform(0.3, 0.7, len(bodies)) / reach], 1)
        sway[: len(objects)] = 0
    return Scene(
        solids=solids,
        objects=objects,
        centres=np.column_stack([spots, tops[: len(objects)] / 2]),
        start=(float(start[0]), float(start[1])),
        start_heading=float(course + rng.uniform(-math.pi / 2, math.pi / 2)),
        side_axis=int(abs(right).argmax()),
        goal=(float(goal[0]), float(goal[1])),
        look=random_look(rng, recipe.ground, paved=recipe.ground == CONCRETE),
        sway=sway,
    )
