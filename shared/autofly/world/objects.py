"""The shapes of the things that can be named. Each function takes the body's paint and gives its parts."""

import math
from collections.abc import Callable

from autofly.world.solids import BOX, CONE, CYLINDER, ELLIPSOID, Paint, Part

RUBBER = Paint((0.08, 0.08, 0.09))
GLASS = Paint((0.17, 0.25, 0.32))
METAL = Paint((0.62, 0.63, 0.66))
LINEN = Paint((0.92, 0.9, 0.85))
QUARTER = math.pi / 2
SIDES = (-1, 1)


def wheels(axles: tuple[float, ...], track: float, radius: float, width: float = 0.13) -> list[Part]:
    return [
        Part(CYLINDER, (x, side * track, radius), (size, size, thickness), paint, roll=QUARTER)
        for x in axles
        for side in (SIDES if track else (0,))
        for size, thickness, paint in ((radius, width, RUBBER), (radius / 2, width + 0.02, METAL))
    ]


def legs(x: float, y: float, height: float, radius: float, paint: Paint) -> list[Part]:
    return [
        Part(CYLINDER, (a * x, b * y, height / 2), (radius, radius, height / 2), paint) for a in SIDES for b in SIDES
    ]


def car(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 0.62), (1.9, 0.85, 0.32), paint),
        Part(BOX, (-0.2, 0, 1.15), (0.9, 0.76, 0.22), GLASS),
        Part(BOX, (0.72, 0, 1.0), (0.3, 0.75, 0.22), GLASS, pitch=-0.7),
        Part(BOX, (-0.2, 0, 1.41), (0.93, 0.79, 0.05), paint),
        Part(BOX, (-0.25, 0, 1.15), (0.07, 0.78, 0.22), paint),
        *(Part(BOX, (1.9, side * 0.58, 0.72), (0.03, 0.16, 0.08), LINEN) for side in SIDES),
        *wheels((-1.2, 1.2), 0.8, 0.36),
    ]


def truck(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (-0.7, 0, 1.8), (1.45, 0.98, 0.95), paint),
        Part(BOX, (1.55, 0, 1.3), (0.6, 0.9, 0.72), paint),
        Part(BOX, (1.68, 0, 1.62), (0.5, 0.92, 0.26), GLASS),
        Part(BOX, (0, 0, 0.7), (2.05, 0.7, 0.15), RUBBER),
        *wheels((-1.4, 1.45), 0.85, 0.48, 0.17),
    ]


def bus(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 1.4), (2.3, 0.9, 1.0), paint),
        *(Part(BOX, (x * 0.86, 0, 1.8), (0.34, 0.92, 0.3), GLASS) for x in range(-2, 3)),
        Part(BOX, (0, 0, 1.75), (2.32, 0.76, 0.4), GLASS),
        *wheels((-1.45, 1.45), 0.83, 0.42),
    ]


def tractor(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0.6, 0, 1.1), (0.95, 0.42, 0.4), paint),
        Part(BOX, (-0.7, 0, 1.2), (0.6, 0.66, 0.42), paint),
        Part(BOX, (-0.7, 0, 1.95), (0.5, 0.52, 0.35), GLASS),
        Part(BOX, (-0.7, 0, 2.36), (0.66, 0.66, 0.08), paint),
        Part(CYLINDER, (0.9, 0.25, 1.9), (0.07, 0.07, 0.45), RUBBER),
        *wheels((-0.75,), 0.88, 0.8, 0.22),
        *wheels((1.15,), 0.62, 0.42),
    ]


def motorcycle(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0.25, 0, 1.0), (0.62, 0.32, 0.38), paint),
        Part(BOX, (-0.65, 0, 1.05), (0.52, 0.22, 0.15), paint, pitch=-0.2),
        Part(BOX, (0, 0, 0.58), (0.35, 0.2, 0.2), METAL),
        Part(BOX, (0.8, 0, 1.05), (0.12, 0.2, 0.5), paint, pitch=0.4),
        Part(CYLINDER, (0.6, 0, 1.55), (0.05, 0.05, 0.5), RUBBER, roll=QUARTER),
        *wheels((-0.95, 1.0), 0, 0.44, 0.11),
    ]


def boat(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 0.5), (2.1, 0.85, 0.55), paint),
        Part(BOX, (-0.6, 0, 0.75), (1.2, 0.7, 0.25), paint),
        Part(CYLINDER, (0.6, 0, 2.1), (0.06, 0.06, 1.2), METAL),
        Part(CONE, (-0.1, 0, 2.2), (0.7, 0.7, 1.0), LINEN),
    ]


def chair(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 0.85), (0.48, 0.48, 0.08), paint),
        Part(BOX, (-0.44, 0, 1.5), (0.06, 0.48, 0.38), paint),
        *(Part(BOX, (-0.44, side * 0.41, 1.0), (0.06, 0.07, 0.2), paint) for side in SIDES),
        *legs(0.41, 0.41, 0.8, 0.07, paint),
    ]


def table(paint: Paint) -> list[Part]:
    return [Part(BOX, (0, 0, 1.2), (0.75, 1.2, 0.1), paint), *legs(0.62, 1.05, 1.1, 0.09, paint)]


def sofa(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 0.38), (0.6, 1.3, 0.26), paint),
        Part(BOX, (-0.5, 0, 0.95), (0.17, 1.3, 0.42), paint, pitch=0.12),
        *(Part(CYLINDER, (0, side * 1.3, 0.78), (0.26, 0.26, 0.62), paint, pitch=QUARTER) for side in SIDES),
        *(Part(ELLIPSOID, (0.1, side * 0.53, 0.66), (0.52, 0.54, 0.16), paint) for side in SIDES),
        *legs(0.5, 1.2, 0.14, 0.07, RUBBER),
    ]


def bed(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0.3, 0, 0.52), (1.1, 0.95, 0.28), paint),
        Part(BOX, (-1.05, 0, 0.55), (0.3, 0.92, 0.22), LINEN),
        Part(BOX, (-1.42, 0, 0.8), (0.07, 0.98, 0.8), paint),
        *(Part(ELLIPSOID, (-1.05, side * 0.45, 0.92), (0.28, 0.4, 0.18), LINEN) for side in SIDES),
        *legs(1.3, 0.85, 0.3, 0.08, paint),
    ]


def bench(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 0.65), (0.36, 1.35, 0.07), paint),
        *(Part(BOX, (-0.38, 0, z), (0.04, 1.35, 0.11), paint) for z in (0.98, 1.34)),
        *(Part(BOX, (-0.44, side * 1.1, 1.0), (0.04, 0.06, 0.42), RUBBER) for side in SIDES),
        *(Part(BOX, (0, side * 1.1, 0.3), (0.36, 0.07, 0.3), RUBBER) for side in SIDES),
    ]


def horse(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 1.42), (1.05, 0.4, 0.45), paint),
        Part(ELLIPSOID, (0.95, 0, 1.9), (0.62, 0.2, 0.27), paint, pitch=0.95),
        Part(ELLIPSOID, (1.42, 0, 2.22), (0.42, 0.16, 0.19), paint, pitch=-0.6),
        Part(BOX, (0.8, 0, 2.08), (0.42, 0.05, 0.1), RUBBER, pitch=0.95),
        Part(ELLIPSOID, (-1.12, 0, 1.15), (0.11, 0.1, 0.52), RUBBER),
        *legs(0.68, 0.2, 1.25, 0.095, paint),
    ]


def dog(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 0.72), (0.78, 0.3, 0.3), paint),
        Part(ELLIPSOID, (0.78, 0, 1.1), (0.3, 0.27, 0.28), paint),
        Part(BOX, (1.1, 0, 1.03), (0.17, 0.11, 0.1), paint),
        Part(ELLIPSOID, (1.28, 0, 1.08), (0.07, 0.08, 0.07), RUBBER),
        *(Part(CONE, (0.72, side * 0.17, 1.45), (0.11, 0.11, 0.17), paint) for side in SIDES),
        Part(ELLIPSOID, (-0.85, 0, 1.05), (0.07, 0.07, 0.32), paint, pitch=0.5),
        *legs(0.48, 0.17, 0.62, 0.085, paint),
    ]


def elephant(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 1.65), (1.3, 0.82, 0.85), paint),
        Part(ELLIPSOID, (1.35, 0, 2.0), (0.55, 0.5, 0.58), paint),
        Part(CYLINDER, (1.88, 0, 1.2), (0.16, 0.16, 0.72), paint, pitch=0.12),
        *(Part(ELLIPSOID, (1.1, side * 0.82, 2.0), (0.1, 0.46, 0.58), paint, yaw=side * 0.4) for side in SIDES),
        *(Part(CONE, (1.95, side * 0.3, 1.5), (0.09, 0.09, 0.36), LINEN, pitch=-1.9) for side in SIDES),
        *legs(0.75, 0.45, 1.3, 0.27, paint),
    ]


def duck(paint: Paint) -> list[Part]:
    return [
        Part(ELLIPSOID, (0, 0, 0.52), (0.9, 0.62, 0.54), paint),
        Part(ELLIPSOID, (0.5, 0, 1.32), (0.4, 0.38, 0.4), paint),
        Part(ELLIPSOID, (0.98, 0, 1.25), (0.28, 0.2, 0.09), Paint((0.95, 0.55, 0.1))),
        Part(CONE, (-0.88, 0, 0.85), (0.26, 0.26, 0.3), paint, pitch=0.9),
        *(Part(ELLIPSOID, (0.74, side * 0.25, 1.47), (0.06, 0.06, 0.06), RUBBER) for side in SIDES),
    ]


def barrel(paint: Paint) -> list[Part]:
    return [
        Part(CYLINDER, (0, 0, 0.78), (0.56, 0.56, 0.78), paint),
        *(Part(CYLINDER, (0, 0, z), (0.6, 0.6, 0.045), RUBBER) for z in (0.42, 1.14)),
    ]


def cone(paint: Paint) -> list[Part]:
    return [
        Part(CONE, (0, 0, 1.0), (0.58, 0.58, 0.9), paint),
        Part(CYLINDER, (0, 0, 1.05), (0.31, 0.31, 0.1), LINEN),
        Part(BOX, (0, 0, 0.06), (0.68, 0.68, 0.06), paint),
    ]


def tent(paint: Paint) -> list[Part]:
    return [
        Part(BOX, (0, 0, 0), (1.4, 1.15, 1.15), paint, roll=math.pi / 4),
        Part(BOX, (0, 0, 0), (1.42, 0.55, 0.55), RUBBER, roll=math.pi / 4),
        *(Part(CYLINDER, (side * 1.43, 0, 0.95), (0.04, 0.04, 0.95), METAL) for side in SIDES),
    ]


def umbrella(paint: Paint) -> list[Part]:
    return [
        Part(CONE, (0, 0, 2.15), (1.25, 1.25, 0.35), paint),
        Part(CYLINDER, (0, 0, 1.74), (1.25, 1.25, 0.07), paint),
        Part(CYLINDER, (0, 0, 0.9), (0.06, 0.06, 0.9), METAL),
        Part(CYLINDER, (0, 0, 0.07), (0.35, 0.35, 0.07), RUBBER),
    ]


def ball(paint: Paint) -> list[Part]:
    return [Part(ELLIPSOID, (0, 0, 0.75), (0.75, 0.75, 0.75), paint)]


SHAPES: dict[str, Callable[[Paint], list[Part]]] = {
    shape.__name__: shape
    for group in (
        (car, truck, bus, tractor, motorcycle, boat),
        (chair, table, sofa, bed, bench),
        (horse, dog, elephant, duck),
        (barrel, cone, tent, umbrella, ball),
    )
    for shape in group
}
