"""Random rooms and corridors, with doorways, windows, furniture and clutter.

A wall's contents are built in the wall's frame: x runs along the wall, y points into the room, and z is up.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from autofly.world import objects, textures
from autofly.world.solids import BOX, CONE, CYLINDER, ELLIPSOID, Paint, Part, Vector
from autofly.world.textured.builder import SceneBuilder, TexturedScene, create_box, make_emissive


@dataclass
class _Frame:
    """A local frame on the floor, and the parts that have been built in it."""

    builder: SceneBuilder
    north: float
    east: float
    yaw: float
    parts: list[Part] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.builder.add_parts(self.parts, self.north, self.east, self.yaw)

    def add_box(self, lower: Vector, upper: Vector, material: Paint) -> None:
        self.parts.append(create_box(lower, upper, material))

    def add_mesh(self, position: Vector, size: float, yaw: float | None = None) -> None:
        x, y, z = position
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        world_position = (self.north + x * cos - y * sin, self.east + x * sin + y * cos, z)
        self.builder.add_mesh(
            self.builder.assets.objects, world_position, size, None if yaw is None else yaw + self.yaw
        )

    def add_clutter(self, lower: Vector, upper: Vector, density: float) -> None:
        """Add about `density` small items per meter, standing on the bottom of the box from `lower` to `upper`."""
        builder, rng = self.builder, self.builder.rng
        for _ in range(rng.poisson(density * (upper[0] - lower[0]))):
            x, y = rng.uniform(lower[0], upper[0]), rng.uniform(lower[1], upper[1])
            height = (upper[2] - lower[2]) * builder.sample_length(0.15, 1)
            if rng.random() < 0.12:
                self.add_mesh((x, y, lower[2]), height * 1.2)
                continue
            kind = int(rng.choice([BOX, BOX, BOX, CYLINDER, CYLINDER, ELLIPSOID, CONE]))
            width = builder.sample_length(0.025, 0.2)
            half = (width, builder.sample_length(0.02, 0.15) if kind == BOX else width, height / 2)
            material = builder.sample_material(0.6, 0.3)
            self.parts.append(Part(kind, (x, y, lower[2] + height / 2), half, material, rng.normal(0, 0.5)))


def _add_cabinet(frame: _Frame, lower: Vector, upper: Vector, material: Paint) -> None:
    """Add a box with doors and handles on its front."""
    builder = frame.builder
    frame.add_box(lower, upper, material)
    columns = np.linspace(lower[0], upper[0], 1 + math.ceil((upper[0] - lower[0]) / 0.55)).tolist()
    rows = np.linspace(lower[2] + 0.05, upper[2], 1 + builder.rng.choice([1, 1, 2, 4])).tolist()
    handle = Paint(builder.sample_color(0.2))
    for left, right in pairwise(columns):
        for bottom, top in pairwise(rows):
            front = upper[1] + 0.025
            frame.add_box((left + 0.015, upper[1], bottom + 0.015), (right - 0.015, front, top - 0.015), material)
            middle = (bottom + top) / 2
            frame.add_box((left + 0.06, front, middle - 0.04), (left + 0.08, front + 0.03, middle + 0.04), handle)


def _add_counter(frame: _Frame, left: float, right: float) -> None:
    builder, rng = frame.builder, frame.builder.rng
    material, depth, height = builder.sample_material(), rng.uniform(0.4, 0.7), rng.uniform(0.55, 1.0)
    _add_cabinet(frame, (left, 0, 0), (right, depth, height), material)
    frame.add_box((left, 0, height), (right, depth + 0.04, height + 0.04), builder.sample_material())
    frame.add_clutter((left, 0.1, height + 0.04), (right, depth - 0.1, height + 0.5), rng.uniform(0, 6))
    if rng.random() < 0.6:
        _add_cabinet(frame, (left, 0, rng.uniform(1.35, 1.6)), (right, 0.35, rng.uniform(2, 2.3)), material)


def _add_wardrobe(frame: _Frame, left: float, right: float) -> None:
    rng = frame.builder.rng
    upper = (min(right, left + 1.2), rng.uniform(0.4, 0.8), rng.uniform(1.2, 2.2))
    _add_cabinet(frame, (left, 0, 0), upper, frame.builder.sample_material())


def _add_shelves(frame: _Frame, left: float, right: float) -> None:
    builder, rng = frame.builder, frame.builder.rng
    material, depth, spacing = builder.sample_material(), rng.uniform(0.25, 0.5), rng.uniform(0.28, 0.5)
    levels = np.arange(0.08, rng.uniform(1.1, 2.3), spacing).tolist()
    for x in (left, right - 0.03):
        frame.add_box((x, 0, 0), (x + 0.03, depth, levels[-1]), material)
    book_materials = [builder.sample_material(0.8, 0.2) for _ in range(8)]
    for level in levels:
        frame.add_box((left, 0, level - 0.03), (right, depth, level), material)
        if rng.random() < 0.5:
            frame.add_clutter((left, 0.1, level), (right, depth - 0.05, level + spacing - 0.04), 6)
            continue
        for x in np.arange(left + 0.03, rng.uniform(left, right + 1), 0.055).clip(max=right - 0.06).tolist():
            upper = (x + 0.05, depth * rng.uniform(0.7, 0.95), level + spacing * rng.uniform(0.55, 0.85))
            frame.add_box((x, 0, level), upper, book_materials[rng.integers(8)])


def _add_table(frame: _Frame, left: float, right: float) -> None:
    builder, rng = frame.builder, frame.builder.rng
    material, depth = builder.sample_material(), rng.uniform(0.55, 1.1)
    height = float(rng.choice([0.45, 0.75, 0.75]))
    frame.add_box((left, 0, height - 0.04), (right, depth, height), material)
    for x in (left + 0.03, right - 0.08):
        for y in (0.03, depth - 0.08):
            frame.add_box((x, y, 0), (x + 0.05, y + 0.05, height - 0.04), material)
    frame.add_clutter((left, 0.1, height), (right, depth - 0.1, height + 0.45), rng.uniform(0, 7))
    chair = objects.chair(builder.sample_material())
    for x in rng.uniform(left, right, rng.integers(3)).tolist():
        _add_scaled(frame, chair, x, depth + rng.uniform(-0.1, 0.4), 0.95, -math.pi / 2 + rng.normal(0, 0.5))


def _add_scaled(frame: _Frame, parts: list[Part], x: float, y: float, height: float, yaw: float) -> None:
    """Add one of the embedded world's objects at (`x`, `y`), scaled to `height`."""
    scale = height / max(part.centre[2] + part.half[2] for part in parts)
    cos, sin = scale * math.cos(yaw), scale * math.sin(yaw)
    for part in parts:
        (part_x, part_y, part_z), (half_x, half_y, half_z) = part.centre, part.half
        center = (x + part_x * cos - part_y * sin, y + part_x * sin + part_y * cos, part_z * scale)
        half = (half_x * scale, half_y * scale, half_z * scale)
        frame.parts.append(replace(part, centre=center, half=half, yaw=part.yaw + yaw))


def _add_upholstery(frame: _Frame, left: float, right: float) -> None:
    """Add a sofa or a bed, with cushions."""
    builder, rng = frame.builder, frame.builder.rng
    fabric, is_bed, height = builder.sample_material(0.4, 0.6), rng.random() < 0.45, rng.uniform(0.4, 0.6)
    depth = 2.0 if is_bed else 0.9
    frame.add_box((left, 0, 0.05), (right, depth, height), fabric)
    frame.add_box((left, 0, 0), (right, 0.2, height + rng.uniform(0.3, 0.6)), fabric)
    half = ((right - left) * 0.55, depth * 0.55, 0.12)
    frame.parts.append(Part(ELLIPSOID, ((left + right) / 2, depth / 2, height - 0.02), half, fabric))
    for x in () if is_bed else (left, right):
        frame.parts.append(Part(CYLINDER, (x, depth / 2, height), (0.17, 0.17, depth / 2), fabric, roll=math.pi / 2))
    for x in rng.uniform(left + 0.2, right - 0.2, rng.integers(1, 5)).tolist():
        cushion = (x, rng.uniform(0.25, 0.45), height + 0.2)
        material = builder.sample_material(0.5, 0.4)
        frame.parts.append(Part(ELLIPSOID, cushion, (0.3, 0.1, 0.22), material, rng.normal(0, 0.3), roll=-0.4))


def _add_furniture_mesh(frame: _Frame, left: float, right: float) -> None:
    rng = frame.builder.rng
    size = min(right - left, rng.uniform(0.8, 2))
    frame.add_mesh(((left + right) / 2, size * 0.35, 0), size, math.pi / 2 + rng.normal(0, 0.2))


FURNITURE = (_add_counter, _add_wardrobe, _add_shelves, _add_table, _add_upholstery, _add_furniture_mesh)


def _add_window(frame: _Frame, left: float, right: float) -> None:
    builder, rng = frame.builder, frame.builder.rng
    bottom, top, trim = rng.uniform(0.3, 1.1), rng.uniform(1.9, 2.3), builder.sample_material(0.8)
    view = make_emissive(builder.sample_poster_material(right - left + 1), rng.uniform(1.6, 3))
    frame.add_box((left, 0, bottom), (right, 0.01, top), view)
    for x in np.linspace(left, right, rng.integers(2, 5)).tolist():
        frame.add_box((x - 0.03, 0, bottom), (x + 0.03, 0.05, top), trim)
    for z in np.linspace(bottom, top, rng.choice([2, 3, 3, 16])).tolist():
        frame.add_box((left, 0, z - 0.025), (right, 0.05, z + 0.025), trim)
    fabric = builder.sample_material()
    for x in np.arange(left - 0.2, left + rng.uniform(-1, 1), 0.09).tolist():
        frame.parts.append(Part(CYLINDER, (x, 0.1, top / 2 + 0.1), (0.055, 0.055, top / 2), fabric))


def _add_wall_decoration(frame: _Frame, left: float, right: float) -> None:
    """Add a window, a closed door, or framed pictures."""
    builder, rng = frame.builder, frame.builder.rng
    choice = rng.random()
    if choice < 0.25:
        _add_window(frame, left, right)
    elif choice < 0.4:
        _add_cabinet(frame, (left, 0, 0), (left + 0.54, 0.01, 2.05), builder.sample_material(0.6))
        frame.add_box((left - 0.2, 0, 0), (left + 0.75, 0.015, 2.12), builder.sample_material(0.8))
    else:
        for _ in range(rng.integers(4)):
            x, z = rng.uniform(left, right), rng.uniform(1.1, 1.9)
            width, height = builder.sample_length(0.1, 0.6), builder.sample_length(0.1, 0.45)
            border = builder.sample_material(0.8)
            frame.add_box((x - width, 0, z - height), (x + width, 0.02, z + height), border)
            image = builder.sample_poster_material(2 * width) if rng.random() < 0.5 else builder.sample_material(0.2)
            frame.add_box((x - width + 0.03, 0, z - height + 0.03), (x + width - 0.03, 0.025, z + height - 0.03), image)


def _add_wall(frame: _Frame, length: float, height: float, material: Paint, furniture_probability: float) -> None:
    """Add a wall from x = 0 to `length`, in segments that are each a doorway or carry decoration and furniture."""
    builder, rng = frame.builder, frame.builder.rng
    baseboard, left = builder.sample_material(0.9), 0.0
    frame.add_box((-4, -4, 0), (length + 4, -rng.uniform(1.2, 3.8), height), builder.sample_material(0.7))
    while left < length:
        right = left + rng.uniform(0.8, 2.4)
        if rng.random() < 0.13:
            frame.add_box((left, -0.15, 2.05), (right, 0, height), material)
            frame.add_mesh((left + 0.5, -0.9, 0), rng.uniform(0.6, 1.3))
        else:
            frame.add_box((left, -0.15, 0), (right, 0, height), material)
            frame.add_box((left, 0, 0), (right, 0.015, 0.1), baseboard)
            _add_wall_decoration(frame, left, right)
            if rng.random() < 0.12:
                frame.add_box((left, 0, 0), (left + rng.uniform(0.2, 0.9), rng.uniform(0.2, 1), height), material)
            elif rng.random() < furniture_probability:
                FURNITURE[rng.integers(len(FURNITURE))](frame, left, right)
        left = right


def _add_freestanding(frame: _Frame, height: float) -> None:
    builder, rng = frame.builder, frame.builder.rng
    choice = rng.random()
    if choice < 0.35:
        half_length = rng.uniform(0.4, 1)
        (_add_table, _add_table, _add_upholstery, _add_shelves)[rng.integers(4)](frame, -half_length, half_length)
    elif choice < 0.65:
        frame.add_mesh((0, 0, 0), rng.uniform(0.5, 1.4))
    elif choice < 0.75:
        frame.add_clutter((-0.5, -0.4, 0), (0.5, 0.4, 0.8), 5)
    elif choice < 0.82:
        builder.add_pedestrian(frame.north, frame.east)
    elif choice < 0.89:
        builder.add_foliage((frame.north, frame.east, 1.0), (0.4, 0.4, 0.6), 0.07, 500)
        frame.parts.append(Part(CYLINDER, (0, 0, 0.2), (0.16, 0.16, 0.2), builder.sample_material()))
    else:
        radius = builder.sample_length(0.015, 0.25)
        frame.parts.append(Part(CYLINDER, (0, 0, height / 2), (radius, radius, height / 2), builder.sample_material()))


def generate_interior(builder: SceneBuilder) -> TexturedScene:
    """Return a room, a hall or a corridor, centered on the origin."""
    rng = builder.rng
    is_corridor = rng.random() < 0.15
    length = rng.uniform(8, 24) if is_corridor else builder.sample_length(3, 11)
    width = rng.uniform(1.5, 3.2) if is_corridor else length * rng.uniform(0.65, 1)
    height = rng.uniform(2.4, 2.6 + 0.18 * width)
    plaster = Paint(builder.sample_color(0.45, 0.55), textures.CLOUD, rng.uniform(0, 0.1))
    furniture_probability = 0.1 if is_corridor else rng.uniform(0.4, 1)
    corners = [(-1, -1, length), (1, -1, width), (1, 1, length), (-1, 1, width)]
    for index, (north_sign, east_sign, wall_length) in enumerate(corners):
        frame = _Frame(builder, north_sign * length / 2, east_sign * width / 2, index * math.pi / 2)
        material = plaster if rng.random() < 0.8 else builder.sample_material(0.3, 2)
        _add_wall(frame, wall_length, height, material, furniture_probability)
    for _ in range(rng.poisson(length * width * rng.uniform(0.02, 0.25) * (0.3 if is_corridor else 1))):
        yaw = rng.integers(4) * math.pi / 2 + rng.normal(0, 0.2)
        _add_freestanding(_Frame(builder, length * rng.uniform(-0.4, 0.4), width * rng.uniform(-0.4, 0.4), yaw), height)

    ceiling = _Frame(builder, 0, 0, 0)
    tiles = replace(plaster, texture=textures.GRID, contrast=max(0.0, rng.uniform(-0.5, 0.5)), repeat=2.4)
    ceiling.add_box((-length - 4, -width - 4, height), (length + 4, width + 4, height + 0.1), tiles)
    for x in np.arange(-length / 2 + 1, length / 2, rng.uniform(2, 6)).tolist():
        ceiling.add_box((x, -0.3, height - 0.04), (x + 0.6, 0.3, height), make_emissive(plaster, 2.5))
    return TexturedScene(
        solids=builder.assemble_solids(builder.sample_material(0.2, 1.5)),
        meshes=builder.meshes,
        ceiling_light=np.array([length * rng.uniform(-0.3, 0.3), width * rng.uniform(-0.3, 0.3), height - 0.25]),
        camera_bounds=((0.3 - length / 2, 0.3 - width / 2, 0.6), (length / 2 - 0.3, width / 2 - 0.3, 2.0)),
    )
