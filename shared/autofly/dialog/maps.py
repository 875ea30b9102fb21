"""Overhead maps. Only the window under a view is ever read."""

import math
import warnings
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageFilter
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import RasterioError
from rasterio.transform import from_bounds
from rasterio.windows import Window

from autofly.arrays import Array
from autofly.dialog.geo import Place, Plane, View
from autofly.errors import InputError

DRIVERS = ["GTiff", "PNG", "JPEG", "JP2OpenJPEG", "WEBP"]
"""Those that hold their own pixels. GDAL has others, which follow a file's references to other files and hosts."""
CACHE_BYTES = 128 << 20
NOTHING = (128, 128, 128, 0)
RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


def homography(corners: Array, pixels: int) -> list[float]:
    """From a view's pixels to the map's, given where its four corners lie there. The ninth coefficient is 1."""
    rows = []
    for (u, v), (x, y) in zip(pixels * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), corners, strict=True):
        rows += [[u, v, 1, 0, 0, 0, -u * x, -v * x], [0, 0, 0, u, v, 1, -u * y, -v * y]]
    return list(np.linalg.solve(rows, corners.ravel()))


class Map:
    """A georeferenced picture, or any picture with `bounds`: its south-west and its north-east corner."""

    def __init__(self, path: Path, bounds: tuple[Place, Place] | None = None, in_degrees: bool = False) -> None:
        self.path = path
        path.open("rb").close()
        try:
            with rasterio.Env(), warnings.catch_warnings(action="ignore"):
                upright = "YES" if bounds else "NO"  # a person gives the bounds of a JPEG as it is shown
                file = rasterio.io.DatasetReader(str(path.resolve()), driver=DRIVERS, APPLY_ORIENTATION=upright)
        except RasterioError:
            raise InputError(f"{path} is not a map: give a GeoTIFF, or a PNG or JPEG with its bounds") from None
        self._file, self.crs, self.transform, self.shape = file, file.crs, file.transform, file.shape
        if bounds:
            (south, west), (north, east) = (corner.checked() for corner in bounds)
            if south >= north or west >= east:
                raise InputError("the bounds must be south, west, north, east, in that order")
            self.crs, self.transform = "EPSG:4326", from_bounds(west, south, east, north, file.width, file.height)
        elif not file.crs or file.transform.is_identity:
            raise InputError(f"{path} has no georeference; give its --bounds as SOUTH,WEST,NORTH,EAST")
        self._geographic = bool(bounds) or file.crs.is_geographic
        try:
            self._to_crs = Transformer.from_crs("EPSG:4326", self.crs, always_xy=True)
            self.plane = Plane(self.place(file.width / 2, file.height / 2).checked(), in_degrees)
        except (ProjError, InputError):
            raise InputError(f"the georeference of {path} does not lead to latitudes and longitudes") from None
        kinds = file.colorinterp
        self._bands = [kinds.index(kind) + 1 for kind in RGB if kind in kinds]
        if len(self._bands) < 3:
            self._bands = [1, 2, 3] if file.count >= 3 else [1]
        self._palette = file.colormap(1) if kinds[0] == ColorInterp.palette else None
        self._levels = (0.0, 255.0) if file.dtypes[0] == "uint8" else self._used_levels()

    def place(self, column: float, row: float) -> Place:
        x, y = self.transform @ (column, row)
        longitude, latitude = self._to_crs.transform(x, y, direction="INVERSE")
        return Place(latitude, math.remainder(longitude, 360) if math.isfinite(longitude) else longitude)

    def pixel(self, place: Place) -> tuple[float, float]:
        x, y = self._to_crs.transform(place.longitude, place.latitude)
        if self._geographic:  # its longitudes may run past 180
            x = self.transform.c + math.remainder(x - self.transform.c, 360)
        column, row = ~self.transform @ (x, y)
        return column, row

    def covers(self, place: Place) -> bool:
        column, row = self.pixel(place)
        return bool(0 <= column <= self.shape[1] and 0 <= row <= self.shape[0])

    def point(self, place: Place) -> complex:
        """Of a place that must be on the map."""
        if self.covers(place.checked()):
            return self.plane.point(place)
        if self.covers(Place(place.longitude, place.latitude)):
            raise InputError(f"{place} is off the map because latitude and longitude are swapped")
        away, middle = abs(self.plane.point(place)) / 1000, self.plane.place(0j)
        raise InputError(f"{place} is off the map, {away:.1f} km from its middle at {middle}")

    @property
    def whole(self) -> View:
        points = [
            self.plane.point(self.place(column, row)) for column in (0, self.shape[1]) for row in (0, self.shape[0])
        ]
        return View(0j, 2 * max(max(abs(point.real), abs(point.imag)) for point in points))

    def _read(self, window: Window, size: tuple[int, int]) -> tuple[Array, Array]:
        """Bands, and whether each pixel has data."""
        method = Resampling.nearest if self._palette else Resampling.average
        try:
            with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), warnings.catch_warnings(action="ignore"):
                shape = (len(self._bands), *size)
                bands = self._file.read(self._bands, window=window, out_shape=shape, resampling=method)
                known = self._file.read_masks(self._bands, window=window, out_shape=shape).any(0)
        except RasterioError as error:
            raise InputError(f"{self.path} is damaged: {error.__cause__ or error}") from None
        return bands, known & np.isfinite(bands).all(0)

    def _used_levels(self) -> tuple[float, float]:
        """Deep pictures use little of their range. One stretch, from samples all over, serves every view."""
        height, width = (min(side, 128) for side in self.shape)
        samples = [
            self._read(Window(column, row, width, height), (height, width))
            for row in np.linspace(0, self.shape[0] - height, 7).astype(int)
            for column in np.linspace(0, self.shape[1] - width, 7).astype(int)
        ]
        values = np.concatenate([bands[:, known].ravel() for bands, known in samples])
        low, high = np.percentile(values, [1, 99]) if values.size else (0, np.iinfo(np.uint16).max)
        return float(low), float(max(high, low + 1e-6))

    def _picture(self, window: Window, size: tuple[int, int]) -> Image.Image:
        bands, known = self._read(window, size)
        if self._palette:
            rgb = np.array([self._palette[index][:3] for index in sorted(self._palette)])[bands[0]]
        else:
            rgb = np.interp(np.nan_to_num(bands), self._levels, (0, 255)).transpose(1, 2, 0).repeat(3 // len(bands), 2)
        picture = Image.fromarray(rgb.round().astype(np.uint8)).convert("RGBA")
        if not known.all():  # a glint or a deep shadow can have the no-data value too, so specks are kept
            holes = Image.fromarray(~known).convert("L").filter(ImageFilter.MinFilter(5))
            picture.paste(NOTHING, mask=holes.filter(ImageFilter.MaxFilter(5)))
        return picture

    def render(self, view: View, pixels: int) -> Image.Image:
        """RGBA. Where the map has nothing, it is grey and transparent."""
        corners = np.array([self.pixel(self.plane.place(corner)) for corner in view.corners])
        limit = self.shape[::-1]
        low, high = np.floor(corners.min(0) - 2).clip(0, limit), np.ceil(corners.max(0) + 2).clip(0, limit)
        canvas = Image.new("RGBA", (pixels, pixels), NOTHING)
        if (high > low).all():
            coarser = max(1.0, math.dist(corners[0], corners[2]) / math.sqrt(2) / pixels)
            width, height = size = np.ceil((high - low) / coarser).astype(int)
            source = self._picture(Window(*low, *(high - low)), (height, width))
            to_source = homography((corners - low) * size / (high - low), pixels)
            warped = source.transform(canvas.size, Image.Transform.PERSPECTIVE, to_source, Image.Resampling.BICUBIC)
            canvas.paste(warped, mask=warped)
        return canvas
