"""The shapes of the `open` suite. No training shows one of them, or uses its name."""

import math
from collections.abc import Callable

from autofly.world.objects import GLASS, LINEN, METAL, QUARTER, RUBBER, SIDES, legs, wheels
from autofly.world.solids import BOX, CONE, CYLINDER, ELLIPSOID, Paint, Part

WOOD = Paint((0.3, 0.19, 0.1))


def _ring(x: float, z: float, radius: float, paint: Paint) -> list[Part]:
    """An upright handle."""
    turns = [step * math.tau / 10 for step in range(10)]
    half = (0.08, 0.08, radius * 0.36)
    return [
        Part(CYLINDER, (x + radius * math.cos(t), 0, z + radius * math.sin(t)), half, paint, pitch=t) for t in turns
    ]


def airplane(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 1.15), (2.0, 0.38, 0.42), paint),
        Part(ELLIPSOID, (0.85, 0, 1.42), (0.5, 0.24, 0.24), GLASS),
        *(Part(BOX, (0.15, s * 1.05, 1.15), (0.42, 1.0, 0.06), paint, yaw=s * 0.2, roll=-s * 0.14) for s in SIDES),
        Part(BOX, (-1.7, 0, 1.3), (0.22, 0.75, 0.04), paint),
        Part(BOX, (-1.68, 0, 1.7), (0.26, 0.05, 0.5), paint, pitch=0.4),
        Part(BOX, (2.0, 0, 1.15), (0.03, 0.07, 0.65), RUBBER, roll=0.5),
        *(Part(CYLINDER, (0.5, side * 0.55, 0.6), (0.04, 0.04, 0.45), METAL) for side in SIDES),
        *wheels((0.5,), 0.55, 0.22, 0.07),
    ]


def helicopter(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0.55, 0, 1.1), (1.1, 0.6, 0.68), paint),
        Part(ELLIPSOID, (1.08, 0, 1.22), (0.6, 0.5, 0.46), GLASS),
        Part(CYLINDER, (-1.05, 0, 1.32), (0.14, 0.14, 0.95), paint, pitch=QUARTER),
        Part(BOX, (-1.95, 0, 1.58), (0.15, 0.04, 0.42), paint, pitch=0.4),
        Part(CYLINDER, (0.45, 0, 1.92), (0.08, 0.08, 0.22), RUBBER),
        *(Part(BOX, (0.45, 0, 2.15), (1.8, 0.1, 0.035), RUBBER, yaw=yaw) for yaw in (0.5, 0.5 + QUARTER)),
        *(Part(BOX, (0.55, side * 0.55, 0.06), (1.0, 0.05, 0.05), RUBBER) for side in SIDES),
        *(Part(CYLINDER, (x, s * 0.48, 0.36), (0.04, 0.04, 0.32), RUBBER) for x in (0.1, 1.0) for s in SIDES),
    ]


def rocket(paint: Paint) -> list[Part]:
    turns = [step * QUARTER for step in range(4)]
    return [
        Part(ELLIPSOID, (0, 0, 1.65), (0.52, 0.52, 1.35), paint),
        Part(CONE, (0, 0, 2.95), (0.36, 0.36, 0.4), LINEN),
        Part(CONE, (0, 0, 0.45), (0.36, 0.36, 0.3), RUBBER),
        *(Part(BOX, (0.62 * math.cos(t), 0.62 * math.sin(t), 0.55), (0.2, 0.04, 0.55), paint, t, 0.5) for t in turns),
        *(Part(CYLINDER, (0, 0, 2.0), (0.2, 0.2, 0.51), GLASS, t, QUARTER) for t in turns[:2]),
    ]


def locomotive(paint: Paint) -> list[Part]:
    return [
        Part(CYLINDER, (0.55, 0, 1.35), (0.58, 0.58, 1.2), paint, pitch=QUARTER),
        Part(CYLINDER, (1.75, 0, 1.35), (0.5, 0.5, 0.06), RUBBER, pitch=QUARTER),
        Part(BOX, (-1.25, 0, 1.5), (0.62, 0.7, 0.75), paint),
        Part(BOX, (-1.25, 0, 1.8), (0.36, 0.72, 0.26), GLASS),
        Part(BOX, (-1.25, 0, 2.3), (0.76, 0.8, 0.06), RUBBER),
        Part(CONE, (1.3, 0, 2.0), (0.32, 0.32, 0.6), RUBBER, pitch=math.pi),
        Part(ELLIPSOID, (0.3, 0, 1.95), (0.24, 0.24, 0.3), METAL),
        Part(BOX, (0, 0, 0.7), (1.95, 0.66, 0.1), RUBBER),
        Part(BOX, (1.95, 0, 0.4), (0.08, 0.66, 0.36), paint, pitch=0.6),
        *wheels((-1.3, -0.25, 0.8), 0.7, 0.48, 0.07),
    ]


def giraffe(paint: Paint) -> list[Part]:
    spots = ((-0.35, 1.62), (0.0, 1.5), (0.1, 1.8), (0.36, 1.62))
    return [
        Part(ELLIPSOID, (0, 0, 1.62), (0.72, 0.32, 0.38), paint, pitch=0.25),
        Part(CYLINDER, (0.75, 0, 2.5), (0.14, 0.14, 0.85), paint, pitch=-0.35),
        Part(ELLIPSOID, (1.2, 0, 3.3), (0.34, 0.14, 0.16), paint, pitch=-0.3),
        *(Part(CYLINDER, (1.02, side * 0.08, 3.53), (0.03, 0.03, 0.12), WOOD) for side in SIDES),
        *(Part(ELLIPSOID, (x, 0, z), (0.12, 0.33, 0.11), WOOD) for x, z in spots),
        *(Part(ELLIPSOID, (0.75 + 0.36 * up, 0, 2.5 + up), (0.1, 0.16, 0.1), WOOD) for up in (-0.35, 0.0, 0.35)),
        Part(CYLINDER, (-0.74, 0, 1.15), (0.03, 0.03, 0.35), WOOD),
        *legs(0.45, 0.18, 1.5, 0.07, paint),
    ]


def turtle(paint: Paint) -> list[Part]:
    plates = [(0.62 * math.cos(step * math.tau / 7), 0.5 * math.sin(step * math.tau / 7), 0.98) for step in range(7)]
    return [
        Part(ELLIPSOID, (0, 0, 0.7), (1.15, 0.95, 0.66), paint),
        Part(ELLIPSOID, (0, 0, 0.5), (1.28, 1.06, 0.14), WOOD),
        *(Part(ELLIPSOID, centre, (0.34, 0.3, 0.26), WOOD) for centre in plates),
        Part(CYLINDER, (1.25, 0, 0.72), (0.17, 0.17, 0.35), paint, pitch=-1.0),
        Part(ELLIPSOID, (1.62, 0, 0.95), (0.34, 0.24, 0.23), paint),
        *(Part(ELLIPSOID, (1.72, side * 0.19, 1.03), (0.05, 0.05, 0.05), RUBBER) for side in SIDES),
        *legs(0.72, 0.7, 0.5, 0.21, paint),
    ]


def mushroom(paint: Paint) -> list[Part]:
    spots = [(0.78 * math.cos(step * math.tau / 7), 0.78 * math.sin(step * math.tau / 7), 1.78) for step in range(7)]
    return [
        Part(ELLIPSOID, (0, 0, 1.55), (1.1, 1.1, 0.55), paint),
        Part(ELLIPSOID, (0, 0, 0.6), (0.36, 0.36, 0.95), LINEN),
        *(Part(ELLIPSOID, centre, (0.17, 0.17, 0.17), LINEN) for centre in (*spots, (0, 0, 1.98))),
    ]


def teapot(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 0.75), (0.9, 0.9, 0.75), paint),
        Part(CYLINDER, (0, 0, 0.08), (0.55, 0.55, 0.08), paint),
        Part(ELLIPSOID, (0, 0, 1.45), (0.48, 0.48, 0.16), paint),
        Part(ELLIPSOID, (0, 0, 1.68), (0.13, 0.13, 0.13), LINEN),
        Part(CONE, (1.15, 0, 1.08), (0.28, 0.28, 0.68), paint, pitch=-0.8),
        *_ring(-1.05, 0.9, 0.42, paint),
    ]


def bottle(paint: Paint) -> list[Part]:
    return [
        Part(CYLINDER, (0, 0, 0.75), (0.45, 0.45, 0.75), paint),
        Part(CYLINDER, (0, 0, 0.8), (0.46, 0.46, 0.25), LINEN),
        Part(ELLIPSOID, (0, 0, 1.5), (0.45, 0.45, 0.5), paint),
        Part(CYLINDER, (0, 0, 2.2), (0.16, 0.16, 0.35), paint),
        Part(CYLINDER, (0, 0, 2.6), (0.18, 0.18, 0.08), METAL),
    ]


def robot(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 1.45), (0.32, 0.48, 0.5), paint),
        Part(BOX, (0, 0, 1.5), (0.34, 0.26, 0.2), METAL),
        Part(CYLINDER, (0, 0, 2.0), (0.12, 0.12, 0.1), RUBBER),
        Part(BOX, (0, 0, 2.32), (0.28, 0.33, 0.25), paint),
        Part(CYLINDER, (0, 0, 2.72), (0.03, 0.03, 0.18), METAL),
        *(Part(CYLINDER, (0, s * 0.15, 2.37), (0.09, 0.09, 0.3), LINEN, pitch=QUARTER) for s in SIDES),
        *(Part(CYLINDER, (0.1, s * 0.68, 1.45), (0.11, 0.11, 0.45), METAL, pitch=0.3, roll=-s * 0.25) for s in SIDES),
        *(Part(ELLIPSOID, (0.24, side * 0.8, 0.98), (0.15, 0.15, 0.15), paint) for side in SIDES),
        *(Part(CYLINDER, (0, side * 0.26, 0.55), (0.15, 0.15, 0.42), METAL) for side in SIDES),
        *(Part(BOX, (0.1, side * 0.26, 0.1), (0.32, 0.19, 0.1), paint) for side in SIDES),
    ]


def guitar(paint: Paint) -> list[Part]:
    return [
        *(Part(CYLINDER, (0, 0, z), (r, r, 0.17), paint, pitch=QUARTER) for z, r in ((0.65, 0.65), (1.35, 0.48))),
        Part(CYLINDER, (0, 0, 1.15), (0.19, 0.19, 0.18), RUBBER, pitch=QUARTER),
        Part(BOX, (0, 0, 0.55), (0.19, 0.22, 0.05), WOOD),
        Part(BOX, (0, 0, 2.1), (0.07, 0.09, 0.72), WOOD),
        Part(BOX, (0, 0, 2.95), (0.06, 0.14, 0.2), paint),
    ]


def windmill(paint: Paint) -> list[Part]:
    turns = [QUARTER * (step + 0.5) for step in range(4)]
    return [
        Part(CONE, (0, 0, 1.45), (0.8, 0.8, 1.45), paint),
        Part(CYLINDER, (0, 0, 1.5), (0.48, 0.48, 0.75), paint),
        Part(CONE, (0, 0, 2.55), (0.58, 0.58, 0.32), WOOD),
        Part(BOX, (0.62, 0, 0.3), (0.14, 0.18, 0.3), WOOD),
        Part(CYLINDER, (0.55, 0, 2.15), (0.09, 0.09, 0.25), WOOD, pitch=QUARTER),
        *(
            Part(BOX, (0.75, 0.75 * math.sin(t), 2.15 + 0.75 * math.cos(t)), (0.03, 0.15, 0.65), LINEN, roll=t)
            for t in turns
        ),
    ]


SHAPES: dict[str, Callable[[Paint], list[Part]]] = {
    shape.__name__: shape
    for group in (
        (airplane, helicopter, rocket, locomotive, giraffe, turtle),
        (mushroom, teapot, bottle, robot, guitar, windmill),
    )
    for shape in group
}
