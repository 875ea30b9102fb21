"""What earlier releases wrote still opens. The samples of checkpoints and data sets are opened beside their readers."""

from pathlib import Path
from typing import get_args

import msgpack
import pytest

from autofly import observation, wire
from autofly.control import Action, Guidance, Odometry
from autofly.errors import InputError
from autofly.flight.log import TOPICS, LogReader
from autofly.flight.replay import steps

SAMPLES = Path(__file__).parent / "samples"


def within(old, new):
    """Fields may have been added."""
    return all(within(value, new[key]) for key, value in old.items()) if isinstance(old, dict) else old == new


def test_every_message_of_wire_1_is_read_whole():
    messages = {}
    for frames in msgpack.unpackb((SAMPLES / "wire-1.msgpack").read_bytes()):
        body, messages[body.kind] = wire.decode(frames)
        assert within(msgpack.unpackb(frames[0])["body"], msgpack.unpackb(wire.encode(body)[0])["body"])
    assert len(messages) == len(get_args(wire.Body))
    assert observation.unpack(messages["request"]) == ("the red car", Guidance(0.3, 40), Odometry(1, 2, 3, 4, 0.5))
    assert observation.unpack_action(messages["answer"]["action"]) == Action(1.5, 0.25, -0.5, "target_seen")


def test_log_1_is_read_whole():
    log = LogReader(SAMPLES / "log-1.mcap")
    assert ({topic for topic, _ in log}, log.complete) == (TOPICS.keys(), True)
    *_, last = steps(log)
    assert (last.frame, last.instruction, last.fov, last.rgb.mean()) == (2, "the red car", 1.2, 100)
    assert (last.action, last.guidance, last.odometry.north) == (Action(1.5, 0.2), Guidance(0.3, 40), 0.6)


def test_a_later_log_asks_for_an_upgrade(tmp_path):
    later = (SAMPLES / "log-1.mcap").read_bytes().replace(b'{"format": 1,', b'{"format": 9,')
    (tmp_path / "later.mcap").write_bytes(later)
    with pytest.raises(InputError, match=r"format 9.*upgrade"):
        LogReader(tmp_path / "later.mcap")
