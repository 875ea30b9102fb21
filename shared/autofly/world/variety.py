"""Scenes that nobody designed: shapes, sizes, paint, density and light all drawn at random, for training.

A policy that has only seen the ten seen scenes learns their trees and walls, and not what an obstacle is.
"""

import colorsys
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from autofly.arrays import Array
from autofly.world import scenes, textures
from autofly.world.look import Look, vary
from autofly.world.obstacles import Maker, Obstacle
from autofly.world.scenes import Recipe, Scene
from autofly.world.solids import BOX, CONE, CYLINDER, ELLIPSOID, Paint, Part, Vector
from autofly.world.targets import Target

NAME = "varied"
PATTERNS = [pattern for pattern in range(textures.COUNT) if pattern != textures.LEAVES]  # leaves also cut holes


def _between(rng: Generator, low: float, high: float) -> float:
    """Evenly over the logarithm, so that thin and thick are equally common."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _colour(rng: Generator) -> Vector:
    return colorsys.hsv_to_rgb(rng.random(), rng.random() ** 1.7, rng.uniform(0.12, 0.97))


def _paint(rng: Generator) -> Paint:
    contrast = max(0.0, rng.uniform(-0.2, 0.7))
    return Paint(_colour(rng), PATTERNS[rng.integers(len(PATTERNS))], contrast, _between(rng, 0.7, 7))


def _solid(rng: Generator, centre: Vector, radius: float, half_height: float, paint: Paint, **turn: float) -> Part:
    kind = (BOX, CYLINDER, ELLIPSOID, CONE)[rng.integers(4)]
    depth = radius * rng.uniform(0.4, 1) if kind in (BOX, ELLIPSOID) else radius
    return Part(kind, centre, (radius, depth, half_height), paint, **turn)


def _rod(rng: Generator, start: Vector, end: Vector, radius: float, paint: Paint) -> Part:
    x, y, z = np.subtract(end, start).tolist()
    centre = (start[0] + x / 2, start[1] + y / 2, start[2] + z / 2)
    half = (radius, radius, math.hypot(x, y, z) / 2)
    return Part(
        (BOX, CYLINDER)[rng.integers(2)], centre, half, paint, math.atan2(y, x), -math.atan2(math.hypot(x, y), z)
    )


def monolith(rng: Generator) -> Obstacle:
    radius, height = _between(rng, 0.3, 2.4), rng.uniform(2.8, 9)
    return Obstacle([_solid(rng, (0, 0, height * 0.4), radius, height * 0.6, _paint(rng))], radius * 1.1)


def pole(rng: Generator) -> Obstacle:
    lean = max(0.0, rng.uniform(-1.5, 2.0))
    rod = _rod(rng, (-lean, 0, -0.1), (lean, 0, rng.uniform(3, 8)), _between(rng, 0.06, 0.3), _paint(rng))
    return Obstacle([rod], 0.3, lean)


def pile(rng: Generator) -> Obstacle:
    """Solids on top of one another, which may overhang."""
    parts, top, paint = [], 0.0, _paint(rng)
    while top < 3.2:
        radius, half = _between(rng, 0.2, 1.3), rng.uniform(0.4, 1.3)
        centre = (rng.normal(0, 0.2), rng.normal(0, 0.2), top + half * 0.7)
        parts.append(_solid(rng, centre, radius, half, paint, yaw=rng.uniform(0, 3), pitch=rng.normal(0, 0.15)))
        top, paint = top + half * 1.4, paint if rng.random() < 0.6 else _paint(rng)
    return Obstacle(parts, max(part.half[0] for part in parts) + 0.2)


def tangle(rng: Generator) -> Obstacle:
    """Rods that each start from the end or the middle of an earlier one."""
    paint, radius, reach = _paint(rng), _between(rng, 0.07, 0.3), rng.uniform(0.6, 1.4)
    joints: list[Vector] = [(0, 0, 0), (0, 0, rng.uniform(1, 3))]
    parts = [_rod(rng, joints[0], (0, 0, rng.uniform(3, 6)), radius * 1.2, paint)]
    for _ in range(rng.integers(2, 7)):
        end = (rng.uniform(-reach, reach), rng.uniform(-0.4, 0.4), rng.uniform(0.2, 5))
        parts.append(_rod(rng, joints[rng.integers(len(joints))], end, radius, paint))
        joints.append(end)
    return Obstacle(parts, 0.5, reach)


def span(rng: Generator) -> Obstacle:
    """Bars or a slab between two uprights, at any height and slope."""
    length, paint, parts = _between(rng, 1.5, 8), _paint(rng), []
    heights = rng.uniform(0.6, 4, rng.integers(1, 3)).tolist()
    for height in heights:
        if rng.random() < 0.3:
            parts.append(Part(BOX, (0, 0, height), (length, _between(rng, 0.05, 0.6), rng.uniform(0.2, 0.9)), paint))
        else:
            ends = ((side * length, 0.0, height + rng.normal(0, 0.15)) for side in (-1, 1))
            parts.append(_rod(rng, next(ends), next(ends), _between(rng, 0.09, 0.6), paint))
    radius, top = _between(rng, 0.1, 0.6), max(heights) + rng.uniform(0, 1)
    parts += [_rod(rng, (side * length, 0, 0), (side * length, 0, top), radius, paint) for side in (-1, 1)]
    return Obstacle(parts, 0.9, length)


def slab(rng: Generator) -> Obstacle:
    length, width, height = _between(rng, 1.2, 4.5), _between(rng, 0.08, 1.8), rng.uniform(2.6, 8)
    part = Part(BOX, (0, 0, height / 2 - 0.2), (length, width, height / 2), _paint(rng), roll=rng.normal(0, 0.05))
    return Obstacle([part], width * 1.3 + 0.2, length)


def _recipe(rng: Generator) -> Recipe:
    seen = list(scenes.SEEN.values())[rng.integers(len(scenes.SEEN))]
    total, borrowed = _between(rng, 90, 330), float(np.clip(rng.uniform(-0.5, 1.3), 0, 1))
    counts: dict[Maker, int] = {
        span: int(rng.integers(14) * (1 - borrowed)),
        slab: int(rng.integers(16) * (1 - borrowed)),
    }
    counts |= {
        make: math.ceil(count * borrowed * (total / 150 if count > 5 else 1)) for make, count in seen.counts.items()
    }
    shares = rng.dirichlet([0.7] * 4) * total * (1 - borrowed)
    counts |= {make: int(share) for make, share in zip((monolith, pile, tangle, pole), shares, strict=True)}
    ground = _colour(rng) if rng.random() < 0.6 else seen.ground
    return Recipe(ground, counts, gap=rng.uniform(1.6, 2.6), moving=rng.random() < 0.15)


def _look(rng: Generator, look: Look) -> Look:
    """Each feature of the usual look is kept, changed or taken away, so that none can be relied on."""
    sky = _colour(rng) if rng.random() < 0.4 else vary(rng, (0.65, 0.78, 0.92), 0.06, 0.2)
    changes: list[dict[str, Any]] = [
        {"zenith": sky, "horizon": sky if rng.random() < 0.5 else vary(rng, sky, 0.1, 0.3), "clouds": 0.0},
        {"hills": rng.choice([0.0, 0.0, 0.35])},
        {"visibility": _between(rng, 50, 20_000)},
        {"shadow": 0.0},
        {"patches": look.ground if rng.random() < 0.6 else _colour(rng)},
        {"ground_texture": int(rng.integers(textures.COUNT)), "ground_repeat": _between(rng, 1, 14)},
        {"ground_contrast": max(0.0, rng.uniform(-0.25, 0.7))},
        {"fading": 0.0},
        {"noise": 0.0, "blur": 0.0},
        {"sun_elevation": rng.uniform(0.15, 1.5)},
    ]
    for change in changes:
        look = look._replace(**change) if rng.random() < 0.5 else look
    sun, sky_light = _between(rng, 0.4, 1.7), _between(rng, 0.6, 1.15)
    return look._replace(
        sunlight=tuple(value * sun for value in look.sunlight),  # type: ignore[arg-type]
        ambient=tuple(value * sky_light for value in look.ambient),  # type: ignore[arg-type]
    )


def _remodelled(rng: Generator, scene: Scene) -> Scene:
    """Other makes of the same objects, and the obstacles of the seen scenes in other paint."""
    solids, centres, count = scene.solids.copy(), scene.centres.copy(), len(scene.objects)
    owner, bodies = solids["owner"], int(scene.solids["owner"].max()) + 1
    named = owner < count
    size = rng.uniform(0.8, 1.2, count)
    feet = (centres * (1, 1, 0))[owner[named]]
    solids["centre"][named] = feet + (solids["centre"][named] - feet) * size[owner[named], None]
    girth: Array = rng.uniform(0.85, 1.18, (named.sum(), 2))[:, [0, 0, 1]]  # round solids stay round
    solids["half"][named] *= size[owner[named], None] * girth
    solids["reach"] = np.linalg.norm(solids["half"], axis=1)
    centres[:, 2] *= size

    paints = [_paint(rng) for _ in range(24)]
    chosen = rng.integers(len(paints), size=bodies)[owner]
    repainted = (rng.random(bodies) < rng.uniform(-0.6, 1.2))[owner]
    for field in ("colour", "texture", "contrast", "repeat"):
        which = repainted & ~named if field == "colour" else repainted
        solids[field][which] = np.array([getattr(paint, field) for paint in paints])[chosen[which]]
    solids["contrast"][named] = np.minimum(solids["contrast"][named], 0.25)
    if rng.random() < 0.15:
        solids["contrast"] = 0
    return replace(scene, solids=solids, centres=centres)


def lay_out(rng: Generator, objects: tuple[Target, ...], scattered: tuple[Target, ...] = ()) -> Scene:
    scene = _remodelled(rng, scenes.lay_out(rng, _recipe(rng), objects, scattered))
    return replace(scene, look=_look(rng, scene.look))
