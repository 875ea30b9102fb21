"""Each parser that we wrote as a function of bytes, with good inputs to start from. Only our errors may come out."""

import io
import math
import socket
import struct
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import msgpack
import numpy as np
from PIL import Image

from autofly import observation, wire
from autofly.data import rlds, writer
from autofly.dialog import parse
from autofly.errors import AutoFlyError
from autofly.flight import airsim_calls, airsim_rpc
from autofly.flight.airsim import AirSimVehicle
from autofly.flight.airsim_rpc import as_map

SAMPLES = Path(__file__).parents[1] / "samples"
BETWEEN = b"\xfe|\xfe"


def message(data):
    with suppress(AutoFlyError):
        body, arrays = wire.decode(data.split(BETWEEN))
        wire.encode(body, arrays)
        if isinstance(body, wire.Answer) and "action" in arrays:
            observation.unpack_action(arrays["action"])
        if {"instruction", "guidance", "odometry"} <= arrays.keys():
            observation.unpack(arrays)


def messages():
    return [BETWEEN.join(frames) for frames in msgpack.unpackb((SAMPLES / "wire-1.msgpack").read_bytes())]


class _Played:
    """A socket that gives these bytes, and then ends."""

    def __init__(self, data):
        self._data = io.BytesIO(data)
        self.recv = self._data.read

    def __getattr__(self, _):
        return lambda *_: None


def _state(sim):
    vehicle = AirSimVehicle.__new__(AirSimVehicle)
    vehicle._states, vehicle._name, vehicle._collided, vehicle.in_control = sim, "", False, True
    vehicle._read()
    assert all(map(math.isfinite, vars(vehicle.state.odometry).values()))


CALLS = [
    lambda sim: airsim_calls.pictures(sim, "", airsim_calls.SCENE, airsim_calls.DEPTH_PLANAR),
    lambda sim: airsim_calls.field_of_view(sim, ""),
    lambda sim: airsim_calls.locate(sim, "", "goal"),
    _state,
    lambda sim: sim.post("ping"),
]


def reply(data):
    """The first byte chooses the call."""
    with patch.object(socket, "create_connection", lambda *_: _Played(data[1:])), suppress(AutoFlyError):
        CALLS[sum(data[:1]) % len(CALLS)](airsim_rpc.Connection("127.0.0.1", "airsim"))


def replies():
    vector, turn = [1.0, 2.0, -3.0], as_map("Quaternion", 1.0, 0.0, 0.0, 0.0)
    image = [bytes(12), [1.0] * 4, vector, "0", turn, 0, "", False, False, 2, 2, 0]
    state = [[False], [vector, turn], [47.0, 8.0, 0.0], 0, 1, None]
    results = [
        [[image, as_map("ImageResponse", *image)]],
        [[None, 90.0, [[[0, 1.0]]]]],
        [[vector, turn]],
        [state, [False]],
        [1],
    ]
    return [
        bytes([call]) + b"".join(msgpack.packb([1, number, None, result]) for number, result in enumerate(own))
        for call, own in enumerate(results)
    ]


@cache
def _scratch():
    return tempfile.NamedTemporaryFile()


def record(data):
    """Its checksums are taken to be right, or no change would get past them."""
    (file := Path(_scratch().name)).write_bytes(struct.pack("<QI", len(data), 0) + data + bytes(4))
    with patch.object(rlds, "_intact", lambda *_: True), suppress(AutoFlyError), np.errstate(all="ignore"):
        for flight in rlds.flights(file):
            writer.pack(flight)


def records():
    from tfrecord.writer import TFRecordWriter

    Image.new("RGB", (16, 16)).save(picture := io.BytesIO(), "PNG")
    features = {
        rlds.NAME: (b"scene/Red_Car", "byte"),
        rlds.IMAGES: ([picture.getvalue()] * 3, "byte"),
        rlds.STATES: ([value for step in range(3) for value in (9 - step, 0, 0, 0, 0, 0, step / 5, 0, 2)], "float"),
        rlds.ACTIONS: ([1.0, 0.0, 0.0] * 3, "float"),
        rlds.TEXTS: ([b"go to the red car"] * 3, "byte"),
    }
    return [TFRecordWriter.serialize_tf_example(features)]


def turn(data):
    with suppress(AutoFlyError):
        said = parse.by_rules(data.decode(errors="ignore"), 1.0)
        assert said.bearing is None or 0 <= said.bearing <= math.tau
        assert said.distance is None or math.isfinite(said.distance)


def turns():
    return [
        b"Turn 45 degrees left, fly 1,200 m, then go north-north-east for 0.5 km to the red barn",
        b"You are facing south. It is at half past two o'clock, 30 degrees east of north, past the lake",
        b"turn around then slight right until you see the grey building west of the parking lot, at your 10:30",
    ]


ALL = {"wire": (message, messages), "airsim": (reply, replies), "rlds": (record, records), "directions": (turn, turns)}
