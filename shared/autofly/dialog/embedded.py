"""Dialog to arrival in the embedded world: a search of its own overhead view, and then the flight."""

import cmath
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from autofly.dialog import conversation, handover, landmarks
from autofly.dialog.geo import Place
from autofly.dialog.maps import Map
from autofly.dialog.navigator import Navigator
from autofly.evaluation import benchmark
from autofly.wire import Destination
from autofly.world import overhead
from autofly.world.scenes import Scene
from autofly.world.simulation import Simulation

VIEW = 72.0
PIXELS = 760


def write_map(scene: Scene, file: Path) -> None:
    """A GeoTIFF on which the drone's start is the simulator's home."""
    (north, east), half, size = scene.start, overhead.METRES / 2, overhead.METRES / PIXELS
    crs = f"+proj=aeqd +datum=WGS84 +lat_0={overhead.HOME[0]} +lon_0={overhead.HOME[1]}"
    placed = {"crs": crs, "transform": rasterio.transform.from_origin(-half - east, half - north, size, size)}
    with rasterio.open(file, "w", "GTiff", PIXELS, PIXELS, 3, dtype="uint8", **placed) as out:
        out.write(np.array(overhead.picture(scene, PIXELS)).transpose(2, 0, 1))


def fly(navigator: Navigator, trial: benchmark.Trial, index: int) -> tuple[dict[str, Any], conversation.Reply]:
    """The operator gives a clock direction and a name, and confirms the first place that is offered."""
    episode = trial.venue.episode(trial.stream, trial.seed, index)
    scene = episode.scene
    with tempfile.TemporaryDirectory() as folder:
        write_map(scene, Path(folder) / "world.tif")
        ground = Map(Path(folder) / "world.tif")
    start, target, home = complex(*scene.start), complex(*episode.task.centre[:2]), Place(*overhead.HOME[:2])
    text = f"Turn to {landmarks.clock(cmath.phase(target - start) - scene.start_heading)}. It's the {episode.target}."
    spot = conversation.Spot(**home._asdict(), side=navigator.settings.least_side, heading=scene.start_heading)
    reply = conversation.answer(replace(navigator, ground=ground), conversation.Dialog(start=spot), text)
    place = reply.dialog.offered[0]
    goal = start + ground.plane.point(place.place) - ground.plane.point(home)
    destination = Destination(**place.model_dump(exclude={"heading"}), description=reply.dialog.destination)
    instruction, _ = handover.mission(destination, trial.policy().card)
    world = Simulation(episode)
    world.task = replace(world.task, goal=(goal.real, goal.imag), instruction=instruction)
    flown = benchmark.fly_in(world, trial, index)
    assert flown.score
    row = {"said": text, "search": reply.dialog.status, "error": round(abs(goal - target), 1)}
    return row | {"ending": flown.ending, "success": flown.score.stop_success}, reply
