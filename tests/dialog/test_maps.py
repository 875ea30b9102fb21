import subprocess
import sys

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from autofly.dialog.geo import Place, View
from autofly.dialog.maps import Map
from autofly.errors import InputError
from support import maps
from support.commands import refusal

SQUARE = [("red", 130, 70)]


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"crs": "EPSG:4326"},
        {"crs": "EPSG:3857"},
        {"crs": "+proj=utm +zone=31 +units=us-ft"},
        {"turned": 25},
        {"deep": True},
        {"pixels": 3000, "metres": 450, "tiled": True, "compress": "deflate"},
    ],
)
def test_every_kind_of_map_gives_the_same_place(tmp_path, form):
    ground = Map(maps.write(tmp_path / "a map.tif", SQUARE, side=100, **form))

    @settings(max_examples=4)
    @given(st.floats(0, 6.3))
    def check(heading):
        view = View(ground.plane.point(maps.away(130, 70)) + 30 + 20j, 300, heading)
        (box,) = maps.boxes(ground.render(view, 500), "red")
        assert abs(view.boxed(*box).centre - view.centre + 30 + 20j) < 1.5

    check()


def test_a_plain_picture_needs_bounds_and_a_palette_keeps_its_colours(tmp_path):
    source = Map(maps.write(tmp_path / "map.tif", SQUARE, crs="EPSG:4326"))
    Image.open(source.path).quantize(4).save(tmp_path / "map.png")
    with pytest.raises(InputError, match="no georeference"):
        Map(tmp_path / "map.png")
    corners = source.place(0, 600), source.place(600, 0)
    view = View(20j, 400, 1.0)
    (box,) = maps.boxes(Map(tmp_path / "map.png", corners).render(view, 768), "red")
    assert abs(view.boxed(*box).centre - maps.point(130, 70)) < 1.5
    with pytest.raises(InputError, match="south, west, north, east"):
        Map(tmp_path / "map.png", corners[::-1])


def test_a_rotated_jpeg_has_the_bounds_of_what_a_viewer_shows(tmp_path):
    source, exif = Map(maps.write(tmp_path / "map.tif", SQUARE, crs="EPSG:4326")), Image.Exif()
    exif[0x0112] = 6
    Image.open(source.path).rotate(90).save(tmp_path / "map.jpg", exif=exif, quality=95)
    view = View(20j, 400, 1.0)
    (box,) = maps.boxes(
        Map(tmp_path / "map.jpg", (source.place(0, 600), source.place(600, 0))).render(view, 768), "red"
    )
    assert abs(view.boxed(*box).centre - maps.point(130, 70)) < 1.5


def test_edges_and_holes_are_padded_and_specks_of_the_no_data_value_are_not(tmp_path):
    with rasterio.open(maps.write(tmp_path / "map.tif", [], nodata=255), "r+") as file:
        bands = file.read()
        bands[:, :100], bands[:, 300:302, 300:302] = 255, 255
        file.write(bands)
    ground = Map(tmp_path / "map.tif")
    alpha = np.array(ground.render(View(0j, 1200), 800))[..., 3]
    assert (alpha > 127).mean() == pytest.approx(900 * 750 / 1200**2, abs=0.01)
    assert (alpha[150, 400], alpha[390:410, 390:410].min()) == (0, 255)
    assert not np.array(ground.render(View(5000j, 100), 50))[..., 3].any()


def test_the_real_maps_open_with_their_true_size_and_some_contrast(data):
    sides = {
        "22978945_15": 1186,
        "RGB-PanSharpen_AOI_2_Vegas_img0": 389,
        "RGB-PanSharpen_img1447": 195,
        "sample_geotiff": 460,
    }
    for name, side in sides.items():
        ground = Map(data / "overhead" / f"{name}.tif")
        assert ground.whole.side == pytest.approx(side, rel=0.02)
        assert np.array(ground.render(View(0j, 100), 100).convert("L")).std() > 20


def test_a_huge_map_is_never_read_whole(tmp_path):
    placed = {"crs": "EPSG:32632", "transform": rasterio.transform.from_origin(649_000, 5_319_000, 0.05, 0.05)}
    with rasterio.open(
        tmp_path / "huge.tif", "w", "GTiff", 20_000, 20_000, 3, dtype="uint8", sparse_ok=True, tiled=True, **placed
    ):
        pass
    script = """import pathlib, re, sys
from autofly.dialog.maps import Map
ground = Map(pathlib.Path(sys.argv[1]))
ground.render(ground.whole, 900)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "huge.tif"])) < 600_000


def test_mistakes_are_named(tmp_path, data):
    ground = Map(maps.write(tmp_path / "map.tif", []))
    for place, cause in {
        (11, 48): "swapped",
        (-122, 47): "swapped",
        (48.1, 11): "11.1 km from",
        (5e6, 6e5): "degrees",
    }.items():
        with pytest.raises(InputError, match=cause):
            ground.point(Place(*place))
    (tmp_path / "cut.tif").write_bytes(ground.path.read_bytes()[:200_000])
    with pytest.raises(InputError, match="damaged"):
        Map(tmp_path / "cut.tif").render(View(0j, 400), 100)
    (tmp_path / "link.tif").write_text('<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand/></VRTDataset>')
    with pytest.raises(InputError, match="not a map"):
        Map(tmp_path / "link.tif")
    options = ["--start", "48,11", "--heading", 0, "--map", data / "overhead" / "aukerman.png"]
    assert "no georeference" in refusal("dialog", "the pond", *options)
