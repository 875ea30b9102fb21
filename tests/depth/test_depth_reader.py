import numpy as np
import pytest
from PIL import Image

from autofly.data.depth_reader import read_depth_frames
from autofly.errors import InputError
from support.depth_data import render_views, to_millimeters, write_pairs


@pytest.fixture(scope="module")
def view():
    return render_views(1)[0]


@pytest.fixture
def directory(tmp_path, view):
    return write_pairs(tmp_path, [view])


@pytest.mark.parametrize("suffix", [".png", ".PNG", ".pgm", ".tiff", ".npy"])
def test_each_format_gives_the_same_depth(directory, view, suffix):
    (directory / "depth/000.png").unlink()
    (directory / "depth/._000.png").write_bytes(b"a macOS resource fork")
    (directory / "rgb/Thumbs.db").touch()
    path, expected = directory / f"depth/000{suffix}", to_millimeters(view.depth)
    floats = np.where(expected > 0, expected, np.resize([np.nan, np.inf, -1], expected.shape)).astype(np.float32)
    if suffix == ".npy":
        np.save(path, floats[..., None])
    else:
        Image.fromarray(floats if suffix == ".tiff" else np.where(expected > 0, expected, 65535)).save(path)
    (frame,) = read_depth_frames(directory)
    np.testing.assert_array_equal(frame.depth, expected)
    np.testing.assert_array_equal(frame.rgb, view.rgb)


@pytest.mark.parametrize(
    ("name", "image", "message"),
    [
        ("depth/000.png", Image.new("RGB", (256, 144)), "not a color rendering"),
        ("depth/000.png", Image.new("P", (256, 144)), "not a color rendering"),
        ("depth/000.png", Image.new("I;16", (144, 144)), "aligned to the same view"),
        ("depth/001.png", Image.new("I;16", (256, 144)), "such as '001'"),
        ("rgb/000.jpg", Image.new("RGB", (256, 144)), "have the same name"),
    ],
)
def test_unusable_file_is_rejected_with_its_cause(directory, name, image, message):
    image.save(directory / name)
    with pytest.raises(InputError, match=message):
        list(read_depth_frames(directory))


def test_truncated_depth_map_and_missing_subdirectory_are_named(directory):
    path = directory / "depth/000.png"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"cannot read the depth map .*000\.png"):
        list(read_depth_frames(directory))
    with pytest.raises(InputError, match="needs rgb/ and depth/"):
        list(read_depth_frames(directory / "rgb"))
