"""Training `small`."""

import math
from dataclasses import replace

import numpy as np
import pytest

from autofly.checkpoint import Checkpoint
from autofly.data import importing
from autofly.data.dataset import DataSet
from autofly.data.flight import GUIDANCE, LOG, STATE, About
from autofly.engines import DEFAULT
from autofly.images import Camera
from autofly.training import hindsight, recipe, run
from autofly.training.stand_in import StandIn
from autofly.training.student import Student
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation
from support.commands import result
from support.flights import arc, write
from support.logs import flown_by_hand

EPISODE = episodes.draw(episodes.SUITES["open"], Stream.VALIDATION, 0, 0)


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    assert flown_by_hand(Simulation(EPISODE), folder / "000.mcap")
    list(importing.add(folder / "data", [folder / "000.mcap"]))
    return DataSet(folder / "data")


def test_hindsight_finds_the_target_of_a_log(logged):
    flight, centre = logged[len(logged) - 1], EPISODE.task.centre
    track, state = hindsight.track(logged, len(logged) - 1), flight.columns[STATE]
    truth = np.arctan2(centre[1] - state[:, 1], centre[0] - state[:, 0]) - state[:, 5]
    near = track[:, 1] > 0
    assert near.sum() > 15
    assert abs(np.angle(np.exp(1j * (truth - track[:, 0]))))[near].max() < 0.17
    assert len(flight) - 8 < hindsight.arrival(flight) < len(flight)


def test_an_earlier_piece_of_a_log_finds_the_target_by_its_last_and_by_no_other_flight(tmp_path):
    def piece(start, end):
        state = np.column_stack([start + np.arange(6.0), np.zeros((6, 5))])
        told = np.column_stack([np.zeros(6), end - state[:, 0]])
        return replace(
            flight := arc(frames=6), columns=flight.columns | {STATE: state, GUIDANCE: told}, about=About(flyer=LOG)
        )

    data = DataSet(write(tmp_path / "data", [piece(0, 30), piece(0, 13), piece(8, 13), piece(0, 13)]))
    assert [hindsight.track(data, index) is None for index in range(4)] == [True, False, False, True]
    np.testing.assert_allclose(hindsight.track(data, 1)[:, 1], 16.6 - np.arange(6), atol=1e-4)
    assert [hindsight.arrival(data[index]) for index in (1, 2)] == [6, 5]


def test_the_stand_in_favours_the_target_and_sometimes_errs(rng):
    episode = episodes.draw(episodes.SUITES["seen"], Stream.VALIDATION, 0, 0)
    world, (north, east, _) = Simulation(episode), episode.task.centre
    course = math.atan2(east - episode.scene.start[1], north - episode.scene.start[0])
    world.drone.place(np.array([north - 4 * math.cos(course), east - 4 * math.sin(course), 2.0]), course)
    view = world.view(Camera(256, 144))
    target, twin = (
        np.array([StandIn(rng, world, one.colour, one.category)(view)[0, :, 7:9].max() for _ in range(200)])
        for one in episode.scene.objects[:2]
    )
    assert np.median(target) > 0.7 > 0.1 > np.median(twin)
    assert target.min() < twin.max()


@pytest.mark.long
def test_it_is_trained_from_nano(tmp_path):
    trained = Checkpoint.open(run.Run(tmp_path, recipe.load("small", budget=0.003), 1).train())
    assert trained.config.grounding
    assert sum(file.stat().st_size for file in trained.folder.iterdir()) < 12e6  # the depth head is 4.8 MB of it
    assert trained.card().real_depth


@pytest.mark.long
def test_logs_teach_their_names_and_leave_the_others(logged, tmp_path):
    options = ["--init", "small", "--depth", "nano", "--data", logged.folder, "--budget", 0.05]
    tuned = result("train", "--out", tmp_path / "run", *options, timeout=900)["checkpoint"]
    before, after = (Student(name, DEFAULT).seeker for name in ("small", tuned))
    flight = logged[len(logged) - 1]
    features = before.features(list(flight.pictures())[-20])

    def change(text):
        return abs(after.cells(features, text) - before.cells(features, text)).max()

    assert change("the fountain") < 0.01 < change(flight.instruction)


@pytest.mark.long
def test_the_second_world_can_be_flown(tmp_path):
    from support import second_world

    assert second_world.log_flight(tmp_path, 0)
