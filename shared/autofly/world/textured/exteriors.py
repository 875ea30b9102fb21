"""Random streets, and open terrain with trees, slopes and the embedded world's obstacles."""

import math
from dataclasses import replace

import numpy as np

from autofly.world import obstacles, targets, textures, variety
from autofly.world.solids import BOX, CYLINDER, ELLIPSOID, Paint, Part
from autofly.world.textured.builder import SceneBuilder, TexturedScene, create_box

STREET_HALF_LENGTH = 70.0
VEHICLES = tuple(target for target in targets.TRAINABLE if target.category in ("car", "truck", "bus", "motorcycle"))
OBSTACLE_FACTORIES = (
    *(obstacles.pillar, obstacles.boxes, obstacles.rock, obstacles.wall, obstacles.low_wall, obstacles.hoarding),
    *(variety.monolith, variety.pole, variety.pile, variety.tangle, variety.span, variety.slab),
)


def _add_tree(builder: SceneBuilder, north: float, east: float, bark: Paint) -> None:
    rng = builder.rng
    height, radius, crown_radius = rng.uniform(3.5, 12), builder.sample_length(0.05, 0.45), rng.uniform(1.2, 3.2)
    lean = rng.normal(0, 0.05)
    parts = [Part(CYLINDER, (0, 0, height / 2), (radius, radius, height / 2), bark, pitch=lean)]
    for _ in range(rng.integers(6)):
        yaw, pitch, length = rng.uniform(0, math.tau), rng.uniform(0.4, 1.3), rng.uniform(0.5, 1.5)
        offset = length * math.sin(pitch)
        center = (offset * math.cos(yaw), offset * math.sin(yaw), height * rng.uniform(0.45, 0.9))
        parts.append(Part(CYLINDER, center, (radius * 0.3, radius * 0.3, length), bark, yaw, -pitch))
    builder.add_parts(parts, north, east)
    if rng.random() < 0.9:
        radii = (crown_radius, crown_radius, height * rng.uniform(0.25, 0.5))
        builder.add_foliage((north, east, height * 0.9), radii, rng.uniform(0.15, 0.35), 2500)


def _add_bush(builder: SceneBuilder, north: float, east: float) -> None:
    radius, height = builder.sample_length(0.4, 2), builder.sample_length(0.25, 1.6)
    builder.add_foliage((north, east, height * 0.6), (radius, radius, height), 0.05 + 0.07 * radius, 1500)


def _add_signpost(builder: SceneBuilder, north: float, east: float) -> None:
    height, radius, size = builder.sample_length(1, 8), builder.sample_length(0.025, 0.12), builder.rng.uniform(0, 0.5)
    pole = Part(CYLINDER, (0, 0, height / 2), (radius, radius, height / 2), builder.sample_material(0.9))
    sign = create_box((-0.02, -size, height - size), (0.02, size, height + size), builder.sample_material())
    builder.add_parts([pole, sign], north, east, builder.rng.normal(0, 0.4))


def _add_fence(builder: SceneBuilder, north: float, east: float, yaw: float) -> None:
    rng = builder.rng
    length, height, material = rng.uniform(1.5, 10), rng.uniform(0.7, 2.2), builder.sample_material()
    if rng.random() < 0.4:
        parts = [create_box((-length, -0.12, 0), (length, 0.12, height), material)]
    else:
        posts = np.arange(-length, length, builder.sample_length(0.2, 2.5)).tolist()
        parts = [create_box((x, -0.03, 0), (x + 0.07, 0.03, height), material) for x in posts]
        for z in (height / 2, height - 0.1):
            parts.append(create_box((-length, -0.03, z), (length, 0.03, z + rng.uniform(0.04, 0.3)), material))
    builder.add_parts(parts, north, east, yaw)


def _add_vehicle(builder: SceneBuilder, north: float, east: float, yaw: float) -> None:
    """Add a vehicle, or a mesh of a vehicle's size."""
    rng = builder.rng
    if rng.random() < 0.45:
        builder.add_mesh(builder.assets.objects, (north, east, 0), rng.uniform(2, 4.5), yaw)
    else:
        builder.add_parts(targets.build(rng, VEHICLES[rng.integers(len(VEHICLES))]), north, east, yaw)


def _add_building(builder: SceneBuilder, north: float, east: float, yaw: float, length: float) -> None:
    """Add a building whose facade is centered on (`north`, `east`) and faces along its own y axis."""
    rng = builder.rng
    height, facade = builder.sample_length(3.5, 22), builder.sample_material(0.4, 3)
    parts = [create_box((-length / 2, -10, 0), (length / 2, 0, height), facade)]
    glass = replace(builder.sample_poster_material(9), colour=(0.2, 0.23, 0.27), contrast=0.6)
    spacing, sill_depth = rng.uniform(1.8, 3.5), float(rng.choice([0.08, 0.08, 0.9]))
    width = spacing * rng.uniform(0.35, 0.9)
    for x in np.arange(0.5 - length / 2, length / 2 - width, spacing).tolist():
        for z in np.arange(0.9, height - 1.8, 3).tolist():
            parts.append(create_box((x, 0, z), (x + width, 0.02, z + 1.6), glass))
            parts.append(create_box((x - 0.1, 0, z - 0.15), (x + width + 0.1, sill_depth, z), facade))
    builder.add_parts(parts, north, east, yaw)


def _add_roadside(builder: SceneBuilder, sign: int, half_width: float) -> None:
    """Add the sidewalk and all that stands beside the road, on the east if `sign` is 1 and on the west if it is -1."""
    rng = builder.rng
    setback, bark = half_width + builder.sample_length(1.2, 8), builder.sample_photo_material(1)
    lower, upper = (-STREET_HALF_LENGTH, sign * half_width, -1), (STREET_HALF_LENGTH, sign * setback, 0.12)
    builder.add_parts([create_box(lower, upper, builder.sample_photo_material())])
    building_probability, north = rng.uniform(-0.2, 1.3), -STREET_HALF_LENGTH
    while north < STREET_HALF_LENGTH:
        length = rng.uniform(6, 20)
        east = sign * (setback + rng.exponential(1.5))
        if rng.random() < building_probability:
            _add_building(builder, north + length / 2, east, math.pi if sign > 0 else 0, length)
        else:
            for _ in range(rng.integers(4)):
                _add_tree(builder, north + rng.uniform(0, length), east + sign * rng.uniform(0, 5), bark)
                _add_bush(builder, north + rng.uniform(0, length), east)
            if rng.random() < 0.5:
                _add_fence(builder, north + length / 2, sign * setback, 0)
        north += length + rng.exponential(1)
    for north in rng.uniform(-50, 50, rng.integers(18)).tolist():
        east, choice = sign * rng.uniform(half_width, setback), rng.random()
        if choice < 0.4:
            _add_signpost(builder, north, east)
        elif choice < 0.6:
            _add_tree(builder, north, east, bark)
        elif choice < 0.8:
            builder.add_pedestrian(north, east)
        else:
            builder.add_mesh(builder.assets.obstacles + builder.assets.objects, (north, east, 0.1), rng.uniform(0.8, 2))


def generate_street(builder: SceneBuilder) -> TexturedScene:
    """Return a straight road that runs north through the origin."""
    rng = builder.rng
    half_width = builder.sample_length(2, 9)
    for sign in (-1, 1):
        _add_roadside(builder, sign, half_width)
    paint, dash_length = Paint((0.85, 0.85, 0.8)), float(rng.choice([2, 3, 6]))
    for east in np.arange(0.3 - half_width, half_width, rng.uniform(2.8, 7)).tolist():
        dashes = range(-60, 60, 6)
        builder.add_parts([create_box((x, east, -1), (x + dash_length, east + 0.14, 0.004), paint) for x in dashes])
    for north in rng.uniform(-45, 45, rng.integers(18)).tolist():
        yaw = rng.integers(2) * math.pi + rng.normal(0, 0.08) + (rng.random() < 0.1) * math.pi / 2
        _add_vehicle(builder, north, rng.uniform(1 - half_width, half_width - 1), yaw)
    for _ in range(rng.integers(3)):
        builder.add_pedestrian(rng.uniform(-25, 25), rng.uniform(-half_width, half_width))
    gray = rng.uniform(0.25, 0.6)
    asphalt = replace(builder.sample_photo_material(), colour=(gray, gray, gray), contrast=rng.uniform(0.05, 0.7))
    return TexturedScene(
        solids=builder.assemble_solids(asphalt),
        meshes=builder.meshes,
        ceiling_light=None,
        camera_bounds=((-25, -half_width - 1, 0.7), (25, half_width + 1, 3)),
        headings=(0.0, math.pi),
    )


def _add_terrain_obstacle(builder: SceneBuilder, north: float, east: float) -> None:
    rng = builder.rng
    choice, yaw = rng.random(), rng.uniform(0, math.tau)
    if choice < 0.45:
        material = builder.sample_material(0.15, 2)
        parts = OBSTACLE_FACTORIES[rng.integers(len(OBSTACLE_FACTORIES))](rng).parts
        builder.add_parts([replace(part, paint=material) for part in parts], north, east, yaw)
    elif choice < 0.75:
        builder.add_mesh(builder.assets.obstacles + builder.assets.objects, (north, east, 0), rng.uniform(1, 4))
    elif choice < 0.85:
        _add_fence(builder, north, east, yaw)
    elif choice < 0.9:
        _add_signpost(builder, north, east)
    elif choice < 0.97:
        builder.add_pedestrian(north, east)
    else:
        _add_building(builder, north, east, yaw, rng.uniform(4, 12))


def generate_terrain(builder: SceneBuilder) -> TexturedScene:
    """Return a field, a yard or a forest around the origin, often with hills and ramps."""
    rng = builder.rng
    ground, barks = builder.sample_photo_material(3), [builder.sample_photo_material(1) for _ in range(2)]
    tree_fraction = float(np.clip(rng.uniform(-0.2, 1.4), 0, 1))
    for north, east in rng.normal(0, 15, (int(builder.sample_length(15, 150)), 2)).tolist():
        if rng.random() >= tree_fraction:
            _add_terrain_obstacle(builder, north, east)
        elif rng.random() < 0.7:
            _add_tree(builder, north, east, barks[rng.integers(2)])
        else:
            _add_bush(builder, north, east)
    for north, east in rng.normal(0, 22, (rng.choice([0, 0, 2, 5]), 2)).tolist():
        radius = rng.uniform(6, 25)
        hill = Part(ELLIPSOID, (0, 0, -0.3 * radius), (1.5 * radius, radius, rng.uniform(0.35, 0.55) * radius), ground)
        ramp = Part(BOX, (0, 0, -3), (radius, radius, 3), ground, pitch=rng.uniform(0.05, 0.3))
        builder.add_parts([hill if rng.random() < 0.7 else ramp], north, east, rng.uniform(0, math.tau))
    if rng.random() < 0.3:
        path = replace(builder.sample_photo_material(), texture=textures.GRAIN, contrast=0.2)
        builder.add_parts([create_box((-60, -1, -1), (60, rng.uniform(0, 2), 0.004), path)], yaw=rng.uniform(0, 3))
    return TexturedScene(
        solids=builder.assemble_solids(ground),
        meshes=builder.meshes,
        ceiling_light=None,
        camera_bounds=((-18, -18, 0.5), (18, 18, 4.5)),
    )
