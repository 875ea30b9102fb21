import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly import images
from autofly.images import Camera
from autofly.model.depth_stage import DepthHeadStage, measure_margins

CAMERA = Camera(256, 144)


def start_red_channel_engine(part):
    """The backbone passes the image on, and the head returns its red channel as the inverse depth."""
    if part != "depth":
        return lambda image: [image]
    return lambda features: [(red := features[2::4, 2::4, 0].astype(np.float32)) / (red + red.mean())]


@given(st.floats(45, 120), st.sampled_from([(640, 480), (640, 360)]), st.booleans())
def test_margins_cover_the_padding_and_none_of_the_image(fov_degrees, size, is_jpeg):
    source = Camera(*size, math.radians(fov_degrees))
    blocks = np.random.default_rng(0).integers(60, 200, (source.height // 8, source.width // 8, 1), np.uint8)
    fitted = images.fit(blocks.repeat(8, 0).repeat(8, 1).repeat(3, 2), CAMERA, source.fov)
    margins = measure_margins(images.from_jpeg(images.to_jpeg(fitted)) if is_jpeg else fitted)
    zoom = CAMERA.focal / source.focal
    paddings = (CAMERA.height - source.height * zoom) / 2, (CAMERA.width - source.width * zoom) / 2
    for margin, padding in zip(margins, paddings, strict=True):
        assert padding - 14 <= 4 * margin <= max(padding + 3, 0)  # the outermost block is uniform too


@pytest.mark.parametrize("fov_degrees", [55, 70, 90])
def test_obstacle_stays_at_its_bearing(rng, fov_degrees):
    rgb = rng.integers(256, size=(60, 80, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    rgb[..., 0] = 20
    rgb[:, 400:480, 0] = 240
    fitted = images.fit(rgb, CAMERA, math.radians(fov_degrees))
    depth = DepthHeadStage(start_red_channel_engine)({"image": fitted})["depth"]
    expected_columns = np.flatnonzero(fitted[72, 2::4, 0] > 130)
    assert np.flatnonzero(depth[18] > 0.72).mean() == pytest.approx(expected_columns.mean(), abs=0.6)
    assert np.mean(depth / (1 - depth), dtype=float) == pytest.approx(1, abs=0.01)


def test_pole_on_a_blank_background_does_not_spread_to_the_edges():
    image = np.full((144, 256, 3), 20, np.uint8)
    image[:, 60:70] = 240
    depth = DepthHeadStage(start_red_channel_engine)({"image": image})["depth"]
    background, pole = depth[18, -1], depth[18, 16]
    assert depth[18, :12].max() < (background + pole) / 2
