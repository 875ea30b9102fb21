"""The description of a textured scene, and the materials and shapes that its layouts share."""

import colorsys
import math
from dataclasses import dataclass, field, replace

import numpy as np

from autofly.arrays import Array, Floats, Picture
from autofly.world import textures
from autofly.world.solids import BOX, CYLINDER, ELLIPSOID, Body, Paint, Part, Vector, assemble, rotation
from autofly.world.textured.assets import FIRST_PHOTO_TEXTURE, AssetLibrary, Mesh

EMISSIVE_BRIGHTNESS = 1.5
"""A color with a channel above this is a light source, such as a window."""


@dataclass(frozen=True)
class TexturedScene:
    solids: Array
    """The last solid is a slab whose top is the ground."""
    meshes: list[Mesh]
    ceiling_light: Floats | None
    """The position of an interior's light, or None outdoors."""
    camera_bounds: tuple[Vector, Vector]
    """The lower and upper corners of the box in which cameras are placed."""
    headings: tuple[float, ...] = ()
    """The directions in which cameras mostly look, in radians. If empty, they look toward the origin."""


@dataclass
class SceneBuilder:
    """Collects the bodies and meshes of one scene. Lengths are in meters."""

    rng: np.random.Generator
    assets: AssetLibrary
    bodies: list[Body] = field(default_factory=list)
    meshes: list[Mesh] = field(default_factory=list)

    def sample_length(self, low: float, high: float) -> float:
        """Return a log-uniform sample."""
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def sample_color(self, max_saturation: float = 0.9, min_value: float = 0.12) -> Vector:
        """Return a random color. Warm, pale colors are the most common, as in buildings."""
        hue = self.rng.random() if self.rng.random() < 0.5 else self.rng.uniform(0.03, 0.14)
        return colorsys.hsv_to_rgb(hue, max_saturation * self.rng.random() ** 1.5, self.rng.uniform(min_value, 0.95))

    def sample_photo_material(self, repeat: float = 2.0) -> Paint:
        """Return a photographic material that tiles about every `repeat` meters, usually in its own color."""
        texture = FIRST_PHOTO_TEXTURE + int(self.rng.integers(self.assets.photo_count))
        red, green, blue = (self.assets.mean_colors[texture] * self.rng.uniform(0.7, 1.3)).tolist()
        color = (red, green, blue) if self.rng.random() < 0.6 else self.sample_color(0.6, 0.3)
        return Paint(color, texture, self.rng.uniform(0.5, 1.2), repeat * self.sample_length(0.5, 2))

    def sample_poster_material(self, size: float) -> Paint:
        """Return a material that shows one landscape on a surface `size` meters wide."""
        texture = int(self.rng.integers(FIRST_PHOTO_TEXTURE + self.assets.photo_count, len(self.assets.mipmaps)))
        return Paint(self.sample_color(0.5, 0.4), texture, 1.0, size)

    def sample_material(self, plain_probability: float = 0.45, repeat: float = 1.0) -> Paint:
        """Return a plain, patterned or photographic material."""
        if self.rng.random() < plain_probability:
            return Paint(self.sample_color(), textures.CLOUD, self.rng.uniform(0, 0.15))
        if self.rng.random() < 0.6:
            return self.sample_photo_material(repeat)
        pattern = int(self.rng.choice([index for index in range(textures.COUNT) if index != textures.LEAVES]))
        return Paint(self.sample_color(), pattern, self.rng.uniform(0.1, 0.9), repeat * self.sample_length(0.4, 3))

    def add_parts(self, parts: list[Part], north: float = 0, east: float = 0, yaw: float = 0) -> None:
        """Add one body."""
        self.bodies.append(Body(parts, north, east, yaw))

    def add_mesh(self, choices: tuple[Mesh, ...], position: Vector, size: float, yaw: float | None = None) -> None:
        """Add one of `choices`, stretched and recolored, with a longest side of about `size`."""
        mesh = choices[self.rng.integers(len(choices))]
        axes = rotation(self.rng.uniform(0, math.tau) if yaw is None else yaw, 0.0, 0.0)
        transform = (axes * size * self.rng.uniform(0.8, 1.2, (3, 1))).astype(np.float32)
        corners = (mesh.corners.reshape(-1, 3) @ transform + np.array(position, np.float32)).reshape(-1, 3, 3)
        texture: Picture = mesh.texture
        if self.rng.random() < 0.5:
            texture = np.ascontiguousarray(texture[::2, ::2, self.rng.permutation(3)])
        self.meshes.append(Mesh(corners, mesh.uvs, texture))

    def add_foliage(self, center: Vector, radii: Vector, leaf_size: float, leaf_count: int) -> None:
        """Add clusters of small triangles inside the ellipsoid at `center` with `radii`."""
        rng = self.rng
        clusters = rng.normal(size=(14, 3))
        clusters *= rng.uniform(0.3, 0.85, (14, 1)) / np.linalg.norm(clusters, axis=1, keepdims=True)
        leaves = (clusters[rng.integers(14, size=leaf_count)] + rng.normal(0, 0.17, (leaf_count, 3))) * radii + center
        corners = leaves[:, None] + rng.uniform(-leaf_size, leaf_size, (leaf_count, 3, 3))
        color = colorsys.hsv_to_rgb(rng.normal(0.24, 0.06) % 1, rng.uniform(0.3, 0.8), rng.uniform(0.25, 0.6))
        palette = (255 * np.array(color) * rng.uniform(0.5, 1.4, (8, 8, 1))).astype(np.uint8)
        uvs = rng.random((leaf_count, 1, 2), np.float32).repeat(3, 1)
        self.meshes.append(Mesh(corners.astype(np.float32), uvs, palette))

    def add_pedestrian(self, north: float, east: float) -> None:
        """Add a standing figure."""
        height, stride = self.rng.uniform(0.85, 1.1), self.rng.uniform(0, 0.3)
        shirt, trousers, skin = self.sample_material(0.7), self.sample_material(0.9), Paint(self.sample_color(0.5))
        parts = [
            Part(ELLIPSOID, (0, 0, 1.62 * height), (0.1, 0.09, 0.13), skin),
            Part(ELLIPSOID, (0, 0, 1.16 * height), (0.14, 0.21, 0.4 * height), shirt),
        ]
        for sign in (-1, 1):
            leg_center = (sign * stride * 0.4, sign * 0.09, 0.45 * height)
            parts.append(Part(CYLINDER, leg_center, (0.075, 0.075, 0.46 * height), trousers, pitch=sign * stride))
            arm_center = (0, sign * 0.23, 1.12 * height)
            parts.append(Part(ELLIPSOID, arm_center, (0.055, 0.055, 0.34), shirt, pitch=-sign * stride))
        self.add_parts(parts, north, east, self.rng.uniform(0, math.tau))

    def assemble_solids(self, ground: Paint) -> Array:
        """Return all solids, followed by a slab of the material `ground`."""
        slab = Body([Part(BOX, (0, 0, -1), (300, 300, 1), ground)], 0, 0, 0)
        return assemble([*self.bodies, slab])


def create_box(lower: Vector, upper: Vector, material: Paint) -> Part:
    """Return the axis-aligned box between the corners `lower` and `upper`."""
    x, y, z = ((start + end) / 2 for start, end in zip(lower, upper, strict=True))
    half_x, half_y, half_z = (max(abs(end - start) / 2, 1e-3) for start, end in zip(lower, upper, strict=True))
    return Part(BOX, (x, y, z), (half_x, half_y, half_z), material)


def make_emissive(material: Paint, brightness: float) -> Paint:
    """Return `material` as a light source. `brightness` must exceed `EMISSIVE_BRIGHTNESS`."""
    return replace(material, colour=(brightness, brightness, brightness * 1.05))
