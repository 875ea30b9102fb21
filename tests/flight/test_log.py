import json
import math
import resource
import signal
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

from autofly.control import Action, Odometry
from autofly.data import logs
from autofly.data.flight import LOG, UNFINISHED
from autofly.errors import InputError
from autofly.flight.airsim import AirSimVehicle
from autofly.flight.log import TOPICS, FlightLog, LogReader
from autofly.flight.replay import steps
from support.commands import AUTOFLY, result, until


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """Two seconds of a climbing right turn through south, then one of drifting sideways."""
    path = tmp_path_factory.mktemp("logs") / "manual.mcap"
    with closing(FlightLog(path, 'go to the "red" car\n', "person")) as log:
        for tick in range(60):
            time_, heading = tick / 20, 2.5 + 0.5 * min(tick / 20, 2)
            north, east = 3 * (math.sin(heading) - math.sin(2.5)), -3 * (math.cos(heading) - math.cos(2.5))
            pose = Odometry(time_, north, east + max(time_ - 2, 0), 2 + 0.2 * time_, math.remainder(heading, math.tau))
            log.add("/state", time_, **vars(pose))
            log.add("/observation", time_, frame=tick, mission=0, captured=time_, **vars(pose))
            log.add("/camera", time_, frame=tick, rgb=np.full((8, 8, 3), tick, np.uint8))
    return path


def test_a_manual_flights_actions_and_guidance_come_from_its_odometry(manual):
    found = list(steps(LogReader(manual)))
    for step in found[:36]:
        assert (step.action.forward, step.action.yaw_rate, step.action.climb) == pytest.approx(
            (1.5, 0.5, 0.2), abs=0.01
        )
    assert [step.sideways for step in (found[10], found[45])] == [False, True]
    assert (found[-1].action, found[-1].guidance.distance) == (None, 0)
    end = found[-1].odometry
    assert found[0].odometry.point_at(**vars(found[0].guidance)) == pytest.approx((end.north, end.east))


@given(st.floats(0.1, 0.999), st.booleans())
def test_a_log_that_was_cut_reads_up_to_the_cut(manual, share, zero_filled):
    content, whole, cut = manual.read_bytes(), list(LogReader(manual)), manual.with_name("cut.mcap")
    cut.write_bytes(content[: int(len(content) * share)] + bytes(4096 * zero_filled))
    reader = LogReader(cut)
    kept = list(reader)
    assert kept == whole[: len(kept)]
    assert len(kept) >= (share - 0.1) * len(whole)
    assert share > 0.99 or not reader.complete
    assert [step.frame for step in steps(reader)] == list(range((len(kept) - 1) // 3))


def test_a_whole_log_has_the_index_that_foxglove_needs_for_large_files(manual):
    with manual.open("rb") as file:
        assert len(make_reader(file).get_summary().chunk_indexes) >= 60


def test_each_instruction_of_a_log_has_its_own_goal(tmp_path):
    with closing(FlightLog(tmp_path / "two.mcap", "the car", "policy")) as log:
        for tick, text in enumerate(["the car"] * 3 + ["the boat"] * 3 + ["the car"] * 2):
            pose = vars(Odometry(tick / 5, tick, 0, 2, 0))
            log.add("/state", tick / 5, **pose)
            log.add("/observation", tick / 5, frame=tick, mission=0, captured=tick / 5, instruction=text, **pose)
            log.add("/camera", tick / 5, frame=tick, rgb=np.zeros((8, 8, 3), np.uint8))
    distances = [step.guidance.distance for step in steps(LogReader(tmp_path / "two.mcap"), as_flown=True)]
    assert distances == [3, 2, 1, 3, 2, 1, 1, 0]


def test_a_log_is_never_overwritten(manual):
    with pytest.raises(InputError, match="never overwritten"):
        FlightLog(manual, "again", "policy")


def flying(simulator, *arguments, **options):
    command = [AUTOFLY, *map(str, arguments), "--airsim", simulator[0], "--json"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


def test_a_flights_log_opens_in_the_mcap_library_and_replays(simulator, tmp_path):
    path = tmp_path / "flight.mcap"
    flown = result("fly", simulator[1]["instruction"], "--airsim", simulator[0], "--time-limit", 4, "--log", path)
    assert flown["outcome"] == "timeout"
    with path.open("rb") as file:
        messages = list(make_reader(file, validate_crcs=True).iter_messages())
    assert {channel.topic for _, channel, _ in messages} == set(TOPICS)
    for schema, _, message in messages:
        assert json.loads(message.data).keys() <= json.loads(schema.data)["properties"].keys()
    replayed = result("replay", path)
    assert (replayed["complete"], replayed["compared"]) == (True, flown["frames"])
    assert max(replayed["mean_difference"].values()) < 0.15


def test_a_killed_pilot_leaves_a_log_that_replays(simulator, tmp_path):
    path = tmp_path / "flight.mcap"
    with flying(simulator, "fly", "the red car", "--log", path) as pilot:
        until(lambda: path.exists() and path.stat().st_size > 500_000, 60)
        pilot.kill()
    replayed = result("replay", path)
    assert not replayed["complete"]
    assert replayed["compared"] >= 5


def test_a_full_disk_ends_the_log_and_not_the_flight(simulator, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = ["fly", "the red car", "--time-limit", 3, "--log", tmp_path / "log"]
    with flying(simulator, *arguments, preexec_fn=small_disk, stderr=subprocess.PIPE) as pilot:
        output, messages = pilot.communicate(timeout=60)
    flown = json.loads(output)
    assert flown["outcome"] == "timeout"
    assert messages.index("the log has stopped: File too large") < messages.index("outcome: timeout")
    assert flown["log_records_lost"] > 0
    assert list(steps(LogReader(tmp_path / "log")))


def test_record_labels_what_a_person_flew(simulator, tmp_path):
    path = tmp_path / "manual.mcap"
    with (
        closing(AirSimVehicle(simulator[0])) as person,
        flying(
            simulator, "record", "the red car", "--camera", "airsim", "--vehicle", "airsim", "--log", path
        ) as recorder,
    ):
        until(lambda: path.exists() and path.stat().st_size > 50_000, 60)
        person.prepare()
        for _ in range(120):
            person.send(Action(0.6, -0.4))
            time.sleep(0.05)
        assert json.loads(recorder.communicate("stop\n", timeout=30)[0])["labelled"] > 20
    assert {flight.about.flyer for flight in logs.flights(path)} == {LOG}
    actions = [step.action for step in steps(LogReader(path)) if step.action]
    assert np.median([(action.forward, action.yaw_rate) for action in actions], axis=0) == pytest.approx(
        (0.6, -0.4), abs=0.17
    )


OTHER_INTERRUPTIONS = ("abort", signal.SIGINT, signal.SIGTERM, signal.SIGTSTP)


@pytest.mark.parametrize(
    "expected_labels",
    [
        {"discard": set(), signal.SIGHUP: {UNFINISHED}},
        pytest.param({ending: {UNFINISHED} for ending in OTHER_INTERRUPTIONS}, marks=pytest.mark.long),
    ],
)
def test_recording_that_ends_without_the_stop_command_is_no_arrival(simulator, tmp_path, expected_labels):
    labels = {}
    for ending in expected_labels:
        path = tmp_path / f"{ending}.mcap"
        with flying(simulator, "record", "the car", "--camera=airsim", "--vehicle=airsim", "--log", path) as recorder:
            until(lambda path=path: path.exists() and path.stat().st_size > 10_000, 60)
            until(lambda path=path: list(logs.flights(path)), 60)
            if isinstance(ending, signal.Signals):
                recorder.send_signal(ending)
            recorder.communicate(f"{ending}\n" if isinstance(ending, str) else None, timeout=30)
        labels[ending] = {flight.about.flyer for flight in logs.flights(path)}
    assert labels == expected_labels
