"""Small maps with coloured squares at known places, and a perceiver that finds them by colour."""

import cmath
import math

import numpy as np
import rasterio
import rasterio.features
from pyproj import Geod, Transformer

from autofly.dialog.geo import Place
from autofly.dialog.perceiver import Candidate, Perceiver

ORIGIN = Place(48.0, 11.0)
COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220)}


def away(metres, degrees):
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(ORIGIN.longitude, ORIGIN.latitude, degrees, metres)
    return Place(latitude, longitude)


def write(file, squares, crs="EPSG:32632", pixels=600, metres=900, turned=0, side=44, deep=False, **options):
    """`squares` are a colour, metres and degrees from the origin, which is the map's middle."""
    project = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    middle, north, east = (np.array(project(*place[::-1])) for place in (ORIGIN, away(1, 0), away(1, 90)))
    scale = np.linalg.norm([east - middle, north - middle], axis=1) * metres / pixels
    affine = rasterio.Affine
    transform = affine.translation(*middle) @ affine.scale(scale[0], -scale[1]) @ affine.rotation(turned)
    transform @= affine.translation(-pixels / 2, -pixels / 2)
    rgb = np.full((pixels, pixels, 3), (90, 120, 70), np.uint8)
    for colour, *way in squares:
        column, row = ~transform @ project(*away(*way)[::-1])
        half = side / 2 * pixels / metres
        rgb[round(row - half) : round(row + half), round(column - half) : round(column + half)] = COLOURS[colour]
    bands = rgb.transpose(2, 0, 1).astype(np.uint16) * 8 + 300 if deep else rgb.transpose(2, 0, 1)
    with rasterio.open(file, "w", "GTiff", pixels, pixels, 3, crs, transform, bands.dtype, **options) as out:
        out.write(bands)
    return file


def boxes(picture, colour):
    """Of each patch of the colour, in shares of the picture."""
    rgb = np.array(picture.convert("RGB")).astype(int)
    band = np.argmax(COLOURS[colour])
    mask = (rgb[..., band] - np.delete(rgb, band, 2).max(2) > 100) & (rgb[..., 1] < 50)
    rings = (np.array(outline["coordinates"][0]) for outline, _ in rasterio.features.shapes(mask.view("u1"), mask))
    return [np.r_[ring.min(0), ring.max(0)] / len(rgb) for ring in rings if np.ptp(ring, 0).min() > 4]


class ByColour(Perceiver):
    def __init__(self, rejects=0):
        self.rejects = rejects

    def search(self, look):
        colour = next((colour for colour in COLOURS if colour in look.description), None)
        found = boxes(look.memory.ground.render(look.view, 400), colour) if colour else []
        return [Candidate(look.view.boxed(*box), 2.0) for box in found]

    def confirm(self, look, candidate):
        self.rejects -= 1
        return None if self.rejects >= 0 else candidate


def point(metres, degrees):
    return cmath.rect(metres, math.radians(degrees))
