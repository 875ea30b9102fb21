"""Episodes in ANDH's format from outlines on a map of one's own."""

import cmath
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError

from autofly.dialog.andh import LEAST_SIDE, Round
from autofly.dialog.geo import Place, View
from autofly.dialog.maps import Map
from autofly.errors import InputError

AWAY = (45.0, 300.0)
MISJUDGED = math.radians(15)


@dataclass(frozen=True)
class Landmark:
    description: str
    square: View


def read(file: Path, ground: Map) -> list[Landmark]:
    """The features of a GeoJSON file that lie on the map. One without a `description` is a building."""
    found = []
    try:
        stated = json.loads(file.read_bytes())
        crs = stated.get("crs", {"properties": {"name": "EPSG:4326"}})["properties"]["name"]
        to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        for feature in (feature for feature in stated["features"] if feature["geometry"]):
            outline = shapely.get_coordinates(shapely.geometry.shape(feature["geometry"]))
            places = [Place(*to_degrees.transform(x, y)[::-1]) for x, y in outline]
            if places and ground.covers(Place(*np.mean(places, 0))):
                tight = View.bounding(np.array([ground.plane.point(place) for place in places]))
                square = View(tight.centre, max(tight.side, LEAST_SIDE))
                found.append(Landmark((feature.get("properties") or {}).get("description") or "the building", square))
    except (ValueError, LookupError, TypeError, AttributeError, ProjError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{file} is not a GeoJSON collection of features: {error!r}") from None
    return found


def clock(bearing: float) -> str:
    """A person's word for a bearing from the nose: the nearest hour."""
    return f"{round(bearing / math.tau * 12 - 1) % 12 + 1} o'clock"


def _misjudged(rng: np.random.Generator, bearing: float) -> tuple[float, str]:
    """A heading, and a person's word for the bearing as seen from it."""
    hour = int(rng.integers(1, 13))
    return (bearing - hour * math.tau / 12 + rng.uniform(-MISJUDGED, MISJUDGED)) % math.tau, f"{hour} o'clock"


def episodes(ground: Map, landmarks: list[Landmark], each: int, seed: int, swapped: list[str]) -> Iterator[Round]:
    """With `swapped`, each episode has one of those descriptions in place of its own, and is otherwise the same."""
    plane, (height, width) = ground.plane, ground.shape
    for number, landmark in enumerate(landmarks):
        for index in range(each):
            rng = np.random.default_rng([seed, number, index])
            ways = [cmath.rect(rng.uniform(*AWAY), rng.uniform(0, math.tau)) for _ in range(500)]
            way = next((way for way in ways if ground.covers(plane.place(landmark.square.centre - way))), None)
            if way is None:
                raise InputError(f"{ground.path} is too small: episodes start at least {AWAY[0]:g} m away")
            heading, direction = _misjudged(rng, cmath.phase(way))
            others = [text for text in swapped if text != landmark.description]
            named = str(rng.choice(others)) if others else landmark.description
            views = (View(landmark.square.centre - way, LEAST_SIDE, heading), landmark.square)
            yield Round(
                map_name=ground.path.stem,
                route_index=f"{number * each + index}_1",
                instructions=f"[INS] Head towards {direction}. The destination is {named}.",
                angle=math.degrees(heading),
                gps_botm_left=ground.place(0, height),
                gps_top_right=ground.place(width, 0),
                gt_path_corners=[[plane.place(corner) for corner in view.corners] for view in views],
                last_round_idx=1,
                georeferenced=True,
            )
