import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from autofly import images
from autofly.errors import InputError
from autofly.images import Camera

CAMERA = Camera(256, 144)


@given(st.integers(1, 900), st.integers(1, 900), st.floats(0.05, 3.0))
def test_any_picture_is_fitted_to_the_camera(width, height, fov):
    fitted = images.fit(np.full((height, width, 3), (200, 100, 50), np.uint8), CAMERA, fov)
    assert fitted.shape == (144, 256, 3)
    assert (fitted == (200, 100, 50)).all()


@pytest.mark.parametrize(
    ("width", "height", "degrees"), [(640, 480, 90), (640, 480, 80), (640, 480, 55), (1280, 720, 120)]
)
def test_a_bearing_lands_in_the_same_pixel_from_any_camera(width, height, degrees):
    source, rgb = Camera(width, height, math.radians(degrees)), np.zeros((height, width, 3), np.uint8)
    column, row = round(width / 2 + 0.3 * source.focal), round(height / 2 - 0.2 * source.focal)
    rgb[row - 6 : row + 6, column - 6 : column + 6] = 255
    rows, columns = np.nonzero(images.fit(rgb, CAMERA, source.fov)[..., 0] > 127)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((128 + 0.3 * 128, 72 - 0.2 * 128), abs=0.8)


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((4, 4, 3)),
        np.zeros((4, 4), np.uint8),
        np.zeros((3, 8, 8), np.uint8),
        np.zeros((0, 4, 3), np.uint8),
        None,
    ],
)
def test_what_is_not_rgb_is_refused(picture):
    with pytest.raises(InputError):
        images.fit(picture, CAMERA)


def test_a_field_of_view_in_degrees_is_refused():
    with pytest.raises(InputError, match="radians"):
        images.fit(np.zeros((4, 4, 3), np.uint8), CAMERA, 90)


@pytest.mark.parametrize("kind", ["L", "LA", "RGBA", "P", "16-bit", "rotated"])
def test_pictures_as_people_save_them_read_alike(kind, tmp_path):
    grey, path, exif = np.array([[0, 51, 102], [153, 204, 255]], np.uint8), tmp_path / "a picture.png", Image.Exif()
    if kind == "16-bit":
        image = Image.fromarray(grey.astype(np.uint16) * 257)
    elif kind == "rotated":
        image, exif[0x0112] = Image.fromarray(np.rot90(grey)), 6
    else:
        image = Image.fromarray(grey).convert(kind)
    image.save(path, exif=exif)
    np.testing.assert_array_equal(images.read(path), np.dstack([grey] * 3))


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_phones_jpeg_is_upright(tmp_path, frames, orientation, turns):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(np.rot90(frames[0], turns)).save(tmp_path / "phone.jpg", exif=exif, quality=98, subsampling=0)
    assert abs(images.read(tmp_path / "phone.jpg").astype(int) - frames[0]).mean() < 4


def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 13400 13400 255 ")
    with pytest.raises(InputError, match="exceeds limit"):
        images.read(tmp_path / "huge.pgm")


@given(st.integers(8, 700), st.floats(0.3, 2.6))
def test_a_label_lands_at_its_bearing(width, fov):
    source = Camera(width, 50, fov)
    columns = images.resample(np.tile(np.arange(width), (50, 1)), source, CAMERA, outside=-1)[72]
    across = (np.arange(256) + 0.5 - 128) / CAMERA.focal * source.focal
    inside = columns >= 0
    assert (abs(columns + 0.5 - width / 2 - across)[inside] <= 0.501).all()
    assert (abs(across[~inside]) >= width / 2 - 1e-6).all()


@pytest.mark.parametrize(("dtype", "white"), [("u2", 1023), ("u2", 4095), ("i4", 255), ("f4", 1), ("f4", 255)])
def test_deep_grey_is_not_black(tmp_path, dtype, white):
    grey = np.array([[0, 51, 102], [153, 204, 240]])
    Image.fromarray((grey * white / 255).astype(dtype)).save(tmp_path / "deep.tif")
    np.testing.assert_array_equal(images.read(tmp_path / "deep.tif"), np.dstack([grey] * 3))


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp"])
@pytest.mark.parametrize("padding", [0, 40_000])
def test_a_cut_file_is_refused(tmp_path, frames, suffix, padding):
    Image.fromarray(frames[0]).save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: 65_570 if suffix == "png" else 3000] + bytes(padding * (suffix == "png")))
    with pytest.raises(InputError, match="cut"):
        images.read(path)


@given(st.integers(1, 1400), st.integers(1, 900), st.integers(1, 40), st.integers(1, 40))
def test_shrinking_is_pillows_box_filter(width, height, columns, rows):
    rgb = np.random.default_rng(width).integers(256, size=(height, width, 3), dtype=np.uint8)[:, ::-1]
    margin = 0.0123  # so that no box ends exactly on a pixel's middle
    box = margin, margin, width - margin, height - margin
    theirs = np.array(Image.fromarray(rgb).resize((columns, rows), Image.Resampling.BOX, box), int)
    differs = abs(images._shrinker(Camera(width, height), margin, margin, columns, rows)(rgb) - theirs) > 1
    differs[rows // 2 - 1 : rows // 2 + 1] = differs[:, columns // 2 - 1 : columns // 2 + 1] = False  # but there
    assert not differs.any() or 1 in (rows, columns)
