import math

import numpy as np
import pytest

from autofly.checkpoint import Checkpoint
from autofly.control import Action, Guidance, Odometry
from autofly.model.action_tokens import Prediction
from autofly.model.memory import CONFIDENT, Situation

CONFIG = Checkpoint.open("nano").config


def test_with_no_guidance_it_looks_all_around_keeps_its_course_and_gives_up():
    memory, headings, action = np.zeros(0), [], Action()
    while not action.ends_mission:
        now = Situation.recall(CONFIG, memory, None, None)
        bearing = now.guidance.bearing
        action, memory = now.conclude(
            Prediction(Action(2.0 * (abs(bearing) < 0.2), float(np.clip(2 * bearing, -1, 1))))
        )
        headings.append(now.pose.heading)
    assert action.status == "not_found"
    assert (now.pose.north, now.pose.east) == pytest.approx((100, 0), abs=2)
    assert np.unwrap(headings)[-1] == pytest.approx(6 * math.tau, abs=0.1)


def guided(bearings):
    """Flying north a metre a frame."""
    memory = np.zeros(0)
    for step, bearing in enumerate(bearings):
        now = Situation.recall(CONFIG, memory, Guidance(bearing), Odometry(step, step, 0, 2, 0))
        memory = now.conclude(Prediction(Action()))[1]
    return now.guidance


def test_a_bearing_that_swings_round_shows_where_the_goal_is():
    passing = [math.atan2(1, 20 - step) for step in range(29)]
    assert guided(passing[:18]).distance is None
    assert guided(passing).distance == pytest.approx(8, abs=1.5)
    assert guided([0.3] * 40) == Guidance(0.3)
    assert guided([0.0] * 9 + [2.0] * 9 + [0.0]) == Guidance(0.0)  # a new direction, and no goal


def test_sightings_that_agree_build_confidence_and_one_odd_one_moves_nothing():
    memory = np.zeros(0)
    for seen in [Guidance(0.1, 10.0)] * 6 + [Guidance(-0.7, 15.0)]:
        memory = Situation.recall(CONFIG, memory, Guidance(0, 9), None).conclude(Prediction(Action(), seen))[1]
    now = Situation.recall(CONFIG, memory, Guidance(0, 9), None)
    assert (now.remembered.bearing, now.memory.confidence > CONFIDENT) == (pytest.approx(0.1), True)
    for _ in range(10):  # the place is in view, and shows nothing
        now = Situation.recall(CONFIG, now.conclude(Prediction(Action()))[1], Guidance(0, 9), None)
    assert now.memory.confidence < CONFIDENT


def test_frames_between_two_poses_add_no_confidence():
    def confidence(frames_a_pose):
        memory = np.zeros(0)
        for step in np.repeat(range(5), frames_a_pose):
            now = Situation.recall(CONFIG, memory, Guidance(0, 9), Odometry(step / 20, 0, 0, 2, 0))
            memory = now.conclude(Prediction(Action(), Guidance(0.1, 10.0)))[1]
        return Situation.recall(CONFIG, memory, Guidance(0, 9), now.pose).memory.confidence

    assert confidence(3) == confidence(1) > 0
