import io
import math

import numpy as np
import pytest
from PIL import Image
from tfrecord.writer import TFRecordWriter

from autofly.control import Odometry
from autofly.data import importing, logs
from autofly.data.dataset import DataSet
from autofly.data.flight import ACTION, GUIDANCE, LOG, STATE
from autofly.errors import InputError
from autofly.flight.log import FlightLog
from support.commands import refusal, result, until
from support.flights import arc, picture

TEXT = "advance to blue hatchback while avioding trees"


def png(rgb):
    Image.fromarray(rgb).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def records(path, orders, action=(1.5, 0.4, 0.3), leave_out=None):
    flight, out = arc(action=action), TFRecordWriter(str(path))
    states = np.zeros((20, 9))
    states[:, 0], states[:, 6:] = 40 - np.arange(20), flight.columns[STATE][:, :3]
    for order in orders:
        features = {
            "episode_metadata/file_path": (b"UAV_VLA_Scene_1_zip/Blue_Hatchback", "byte"),
            "steps/observation/image_0": ([png(picture(step)) for step in order], "byte"),
            "steps/observation/state": (states[order].ravel().tolist(), "float"),
            "steps/action": (flight.columns[ACTION][order].ravel().tolist(), "float"),
            "steps/language_instruction": ([TEXT.encode()] * 20, "byte"),
        }
        out.write({key: value for key, value in features.items() if key != leave_out})
    out.close()
    return path


def test_rlds_records_come_in_once_and_in_time_order(tmp_path, rng):
    records(tmp_path / "uav-train.tfrecord-00000-of-00001", [np.arange(20), rng.permutation(20)])
    assert result("data", "import", tmp_path / "data", tmp_path)["added"] == 2
    assert result("data", "import", tmp_path / "data", tmp_path)["already_there"] == 2
    for flight in DataSet(tmp_path / "data"):
        assert (flight.instruction, flight.about.target) == (TEXT, "Blue Hatchback")
        np.testing.assert_allclose(flight.columns[STATE][:, :3], arc().columns[STATE][:, :3], atol=1e-5)
        np.testing.assert_allclose([rgb[5, -5, 1] for rgb in flight.pictures()], 20 + 5 * np.arange(20), atol=4)


def test_signs_that_contradict_the_path_are_refused_until_flipped(tmp_path):
    file = records(tmp_path / "a.tfrecord", [np.arange(20)], action=(1.5, -0.4, -0.3))
    assert "episode 0: yaw_rate has the wrong sign" in refusal("data", "import", tmp_path / "d", file, progress=True)
    result("data", "import", tmp_path / "d", file, "--flip-yaw", "--flip-climb")
    np.testing.assert_allclose(DataSet(tmp_path / "d")[0].columns[ACTION][0], (1.5, 0.4, 0.3), atol=1e-6)


def test_a_record_is_not_kept_with_the_signs_of_an_earlier_import(tmp_path):
    file = records(tmp_path / "a.tfrecord", [np.arange(20)], action=(1.5, -0.1, 0.3))  # too gentle a turn to judge by
    list(importing.add(tmp_path / "data", [file]))
    with pytest.raises(InputError, match="other signs"):
        list(importing.add(tmp_path / "data", [file], flip_yaw=True))


def test_any_damage_to_a_record_is_noticed_and_earlier_ones_are_kept(tmp_path, rng):
    whole = records(tmp_path / "a.tfrecord", [np.arange(20), np.arange(19)[::-1].tolist() + [19]]).read_bytes()  # noqa: RUF005
    for place in [len(whole) // 2 + 2, *rng.integers(len(whole) // 2 + 1, len(whole), 10)]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            (tmp_path / "a.tfrecord").write_bytes(damaged)
            with pytest.raises(InputError, match=r"a.tfrecord, episode 1: .*damaged"):
                list(importing.add(tmp_path / "data", [tmp_path / "a.tfrecord"]))
    assert len(DataSet(tmp_path / "data").checked()) == 1


def test_a_record_without_steps_is_named(tmp_path):
    with pytest.raises(InputError, match="no steps"):
        list(importing.add(tmp_path / "data", [records(tmp_path / "a.tfrecord", [np.arange(0)])]))


def test_records_of_another_layout_are_named(tmp_path):
    file = records(tmp_path / "a.tfrecord", [np.arange(20)], leave_out="steps/action")
    with pytest.raises(InputError, match="no steps/action"):
        list(importing.add(tmp_path / "data", [file]))


@pytest.mark.parametrize("flown_by", ["person", "policy"])
def test_what_was_flown_at_20_hz_becomes_episodes_at_5_hz(tmp_path, flown_by):
    log = FlightLog(tmp_path / "by hand.mcap", "the green tent", flown_by)
    for frame in [*range(60), *range(90, 150)]:  # the camera drops out for a while
        time = 100 + frame / 20
        pose = vars(Odometry(time, 3.75 * math.sin(frame / 50), 3.75 * (1 - math.cos(frame / 50)), 2.0, frame / 50))
        log.add("/state", time, **pose)
        log.add("/observation", time, frame=frame, mission=1, captured=time, fov=1.2, **pose)
        log.add("/camera", time, frame=frame, rgb=picture(frame // 4))
        log.add("/command/raw", time, frame=frame, forward=0.0, yaw_rate=-1.0, climb=0.0, status="searching")
        until(lambda: not log._queue.qsize())
    log.close()
    assert result("data", "import", tmp_path / "data", tmp_path / "by hand.mcap")["added"] == 2
    for flight in DataSet(tmp_path / "data"):
        assert (flight.instruction, flight.fov, len(flight)) == ("the green tent", 1.2, 14)
        np.testing.assert_allclose(flight.columns[ACTION], [(1.5, 0.4, 0)] * 14, atol=0.01)
        np.testing.assert_allclose(np.diff(flight.columns[STATE][:, 5]), 0.08, atol=1e-4)
        last = Odometry(0, *flight.columns[STATE][-1, [0, 1, 2, 5]]).point_at(*flight.columns[GUIDANCE][-1])
        assert last == pytest.approx((pose["north"], pose["east"]), abs=1e-3)


@pytest.mark.parametrize(
    ("flown_by", "outcome", "arrived"),
    [("person", "stopped", True), ("person", None, False), ("policy", "arrived", True), ("policy", "stopped", False)],
)
def test_only_the_last_instruction_of_a_log_that_ended_well_has_arrived(tmp_path, flown_by, outcome, arrived):
    log = FlightLog(tmp_path / "log.mcap", "the tent", flown_by)
    for frame, text in enumerate(np.repeat(["the tent", "the car", "the tent"], 12).tolist()):
        time = frame / 5
        pose = vars(Odometry(time, time, 0.0, 2.0, 0.0))
        log.add("/state", time, **pose)
        log.add("/observation", time, frame=frame, mission=1, captured=time, fov=1.2, instruction=text, **pose)
        log.add("/camera", time, frame=frame, rgb=picture(frame))
        until(lambda: not log._queue.qsize())
    if outcome:
        log.add("/event", time, text=f"outcome: {outcome}")
    log.close()
    assert [flight.about.flyer == LOG for flight in logs.flights(tmp_path / "log.mcap")] == [False, False, arrived]
