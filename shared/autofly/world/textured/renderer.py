"""Renders a textured scene with one shadow-casting light, ambient occlusion and a panorama as the backdrop."""

import math

import numpy as np

from autofly.arrays import Array, Floats, Picture
from autofly.images import Camera
from autofly.world import textures
from autofly.world.raycast import GROUND, SKY, cast
from autofly.world.renderer import View
from autofly.world.solids import rotation
from autofly.world.textured import surfaces
from autofly.world.textured.assets import GAMMA, AssetLibrary
from autofly.world.textured.builder import EMISSIVE_BRIGHTNESS, TexturedScene
from autofly.world.textured.rasterizer import MESH, rasterize_mesh

SUN_DISTANCE = 400.0
SUN_CAMERA = Camera(768, 768, 2 * math.atan(50 / SUN_DISTANCE))
CEILING_LIGHT_CAMERA = Camera(384, 384, math.radians(155))
TO_LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)


def _dot_vectors(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", first, second))


def _blur_plane(plane: Floats) -> Floats:
    """Return the mean over each pixel's 3 x 3 neighborhood."""
    padded = np.pad(plane, 1, "edge")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return np.asarray((rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9)


class TexturedRenderer:
    """Renders views of `scene` under one random lighting."""

    def __init__(self, scene: TexturedScene, assets: AssetLibrary, rng: np.random.Generator) -> None:
        self._scene, self._assets, self._rng = scene, assets, rng
        self._panorama = assets.panoramas[rng.integers(len(assets.panoramas))]
        self._is_indoors = scene.ceiling_light is not None
        if scene.ceiling_light is None:
            self._light_axes = rotation(rng.uniform(0, math.tau), -rng.uniform(0.3, 1.4), 0.0)
            self._light_position, self._light_camera = -SUN_DISTANCE * self._light_axes[0], SUN_CAMERA
        else:
            self._light_axes = rotation(0.0, -math.pi / 2, 0.0)
            self._light_position, self._light_camera = scene.ceiling_light, CEILING_LIGHT_CAMERA
        self._shadow_map = self._trace_view(self._light_position, self._light_axes, self._light_camera)[0]

    def _trace_view(self, position: Floats, axes: Floats, camera: Camera) -> tuple[Floats, Array, Picture]:
        """Return each pixel's depth and solid index, and its color where it shows a mesh."""
        lens, axes = (camera.focal, camera.width / 2, camera.height / 2), np.ascontiguousarray(axes)
        solids = self._scene.solids[:-1]  # the ray caster has its own ground plane
        depth, indices = cast(solids, textures.atlas(), position, axes, lens, camera.width, camera.height)
        colors = np.zeros((camera.height, camera.width, 3), np.uint8)
        for mesh in self._scene.meshes:
            rasterize_mesh(mesh.corners, mesh.uvs, mesh.texture, position, axes, lens, depth, indices, colors)
        return depth, indices, colors

    def _compute_visibility(self, from_light: Floats) -> Floats:
        """Return 1 for each point that the light reaches and 0 for each in shadow, with soft edges."""
        camera = self._light_camera
        ahead, right, up = np.moveaxis(from_light @ self._light_axes.T.astype(np.float32), 2, 0)
        scale = np.float32(camera.focal) / np.maximum(ahead, 1e-2)
        jitter = self._rng.random((2, *ahead.shape), np.float32) * 2 - 1
        columns = (camera.width / 2 + right * scale + jitter[0]).clip(0, camera.width - 1).astype(np.int32)
        rows = (camera.height / 2 - up * scale + jitter[1]).clip(0, camera.height - 1).astype(np.int32)
        is_mapped = (np.minimum(rows, columns) > 0) & (np.maximum(rows, columns) < camera.width - 1)
        is_shadowed = is_mapped & (self._shadow_map[rows, columns] < ahead - 3 / scale)
        return _blur_plane(1 - is_shadowed.astype(np.float32))

    def _compute_lighting(self, position: Floats, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """Return the direct diffuse and specular intensities. `points` is relative to the camera at `position`."""
        from_light = points + (position - self._light_position).astype(np.float32)
        distance = np.sqrt(_dot_vectors(from_light, from_light))
        intensity = self._compute_visibility(from_light + 0.04 * normals)
        if self._is_indoors:
            intensity = (0.3 + 0.7 * intensity) * 1.5 / (1 + (distance / self._rng.uniform(2, 6)) ** 2)
        halfway = from_light / distance[..., None] + points / np.sqrt(_dot_vectors(points, points))[..., None]
        highlight = np.maximum(-_dot_vectors(normals, halfway), 0) / np.sqrt(_dot_vectors(halfway, halfway) + 1e-6)
        return intensity * np.maximum(-_dot_vectors(normals, from_light) / distance, 0), intensity * highlight**40

    def _sample_panorama(self, rays: Floats) -> Floats:
        height, width, _ = self._panorama.shape
        azimuth = np.arctan2(rays[..., 1], rays[..., 0]) + self._rng.uniform(0, math.tau)
        elevation = np.arctan2(rays[..., 2], np.hypot(rays[..., 0], rays[..., 1]))
        rows = ((0.5 - elevation / math.pi) * height).astype(np.int32).clip(0, height - 1)
        return np.asarray(TO_LINEAR[self._panorama[rows, (azimuth / math.tau * width).astype(np.int32) % width]])

    def render_view(self, position: Floats, axes: Floats, camera: Camera) -> View:
        """Return what `camera` sees from `position`. The rows of `axes` point ahead, right and up.

        The depth is NaN where the backdrop shows something other than sky, since its distance is unknown.
        """
        rng, solids = self._rng, self._scene.solids
        depth, indices, mesh_colors = self._trace_view(position, axes, camera)
        right = (np.arange(camera.width) + 0.5 - camera.width / 2)[:, None] / camera.focal
        up = (camera.height / 2 - 0.5 - np.arange(camera.height))[:, None, None] / camera.focal
        rays = (axes[0] + right * axes[1]).astype(np.float32) + (up * axes[2]).astype(np.float32)
        points = rays * depth[..., None]
        normals = surfaces.compute_normals(points, depth)
        is_ground, is_mesh, is_backdrop = indices == GROUND, indices == MESH, indices == SKY
        solid_indices = np.where(is_ground, len(solids) - 1, indices)
        albedo = surfaces.texture_solids(
            solids, self._assets.mipmaps, solid_indices, position, points, normals, camera.focal
        )
        albedo[is_mesh] = TO_LINEAR[mesh_colors[is_mesh]]

        radius = 0.6 if self._is_indoors else 1.5
        occlusion = _blur_plane(surfaces.compute_ambient_occlusion(points, normals, depth, camera.focal, radius))
        ambient = np.exp(-rng.uniform(1.5, 5) * occlusion) * (0.8 + 0.2 * normals[..., 2])
        diffuse, specular = self._compute_lighting(position, points, normals)
        direct_fraction = rng.uniform(0.1, 0.85)
        shading = (1 - direct_fraction) * ambient + 1.6 * direct_fraction * diffuse * np.sqrt(ambient)
        is_emissive = (solids["colour"][:, 0] > EMISSIVE_BRIGHTNESS).take(solid_indices, mode="clip") & (
            solid_indices >= 0
        )
        light = albedo * np.where(is_emissive, 0.5, shading)[..., None] + (rng.uniform(0, 0.15) * specular)[..., None]

        if not self._is_indoors:
            backdrop = self._sample_panorama(rays)
            if not self._scene.headings and rng.random() < 0.4:
                light[is_ground] = backdrop[is_ground] * shading[is_ground, None]
            haze = depth / (depth + rng.uniform(300, 3000))
            light += haze[..., None] * (0.6 - light)
            light[is_backdrop] = backdrop[is_backdrop] * rng.uniform(0.8, 2.5)
            is_sky = (backdrop[..., 2] > 0.22) & (backdrop[..., 2] > 0.8 * backdrop[..., 0])
            depth = np.where(is_backdrop & ~is_sky, np.nan, depth)
        exposure = rng.uniform(0.1, 0.32) / (np.minimum(light[::4, ::4], 1).mean() + 0.02)
        exposed = light * np.float32(exposure)
        rgb = (np.minimum(exposed * 1.3 / (1 + 0.4 * exposed), 1) ** (1 / GAMMA) * 255).astype(np.uint8)
        return View(rgb, depth, indices, camera)
