"""Generated inputs for the tests of depth generators."""

import numpy as np
import trimesh
from PIL import Image

from autofly.images import Camera
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation


def render_views(count, camera=Camera(256, 144)):  # noqa: B008
    """Return views of the embedded world, all around the center of one scene."""
    world = Simulation(episodes.draw(episodes.SUITES["seen"], Stream.VALIDATION, 0, 1))
    views = []
    for index in range(count):
        world.drone.place(np.array([*world.scene.start, 2.0]), world.scene.start_heading + 0.05 * index)
        views.append(world.view(camera))
    return views


def to_millimeters(depth):
    return np.where(depth < 60, depth * 1000, 0).astype(np.uint16)


def write_pairs(directory, views):
    for name in ("rgb", "depth"):
        (directory / name).mkdir(parents=True)
    for index, view in enumerate(views):
        Image.fromarray(view.rgb).save(directory / "rgb" / f"{index:03}.png")
        Image.fromarray(to_millimeters(view.depth)).save(directory / "depth" / f"{index:03}.png")
    return directory


def write_assets(directory):
    """Write an asset directory with one file of each kind. The meshes are red boxes, twice as tall as wide."""
    rng = np.random.default_rng(0)
    box = trimesh.creation.box((1, 2, 1))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (4, 4), "red"))
    box.visual = trimesh.visual.TextureVisuals(uv=rng.random((len(box.vertices), 2)), material=material)
    for name in ("textures", "panoramas", "objects", "obstacles"):
        (directory / name).mkdir(parents=True)
    Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(directory / "textures/noise.png")
    panorama = Image.new("RGB", (64, 32), "skyblue")
    panorama.paste("darkgreen", (0, 14, 64, 32))
    panorama.save(directory / "panoramas/field.png")
    for name in ("objects", "obstacles"):
        box.export(directory / name / "box.glb")
    return directory
