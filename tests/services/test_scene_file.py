"""Collecting, training and evaluating in a user's AirSim scene, of which the embedded simulator is one."""

import math

import numpy as np
import pytest
import yaml

from autofly.data.dataset import DataSet
from autofly.data.flight import TARGET
from autofly.errors import InputError
from autofly.flight.airsim_rpc import Connection
from autofly.images import Camera
from autofly.world import episodes, language
from autofly.world.scene_file import SceneFile
from autofly.world.seeds import Stream
from autofly.world.solids import nearest
from autofly.world.venue import Venue
from support.commands import refusal, result

EPISODE = episodes.draw(episodes.SUITES["seen"], Stream.BENCHMARK, 0, 2)
STOCK = """ping getServerVersion reset enableApiControl isApiControlEnabled armDisarm moveByVelocityBodyFrame
getMultirotorState simGetCollisionInfo simGetImages simGetCameraInfo simGetVehiclePose simSetVehiclePose
simGetObjectPose simPause simContinueForTime simSetSegmentationObjectID"""


@pytest.fixture
def scene(simulator, tmp_path):
    """The simulator's own description, with a start 8 m from the first target."""
    stated, layout = yaml.safe_load(simulator[1]["scene_file"]), EPISODE.scene
    inward = math.atan2(*(np.array(layout.start) - layout.centres[0, :2])[::-1])
    spots = [layout.centres[0, :2] + 8 * np.array([math.cos(a), math.sin(a)]) for a in inward + np.linspace(-1, 1, 9)]
    halfway = [(spot * 3 + layout.centres[0, :2]) / 4 for spot in spots]
    best = max(range(9), key=lambda i: min(nearest(layout.solids, *p[i], 2.0, 9.0)[0] for p in (spots, halfway)))
    north, east = (spots[best] - layout.start).tolist()
    heading = math.degrees(inward + np.linspace(-1, 1, 9)[best]) + 170
    stated["starts"] = [{"north": north, "east": east, "heading": float(heading)}]
    (file := tmp_path / "my scene.yaml").write_text(yaml.safe_dump(stated), encoding="utf-8-sig", newline="\r\n")
    return file


@pytest.mark.long
def test_collect_train_and_evaluate(simulator, scene, tmp_path):
    there = ["--scene", scene, "--airsim", simulator[0], "--episodes", 1]
    assert result("collect", tmp_path / "data", *there)["episodes"] == 1
    (flight,) = DataSet(tmp_path / "data")
    assert flight.instruction.endswith(f"the {EPISODE.target}")
    assert 3 < flight.columns[TARGET][-1, 1] < 5
    trained = result("train", "--out", tmp_path / "run", "--data", f"{tmp_path / 'data'}:1", "--budget", 0.002)
    summary = result("eval", "--checkpoint", trained["checkpoint"], *there)
    assert (summary["sr"], summary["faults"], summary["obstacle_encounters"]) == (100, 0, None)
    scene.write_text(scene.read_text(encoding="utf-8-sig").replace("actor: ", "actor: no_", 1))
    assert "has no actor 'no_" in refusal("eval", *there, progress=True)


def test_geometry_and_labels_come_from_pictures_through_stock_calls(simulator, scene, monkeypatch):
    used = set()

    def noting(real):
        return lambda self, method, *rest, **options: used.add(method) or real(self, method, *rest, **options)

    for name in ("call", "post"):
        monkeypatch.setattr(Connection, name, noting(getattr(Connection, name)))
    with Venue(scene=SceneFile.read(scene), simulators=(simulator[0],)).open(Stream.VALIDATION, 0, 0) as world:
        view = world.view(Camera(9, 9))
    assert used == set(STOCK.split())
    assert len(world.solids) > 20
    for north, east, up in world.solids["centre"] + (*EPISODE.scene.start, 0):
        assert nearest(EPISODE.scene.solids, north, east, up, 9.0)[0] < 0.3
    column = np.nonzero(view.owners == 0)[1].mean()
    assert math.atan((column - 160) / view.camera.focal) == pytest.approx(world.target_bearing, abs=0.08)


def test_a_phrase_is_a_name_or_a_whole_sentence(rng):
    assert language.asking_for(rng, ["Fly to the red car"]) == "Fly to the red car"
    assert language.asking_for(rng, ["the red car"]).removesuffix(" the red car") in language.PHRASES["go"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"starts": [{"north": 99, "east": 0}]}, "outside the bounds"),
        ({"targets": [{"actor": "Car", "phrases": [" "]}]}, "instruction is empty"),
        ({"targets": []}, "targets"),
        ({"grund": 1}, "did you mean ground"),
    ],
)
def test_a_bad_scene_file_is_explained(tmp_path, change, cause):
    good = {"bounds": {"north": [-9, 9], "east": [-9, 9]}, "starts": [{"north": 0, "east": 0}]}
    good["targets"] = [{"actor": "Car", "phrases": ["the car"]}]
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump(good | change))
    with pytest.raises(InputError, match=cause):
        SceneFile.read(tmp_path / "scene.yaml")
