"""What training reads from a data set's episodes."""

from dataclasses import replace

import numpy as np
import pytest

from autofly import images
from autofly.checkpoint import Checkpoint
from autofly.control import STATUSES, Guidance, Odometry
from autofly.data.dataset import DataSet
from autofly.data.flight import GUIDANCE, LOG, STATE, About
from autofly.engines import DEFAULT
from autofly.errors import InputError
from autofly.model.memory import Situation
from autofly.training import encoding, store
from autofly.training.student import student_in
from support.flights import arc, write

NANO = Checkpoint.open("nano")


def encoded(folder, flight):
    file = folder / "frames"
    encoding.encode(encoding.Job(NANO.folder, DEFAULT, None, False, write(folder / "data", [flight]), 0, 1, 0, file))
    return np.fromfile(file, store.layout(NANO.config))


def test_a_straight_flight_without_odometry_stays_on_its_course(tmp_path):
    states = encoded(tmp_path, arc(action=(2.0, 0.0, 0.0), state=False))["state"]
    np.testing.assert_array_equal(
        states, [Situation.recall(NANO.config, np.zeros(0), Guidance(0.0), None).state()] * 20
    )


@pytest.mark.parametrize("left", [0.2, 60.0])
def test_a_piece_of_a_log_leads_to_its_flights_end_and_arrives_only_there(tmp_path, left):
    flight = arc()
    poses = [Odometry(0, *row) for row in flight.columns[STATE][:, [0, 1, 2, 5]]]
    told = np.array([[*vars(pose.toward(*poses[-1].point_at(0, left))).values()] for pose in poses])
    frames = encoded(tmp_path, replace(flight, columns=flight.columns | {GUIDANCE: told}, about=About(flyer=LOG)))
    assert (STATUSES[frames["status"][-1]] == "arrived") == (left < 1)
    distance = -10 * np.log(frames["state"][-1, 6] / 3)
    assert 0.3 < abs(distance - left) < 6.2


def test_an_instruction_that_is_too_long_is_blamed_on_its_episode(tmp_path):
    data = DataSet(write(tmp_path / "data", [arc(frames=2), arc("go " * 70, frames=2)]))
    with pytest.raises(InputError, match=r"episode 1: .* 70 words"):
        data.check_tasks(student_in(NANO.folder, DEFAULT).words)


def test_training_and_flight_make_the_same_tensors_of_a_frame(policy, frames):
    student, image = student_in(NANO.folder, DEFAULT), images.fit(frames[0], NANO.config.camera, 1.2)
    policy.submit(frames[0], "the red car", fov=1.2)
    decision, kept = policy.poll(), student.encode(image)
    np.testing.assert_array_equal(kept["depth"], decision.depth, strict=True)
    action = student.predict("the red car", kept, Situation.recall(NANO.config, np.zeros(0), None, None)).action
    assert (action.forward, action.climb) == (decision.action.forward, decision.action.climb)
