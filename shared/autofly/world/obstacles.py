"""The kinds of obstacle. Each function draws one at random."""

import colorsys
import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from autofly.world import textures as tx
from autofly.world.look import vary
from autofly.world.solids import BOX, CONE, CYLINDER, ELLIPSOID, Paint, Part, Vector

QUARTER = math.pi / 2


@dataclass(frozen=True)
class Obstacle:
    """Parts, and a footprint: all points within `radius` of the line from -`length` to +`length` along x."""

    parts: list[Part]
    radius: float
    length: float = 0.0


Maker = Callable[[Generator], Obstacle]


def _paint(rng: Generator, colour: Vector, *patterns: int) -> Paint:
    pattern = patterns[rng.integers(len(patterns))]
    return Paint(vary(rng, colour, 0.035, 0.3), pattern, rng.uniform(0.08, 0.5), rng.uniform(1.5, 3.5))


def _any_colour(rng: Generator, saturation: float = 0.9) -> Vector:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, saturation), rng.uniform(0.25, 0.9))


def _masonry(rng: Generator) -> Paint:
    colours = [(0.6, 0.3, 0.22), (0.6, 0.6, 0.58), (0.78, 0.72, 0.58), _any_colour(rng, 0.6)]
    return _paint(rng, colours[rng.integers(4)], tx.BRICK, tx.BRICK, tx.GRAIN, tx.PLANKS, tx.CLOUD)


def _foliage(rng: Generator) -> Paint:
    colour = (0.6, 0.42, 0.14) if rng.random() < 0.12 else (0.2, 0.4, 0.15)
    return Paint(vary(rng, colour, 0.035, 0.3), tx.LEAVES, rng.uniform(0.3, 0.6), rng.uniform(2.5, 5))


def _post(radius: float, height: float, paint: Paint, x: float = 0.0, y: float = 0.0) -> Part:
    return Part(CYLINDER, (x, y, height / 2), (radius, radius, height / 2), paint)


def _trunk(rng: Generator, height: float) -> Part:
    colour = (0.8, 0.8, 0.75) if rng.random() < 0.15 else (0.34, 0.25, 0.17)
    return _post(rng.uniform(0.16, 0.42), height, _paint(rng, colour, tx.BARK))


def pillar(rng: Generator) -> Obstacle:
    radius, height = rng.uniform(0.2, 0.85), rng.uniform(4.5, 9)
    paint = _paint(rng, _any_colour(rng), tx.CLOUD, tx.GRAIN, tx.STRIPES, tx.BRICK)
    if rng.random() < 0.3:
        return Obstacle([Part(BOX, (0, 0, height / 2), (radius * 0.8, radius * 0.8, height / 2), paint)], radius * 1.15)
    return Obstacle([_post(radius, height, paint)], radius)


def tree(rng: Generator) -> Obstacle:
    crown, leaves = rng.uniform(4.2, 6.5), _foliage(rng)
    parts = [_trunk(rng, crown)]
    for _ in range(4):
        size = rng.uniform(0.9, 1.5)
        centre = (rng.uniform(-0.9, 0.9), rng.uniform(-0.9, 0.9), crown + rng.uniform(-0.2, 1.2))
        parts.append(Part(ELLIPSOID, centre, (size, size, size * 0.8), leaves))
    return Obstacle(parts, 0.6)


def pine(rng: Generator) -> Obstacle:
    radius, base, leaves = rng.uniform(0.9, 1.5), rng.uniform(0.8, 3), _foliage(rng)
    tiers = [
        Part(CONE, (0, 0, base + 1.3 + 1.3 * tier), (radius * share, radius * share, 1.3), leaves)
        for tier, share in enumerate((1, 0.8, 0.55))
    ]
    return Obstacle([_trunk(rng, base + 0.5), *tiers], radius * 0.85)


def bush(rng: Generator) -> Obstacle:
    radius, height = rng.uniform(0.7, 1.3), rng.uniform(0.6, 1.4)
    return Obstacle([Part(ELLIPSOID, (0, 0, height * 0.7), (radius, radius * 0.85, height), _foliage(rng))], radius)


def boxes(rng: Generator) -> Obstacle:
    widest = half = rng.uniform(0.55, 1.0)
    parts, top = [], 0.0
    for _ in range(rng.integers(2, 5)):
        paint = _paint(
            rng, (0.66, 0.5, 0.3) if rng.random() < 0.55 else _any_colour(rng), tx.PLANKS, tx.GRAIN, tx.CHECKS
        )
        centre = (rng.uniform(-0.1, 0.1), rng.uniform(-0.1, 0.1), top + half * 0.85)
        parts.append(Part(BOX, centre, (half, half * rng.uniform(0.7, 1), half * 0.85), paint, rng.uniform(-0.4, 0.4)))
        top, half = top + half * 1.7, half * rng.uniform(0.8, 1)
    return Obstacle(parts, widest * 1.3)


def rock(rng: Generator) -> Obstacle:
    radius, height = rng.uniform(0.7, 1.6), rng.uniform(1.2, 4.2)
    paint = _paint(rng, (0.48, 0.46, 0.43), tx.GRAIN, tx.CLOUD)
    parts = [Part(ELLIPSOID, (0, 0, height * 0.2), (radius, radius * 0.8, height * 0.8), paint)]
    for _ in range(2):
        half = (radius * 0.55, radius * 0.5, height * rng.uniform(0.25, 0.4))
        parts.append(Part(BOX, (0, 0, height * 0.3), half, paint, rng.uniform(0, 3), *rng.uniform(-0.35, 0.35, 2)))
    return Obstacle(parts, radius * 1.1)


def wall(rng: Generator) -> Obstacle:
    length, height = rng.uniform(1.2, 3.5), rng.uniform(4.2, 5.5)
    return Obstacle([Part(BOX, (0, 0, height / 2), (length, 0.22, height / 2), _masonry(rng))], 0.3, length)


def building(rng: Generator) -> Obstacle:
    length, width, height = rng.uniform(2.2, 3.5), rng.uniform(1.6, 2.2), rng.uniform(4.5, 8)
    paint = Paint(_masonry(rng).colour, tx.WINDOWS, rng.uniform(0.4, 0.8), rng.uniform(3.5, 5))
    roof = _paint(rng, (0.42, 0.24, 0.2), tx.PLANKS)
    parts = [
        Part(BOX, (0, 0, height / 2), (length, width, height / 2), paint),
        Part(BOX, (0, 0, height), (length - 0.02, width * 0.7, width * 0.7), roof, roll=math.pi / 4),
    ]
    return Obstacle(parts, width * 1.3, length - width * 0.8)


def low_wall(rng: Generator) -> Obstacle:
    """Long enough that climbing over is the short way."""
    length, height = rng.uniform(6, 11), rng.uniform(1.8, 2.5)
    paint = _masonry(rng) if rng.random() < 0.7 else _paint(rng, (0.2, 0.38, 0.16), tx.GRAIN)
    return Obstacle([Part(BOX, (0, 0, height / 2), (length, 0.25, height / 2), paint)], 1.0, length)


def hoarding(rng: Generator) -> Obstacle:
    """A board from head height to above the ceiling: the short way is underneath."""
    length, gap = rng.uniform(5, 9), rng.uniform(1.9, 2.3)
    board = _paint(rng, _any_colour(rng), tx.STRIPES, tx.CHECKS, tx.PLANKS, tx.CLOUD)
    posts = [_post(0.22, 4.8, _paint(rng, (0.35, 0.35, 0.38), tx.GRAIN), x) for x in (-length, length)]
    return Obstacle([Part(BOX, (0, 0, (gap + 4.8) / 2), (length, 0.15, (4.8 - gap) / 2), board), *posts], 1.0, length)


# The kinds below appear only in the unseen scenes.


def cactus(rng: Generator) -> Obstacle:
    height, paint = rng.uniform(2, 2.8), _paint(rng, (0.3, 0.5, 0.3), tx.STRIPES)
    parts = [Part(ELLIPSOID, (0, 0, height * 0.8), (0.36, 0.36, height), paint)]
    for side in (-1, 1):
        elbow = rng.uniform(1.3, 2.4)
        parts.append(Part(CYLINDER, (side * 0.45, 0, elbow), (0.18, 0.18, 0.4), paint, pitch=QUARTER))
        parts.append(Part(ELLIPSOID, (side * 0.85, 0, elbow + 0.55), (0.22, 0.22, 0.85), paint))
    return Obstacle(parts, 0.4, 0.7)


def hoodoo(rng: Generator) -> Obstacle:
    radius, height, paint = rng.uniform(0.9, 1.5), rng.uniform(2.2, 3.2), _paint(rng, (0.72, 0.42, 0.26), tx.PLANKS)
    parts = [
        Part(CONE, (0, 0, height), (radius, radius, height), paint),
        Part(ELLIPSOID, (0, 0, height * 1.65), (radius * 0.7, radius * 0.6, 0.45), paint),
    ]
    return Obstacle(parts, radius * 0.9)


def arch(rng: Generator) -> Obstacle:
    length, paint = rng.uniform(2.5, 4), _paint(rng, (0.74, 0.48, 0.3), tx.CLOUD)
    legs = [Part(ELLIPSOID, (x, 0, 1.2), (0.7, 0.7, 2.8), paint) for x in (-length, length)]
    return Obstacle([Part(ELLIPSOID, (0, 0, 3.4), (length + 0.5, 0.7, 1.0), paint), *legs], 0.8, length)


def silo(rng: Generator) -> Obstacle:
    radius, height, paint = rng.uniform(1.1, 2), rng.uniform(4, 7), _paint(rng, (0.68, 0.72, 0.75), tx.PLANKS)
    dome = Part(ELLIPSOID, (0, 0, height), (radius, radius, radius * 0.7), paint)
    return Obstacle([_post(radius, height, paint), dome], radius)


def pylon(rng: Generator) -> Obstacle:
    paint = _paint(rng, (0.6, 0.3, 0.18), tx.GRAIN)
    parts = [Part(BOX, (side * 0.45, 0, 3), (0.12, 0.12, 3), paint, pitch=side * 0.1) for side in (-1, 1)]
    parts += [Part(BOX, (0, 0, z), (0.9, 0.08, 0.08), paint, pitch=0.5 * (-1) ** z) for z in range(1, 6)]
    return Obstacle(parts, 0.3, 0.7)


def pipeline(rng: Generator) -> Obstacle:
    length, height, paint = rng.uniform(4, 8), rng.uniform(1.4, 2), _paint(rng, _any_colour(rng, 0.6), tx.CLOUD)
    supports = [_post(0.2, height, paint, share * length) for share in (-0.9, 0, 0.9)]
    return Obstacle(
        [Part(CYLINDER, (0, 0, height), (0.45, 0.45, length), paint, pitch=QUARTER), *supports], 1.0, length
    )
