"""Runs a navigator over an ANDH file. Each round's path is written as soon as it is known."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from autofly import folders
from autofly.dialog.andh import Corners, Round, Task
from autofly.dialog.geo import Place, Plane, View
from autofly.dialog.maps import Map
from autofly.dialog.navigator import Navigator
from autofly.dialog.truth import Truth
from autofly.errors import InputError, describe
from autofly.observation import MAX_INSTRUCTION

SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
_opened = lru_cache(4)(Map)


def map_file(folder: Path, name: str) -> Path:
    for suffix in SUFFIXES:
        if (file := folder / f"{Path(name).name}{suffix}").exists():
            return file
    raise InputError(f"{folder} has no map {name}.tif")


def navigate(navigator: Navigator, plane: Plane, task: Task) -> list[Corners]:
    """Each turn goes on from where the one before ended, whether or not that found anything."""
    corners = [plane.point(corner) for corner in task.start]
    views = [View(complex(np.mean(corners)), abs(corners[1] - corners[0]), task.heading)]
    for number, text in enumerate(task.turns):
        if any(map(str.isalnum, text)):
            here = navigator.follow(views[-1], text[:MAX_INSTRUCTION], [*task.earlier, *task.turns[:number]]).path
            if number < len(task.turns) - 1 and (way := here[-1].centre - here[0].centre):
                here[-1] = replace(here[-1], heading=float(np.angle(way)))
            views += here[1:]
    flown: list[Corners] = [[plane.place(corner) for corner in view.corners] for view in views[1:]]
    return [task.start, *flown]


def predictor(navigator: Navigator, maps: Path | None, truth: bool) -> Callable[[Round], list[Corners]]:
    def predict(entry: Round) -> list[Corners]:
        in_degrees, task = not entry.georeferenced, entry.task
        if not maps:
            return navigate(navigator, Plane(Place(*task.start[0]), in_degrees), task)
        bounds = (entry.gps_botm_left, entry.gps_top_right) if in_degrees else None
        ground = _opened(map_file(maps, entry.map_name), bounds, in_degrees)
        perceiver = Truth(ground, entry.goal) if truth and entry.goal else navigator.perceiver
        return navigate(replace(navigator, ground=ground, perceiver=perceiver), ground.plane, task)

    return predict


def _kept(file: Path) -> list[dict[str, Any]]:
    """A last line that was cut off is left out."""
    try:
        rows, cut = folders.json_lines(file)
        ours = all(row["map_name"] and row["route_index"] and row["run"] for row in rows)
        if ours and b'{"map_name"'.startswith(cut[:11]):
            return rows
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{file} holds other things than these predictions; choose a new file")


def run(
    rounds: Sequence[Round], predict: Callable[[Round], list[Corners]], settings: object, file: Path | None
) -> Iterator[dict[str, Any]]:
    """Each round's row, from the file where it is there already."""
    mark = hashlib.sha256(repr([settings, [(entry.key, entry.task) for entry in rounds]]).encode()).hexdigest()[:8]
    kept = _kept(file) if file else []
    if any(row["run"] != mark for row in kept):
        raise InputError(f"{file} was begun with other rounds or settings; repeat them, or choose a new file")
    done = {(row["map_name"], row["route_index"]): row for row in kept}
    with ExitStack() as stack:
        if file:
            folders.write_json_lines(file, kept)
            lines = stack.enter_context(file.open("a"))
        for entry in rounds:
            if not (row := done.get(entry.key)):
                began = time.perf_counter()
                try:
                    path = predict(entry)
                except InputError as error:
                    raise InputError(f"{entry.map_name} {entry.route_index}: {describe(error)}") from None
                row = {"map_name": entry.map_name, "route_index": entry.route_index, "path": path}
                row |= {"seconds": round(time.perf_counter() - began, 3), "run": mark}
                if file:
                    print(json.dumps(row), file=lines, flush=True)
            yield row
