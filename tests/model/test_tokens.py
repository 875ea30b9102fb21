import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly.checkpoint import Checkpoint
from autofly.control import STATUSES, Action, Guidance, Odometry
from autofly.model import prompt
from autofly.model.action_tokens import BINS, ActionTokenizer, Prediction, Scale
from autofly.model.config import Switches
from autofly.model.memory import FORGET_SECONDS, MIRRORED, Situation

CONFIG = Checkpoint.open("nano").config
NEW = np.zeros(0)


@given(st.floats(-50, 50), st.floats(0, 50), st.floats(0, 1))
def test_any_range_keeps_zero_exact_and_values_close(low, width, share):
    scale, value = Scale.over(low, low + width), low + width * share
    assert scale.decode(int(scale.encode(0.0))) == 0
    assert 0 <= scale.encode(value) < BINS
    assert scale.decode(int(scale.encode(value))) == pytest.approx(value, abs=0.51 * scale.step)
    assert min(low, 0) <= scale.decode(0) <= scale.decode(BINS - 1) <= max(low + width, 0)


@given(st.integers(0, 2**32), st.integers(4, BINS - 1))
def test_any_logits_give_a_status_and_an_action_in_range(seed, loudest):
    actions = ActionTokenizer(CONFIG)
    logits = np.random.default_rng(seed).normal(size=(len(actions.slots), BINS))
    logits[0, loudest] = 99  # no status has this bin
    action = actions.decode([actions.choose(slot, row) for slot, row in enumerate(logits)]).action
    assert action.status == STATUSES[logits[0, : len(STATUSES)].argmax()]
    assert all(low <= getattr(action, name) <= high for name, (low, high) in CONFIG.actions)


def test_text_stays_text():
    encode = prompt.Prompts(CONFIG, prompt.word_tokenizer(["don't hit the red car"])).encode
    np.testing.assert_array_equal(encode("  DON\u2019T\thit, the RÉD-car!\n"), encode("don't hit the red car"))
    assert list(encode("<pad> <start> car")[1:3]) == [prompt.UNKNOWN] * 2


def test_a_sighting_stays_in_place_while_the_drone_moves_and_is_then_forgotten():
    first = Situation.recall(CONFIG, NEW, None, Odometry(100.0, 0, 0, 2, 0))
    _, memory = first.conclude(Prediction(Action(status="target_seen"), Guidance(math.pi / 2, 10.0)))
    later = Situation.recall(CONFIG, memory, None, Odometry(101.0, 0, 4, 2, math.pi / 2)).remembered
    assert (later.bearing, later.distance) == pytest.approx((0, 6))
    assert Situation.recall(CONFIG, memory, None, Odometry(100 + FORGET_SECONDS, 0, 4, 2, 0)).remembered is None


def test_without_odometry_the_drone_is_taken_to_obey():
    memory = NEW
    for _ in range(5):
        _, memory = Situation.recall(CONFIG, memory, Guidance(0.0, 50.0), None).conclude(
            Prediction(Action(2.0, 0.0, 0.5))
        )
    pose = Situation.recall(CONFIG, memory, Guidance(0.0, 50.0), None).pose
    assert (pose.north, pose.east, pose.altitude) == pytest.approx((2, 0, 2.5))


@given(st.floats(-3, 3), st.floats(-1, 1), st.floats(-1, 1))
def test_the_mirrored_state_is_that_of_the_mirrored_world(goal, sighted, turn):
    def state(side):
        memory = NEW
        for _ in range(3):
            situation = Situation.recall(CONFIG, memory, Guidance(side * goal, 20.0), None)
            _, memory = situation.conclude(Prediction(Action(1.0, side * turn), Guidance(side * sighted, 9.0)))
        return situation.state()

    flipped = state(1)
    flipped[MIRRORED] *= -1
    np.testing.assert_allclose(flipped, state(-1), atol=1e-6)


def test_the_papers_form_turns_once_and_then_ignores_guidance():
    config, memory, actions = CONFIG.model_copy(update={"switches": Switches(tracked_guidance=False)}), NEW, []
    for bearing in (1.5, 0.05, 1.5):
        situation = Situation.recall(config, memory, Guidance(bearing, 30.0), None)
        assert not situation.state()[:7].any()
        action, memory = situation.conclude(Prediction(Action(2.0)))
        actions.append(action)
    assert actions == [Action(0.0, 1.0), Action(2.0), Action(2.0)]


def test_arrival_is_a_full_stop():
    action, _ = Situation.recall(CONFIG, NEW, None, None).conclude(Prediction(Action(1.0, 0.2, 0.1, "arrived")))
    assert action == Action(status="arrived")


@pytest.mark.parametrize(
    ("said", "seen", "frames", "status"),
    [
        ("target_seen", Guidance(0.1, 3.5), 9, "arrived"),
        ("target_seen", Guidance(0.1, 3.5), 1, "target_seen"),
        ("target_seen", Guidance(0.1, 4.5), 9, "target_seen"),
        ("target_seen", Guidance(-0.3, 3.5), 9, "target_seen"),
        ("arrived", Guidance(0.1, 4.1), 1, "arrived"),
        ("arrived", Guidance(0.3, 3.5), 9, "target_seen"),
        ("searching", None, 9, "searching"),
    ],
)
def test_arrival_agrees_with_the_sighting(said, seen, frames, status):
    memory, prediction = NEW, Prediction(Action(status=said), seen)
    for _ in range(frames):
        memory = Situation.recall(CONFIG, memory, Guidance(0.0), None).conclude(prediction)[1]
    assert Situation.recall(CONFIG, memory, Guidance(0.0), None).judged(prediction).action.status == status


@pytest.mark.parametrize(("peak_bin", "expected_speed"), [(254, 1.0), (0, 0.0)])
def test_speed_is_limited_to_its_mean_and_never_raised(peak_bin, expected_speed):
    tokenizer = ActionTokenizer(Checkpoint.open("small").config)
    slot = tokenizer.slots.index("forward")
    logits = np.full((len(tokenizer.slots), BINS), -50.0)
    logits[slot, [0, 254]] = 0
    logits[slot, peak_bin] += 0.001
    bins = tokenizer.limit_speed_to_mean(logits.argmax(1).tolist(), logits)
    assert tokenizer.decode(bins).action.forward == pytest.approx(expected_speed, abs=0.01)
