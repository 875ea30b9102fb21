"""Renders the depth head's training images: textured scenes and the embedded world, through random cameras."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from autofly import folders
from autofly.arrays import Arrays, Floats, Picture
from autofly.images import Camera
from autofly.model.config import ModelConfig
from autofly.model.depth_stage import remove_padding
from autofly.training import pictures
from autofly.training.optics import Optics
from autofly.world.seeds import Stream
from autofly.world.solids import nearest, rotation
from autofly.world.textured.assets import AssetLibrary, load_assets
from autofly.world.textured.builder import SceneBuilder, TexturedScene
from autofly.world.textured.exteriors import generate_street, generate_terrain
from autofly.world.textured.interiors import generate_interior
from autofly.world.textured.renderer import TexturedRenderer

LAYOUTS = {"interior": generate_interior, "street": generate_street, "terrain": generate_terrain}
SCENE_CYCLE = ("interior", "embedded", "street", "interior", "embedded", "terrain", "interior", "embedded")
"""The kind of each scene, in turn."""
SCENES_PER_SHARD = len(SCENE_CYCLE)
VIEWS_PER_SCENE = 8
FOV_RANGE_DEGREES = (55, 120)
MIN_MEDIAN_DEPTH = 0.7
"""In meters. A nearer view shows little but one surface."""


def degrade_image(rng: np.random.Generator, rgb: Picture) -> Picture:
    """Return `rgb` with a random color cast, vignetting and noise, and sometimes blurred or gray."""
    image = Image.fromarray(rgb)
    if rng.random() < 0.3:
        radius = rng.uniform(0.3, 1.2)
        image = image.filter(ImageFilter.GaussianBlur((radius * rng.choice([1, 2]), radius)))
    elif rng.random() < 0.4:
        image = image.filter(ImageFilter.UnsharpMask(1, int(rng.uniform(30, 150)), 0))
    values = np.asarray(image, np.float32) * np.exp(rng.normal(0, 0.05, 3)).astype(np.float32)
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) ** 2 for size in rgb.shape[:2])
    values *= 1 - rng.uniform(0, 0.15) * (rows[:, None, None] + columns[:, None])
    values += rng.standard_normal((*rgb.shape[:2], 1), np.float32) * max(0.0, rng.uniform(-3, 4))
    if rng.random() < 0.2:
        values[:] = values.mean(2, keepdims=True)
    return np.asarray(values.clip(0, 255), np.uint8)


def _sample_optics(rng: np.random.Generator, model_camera: Camera) -> Optics:
    """Return a camera whose field of view is either stated, so that a narrow image is padded, or unknown."""
    photometric_seed = int(rng.integers(2**31))
    if rng.random() < 0.7:
        fov = math.radians(rng.uniform(*FOV_RANGE_DEGREES))
        camera = Camera(model_camera.width * 3 // 2, model_camera.height * 3 // 2, fov)
        return Optics(camera, model_camera.fov, model_camera, photometric_seed)
    fov = rng.uniform(math.radians(FOV_RANGE_DEGREES[0]), model_camera.fov)
    width = round(3 * model_camera.focal * math.tan(fov / 2))
    camera = Camera(width, round(width / rng.choice([4 / 3, 16 / 9])), fov)
    return Optics(camera, fov, model_camera, photometric_seed)


def _sample_pose(rng: np.random.Generator, scene: TexturedScene) -> tuple[Floats, Floats]:
    position = rng.uniform(*scene.camera_bounds)
    if scene.headings:
        heading = rng.choice(scene.headings) + rng.normal(0, rng.choice([0.15, 0.8]))
    else:
        heading = math.atan2(-position[1], -position[0]) + rng.normal(0, 0.5)
    mean_pitch = -0.05 if scene.ceiling_light is None else -0.12
    return position, rotation(heading, rng.normal(mean_pitch, 0.13), rng.normal(0, 0.06))


def render_textured_views(
    rng: np.random.Generator, layout: str, assets: AssetLibrary, camera: Camera
) -> Iterator[Arrays]:
    """Yield views from random poses in one new scene of the kind `layout`, as the input of a model with `camera`."""
    scene = LAYOUTS[layout](SceneBuilder(rng, assets))
    renderer = TexturedRenderer(scene, assets, rng)
    for _ in range(5 * VIEWS_PER_SCENE):
        position, axes = _sample_pose(rng, scene)
        if nearest(scene.solids, position[0], position[1], position[2], 0.3)[1] >= 0:
            continue
        optics = _sample_optics(rng, camera)
        view = optics.develop(renderer.render_view(position, axes, optics.camera))
        if np.mean(view.depth < MIN_MEDIAN_DEPTH) < 0.5:
            yield {"image": view.rgb, "inverse_depth": pictures.inverse_depth(view)}


def render_scene(config: ModelConfig, asset_directory: Path, seed: int, scene_index: int) -> Arrays:
    """Return `VIEWS_PER_SCENE` training samples, as `image` and `inverse_depth`, which is NaN where it is unknown."""
    rng, layout = Stream.DEPTH_TRAINING.rng(seed, scene_index), SCENE_CYCLE[scene_index % len(SCENE_CYCLE)]
    samples: list[Arrays] = []
    while len(samples) < VIEWS_PER_SCENE:
        if layout == "embedded":
            views = pictures.views(rng, config, pictures.SPARSE, varied=True)
        else:
            views = render_textured_views(rng, layout, load_assets(asset_directory), config.camera)
        samples += islice(views, VIEWS_PER_SCENE - len(samples))
    degraded_probability = 0.3 if layout == "embedded" else 0.85
    images, labels = zip(*(remove_padding(sample["image"], sample["inverse_depth"]) for sample in samples), strict=True)
    degraded = [degrade_image(rng, image) if rng.random() < degraded_probability else image for image in images]
    return {"image": np.stack(degraded), "inverse_depth": np.stack(labels)}


@dataclass(frozen=True)
class RenderJob:
    """One shard of `SCENES_PER_SHARD` scenes, which is written to `file`."""

    config: ModelConfig
    asset_directory: Path
    seed: int
    shard_index: int
    file: Path


def count_shards(image_count: int) -> int:
    """Return the number of shards that hold at least `image_count` images."""
    return math.ceil(image_count / (SCENES_PER_SHARD * VIEWS_PER_SCENE))


def render_shard(job: RenderJob) -> None:
    """Render the scenes of `job`, and write their samples atomically."""
    scene_indices = range(job.shard_index * SCENES_PER_SHARD, (job.shard_index + 1) * SCENES_PER_SHARD)
    scenes = [render_scene(job.config, job.asset_directory, job.seed, index) for index in scene_indices]
    samples = {name: np.concatenate([scene[name] for scene in scenes]) for name in scenes[0]}
    np.savez(content := io.BytesIO(), allow_pickle=False, **samples)
    folders.write(job.file, content.getvalue())
