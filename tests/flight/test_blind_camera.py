import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofly import images
from autofly.control import HOVER
from autofly.flight.camera import CameraProcess
from autofly.flight.image_quality import is_featureless
from autofly.flight.lookout import Lookout
from autofly.flight.pilot import Pilot
from autofly.flight.safety import Limits
from autofly.flight.vehicle import Vehicle
from support.commands import ROOT, until


@settings(max_examples=40)
@given(
    st.tuples(*[st.integers(0, 255)] * 3),
    st.floats(0, 20),
    st.floats(0, 0.6),
    st.sampled_from([(144, 256), (480, 640)]),
    st.booleans(),
)
def test_uniform_image_is_featureless_despite_noise_vignetting_and_an_overlay(color, noise, vignetting, size, has_text):
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in size), indexing="ij")
    image = np.multiply.outer(1 - vignetting * (rows**2 + columns**2) / 2, color)
    image += np.random.default_rng(0).normal(0, noise, image.shape)
    image[: size[0] // 20 * has_text, : size[1] // 4 : 2] = 255
    assert is_featureless(image.clip(0, 255).astype(np.uint8))


def test_rendered_scene_has_features_even_when_dim(frames):
    assert not any(is_featureless(frame // divisor) for frame in frames for divisor in (1, 4))


def test_photographs_have_features(data):
    paths = [path for name in ("collision", "hallway") for path in sorted((data / name / "images").iterdir())[::10]]
    assert len(paths) > 15
    assert not [path for path in paths if is_featureless(images.read(path))]


def test_blind_camera_hovers_and_reports_the_cause(start):
    flight = start(firmware="ardupilot").go()
    flight.switch.write_text("covered")
    cover_time = time.monotonic()
    until(lambda: flight.pilot.authority.mode == "shadow")
    assert set(flight.since(cover_time + 0.5)) == {HOVER}
    assert "hovering: blind camera: the image is black, white or featureless" in flight.said
    flight.pilot.tell("go")
    until(lambda: flight.said[-1].startswith("not commanding: blind camera"))


@pytest.mark.parametrize(("camera_state", "expected_rule"), [("", "stale_command"), ("covered", "blind_camera")])
def test_slow_policy_is_not_counted_as_a_frozen_camera(policy, camera_state, expected_rule, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=":")
    (switch := tmp_path / "switch").write_text(camera_state)
    submit = policy.submit
    monkeypatch.setattr(policy, "submit", lambda *args, **kwargs: time.sleep(0.8) or submit(*args, **kwargs))
    with closing(CameraProcess("support.cameras:scripted", live=True, switch=switch)) as camera:
        vehicle = Vehicle()
        report = Pilot(Lookout(camera, policy, vehicle, "the car", None), vehicle, Limits(seconds=2)).fly()
    assert report.interventions[expected_rule] > 5
    assert report.interventions["frozen_camera"] == 0
