import math

import numpy as np
import pytest

from autofly.checkpoint import Checkpoint
from autofly.errors import InputError
from autofly.images import Camera
from autofly.training.depth.synthetic_images import SCENE_CYCLE, VIEWS_PER_SCENE, render_scene
from autofly.world.solids import Paint, rotation
from autofly.world.textured.assets import Mesh, load_assets
from autofly.world.textured.builder import SceneBuilder, TexturedScene, create_box
from autofly.world.textured.rasterizer import MESH
from autofly.world.textured.renderer import TexturedRenderer
from support.depth_data import write_assets


@pytest.fixture(scope="module")
def asset_directory(tmp_path_factory):
    return write_assets(tmp_path_factory.mktemp("assets"))


@pytest.mark.parametrize("seed", range(3))
def test_rasterized_box_has_the_depth_of_the_ray_cast_box(asset_directory, seed):
    rng, assets = np.random.default_rng(seed), load_assets(asset_directory)
    (box,) = assets.objects
    position = np.array([-4.0, rng.uniform(-2, 2), rng.uniform(1, 3)])
    axes = rotation(math.atan2(-position[1], 4), -0.2, rng.normal(0, 0.2))
    views = []
    for is_mesh in (True, False):
        builder = SceneBuilder(rng, assets)
        builder.add_parts(
            [create_box((-0.5, -0.5, -9 if is_mesh else 0), (0.5, 0.5, -8 if is_mesh else 2), Paint((1, 0, 0)))]
        )
        meshes = [Mesh(2 * box.corners, box.uvs, box.texture)] * is_mesh
        scene = TexturedScene(builder.assemble_solids(Paint((0.5, 0.5, 0.5))), meshes, None, ((0, 0, 0), (0, 0, 0)))
        views.append(TexturedRenderer(scene, assets, rng).render_view(position, axes, Camera(128, 72)))
    rasterized, ray_cast = views
    is_box = rasterized.owners == MESH
    assert is_box.sum() > 300
    assert np.mean(is_box == (ray_cast.owners == 0)) > 0.999
    assert np.median(abs(rasterized.depth - ray_cast.depth)[is_box]) < 1e-3
    assert rasterized.rgb[is_box].mean(0).argmax() == 0


@pytest.mark.parametrize("layout", sorted(set(SCENE_CYCLE)))
def test_scene_is_reproducible_and_has_labels(asset_directory, layout):
    config, scene_index = Checkpoint.open("nano").config, SCENE_CYCLE.index(layout)
    first, second = (render_scene(config, asset_directory, 0, scene_index) for _ in range(2))
    np.testing.assert_equal(first, second)
    assert first["image"].shape == (VIEWS_PER_SCENE, 144, 256, 3)
    assert np.isfinite(first["inverse_depth"]).mean() > (0.999 if layout in ("interior", "embedded") else 0.7)
    assert 0 <= np.nanmin(first["inverse_depth"]) < np.nanmax(first["inverse_depth"]) < 3.4


def test_unusable_asset_is_named(tmp_path):
    with pytest.raises(InputError, match="textures has no"):
        load_assets(tmp_path)
    (write_assets(tmp_path) / "objects/broken.glb").write_bytes(b"not a mesh")
    with pytest.raises(InputError, match=r"broken\.glb is not a glTF mesh"):
        load_assets(tmp_path)
