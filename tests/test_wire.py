import pickle

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from autofly import link, observation, wire
from autofly.errors import WireError

ARRAYS = arrays.arrays(
    st.sampled_from(["u1", "<f2", "<f4", "<f8"]), arrays.array_shapes(min_dims=0, min_side=0, max_dims=4)
)


def header(layout, version=1, body=None):
    return msgpack.packb({"version": version, "body": body or {"kind": "hello"}, "arrays": layout})


@given(st.dictionaries(st.text(max_size=8), ARRAYS, max_size=4))
def test_arrays_arrive_as_they_were_sent(sent):
    body, received = wire.decode(wire.encode(wire.Job(job=3), {name: array.T for name, array in sent.items()}))
    assert body == wire.Job(job=3)
    assert received.keys() == sent.keys()
    for name, array in sent.items():
        np.testing.assert_array_equal(received[name], array.T, strict=True)


def test_a_large_array_outlives_its_sender_and_its_message():
    """Neither side copies it."""
    with link.open_socket(zmq.ROUTER) as far, link.connect(f"tcp://127.0.0.1:{link.bind(far, '127.0.0.1', 0)}") as near:
        assert near.poll(5000, zmq.POLLOUT)
        for seed in range(3):
            assert link.send(near, wire.Hello(), {"tokens": np.random.default_rng(seed).random(1 << 19)})
        received = [wire.decode(link.receive(far)[1:])[1]["tokens"] for _ in range(3)]
    for seed, tokens in enumerate(received):
        np.testing.assert_array_equal(tokens, np.random.default_rng(seed).random(1 << 19))


@pytest.mark.parametrize(
    "frames",
    [
        [],
        [pickle.dumps({"version": 1})],
        [header({"a": ["|O", [1]]}), b"12345678"],
        [header({"a": ["<f4", [3]]}), b"1234"],
        [header({"a": ["<f4", [2**40, 2**40]]}), b""],
        [header({"a": ["<f4", [2**62, 0, 2**62]]}), b""],
        [header({"a": ["|u1", [-1]]}), b"1"],
        [header({"a": ["|u1", [1]]})],
        [header({}), b"stray"],
        [header({}, body={"kind": "shell"})],
        [header({}, body={"kind": "result", "job": 1, "seconds": float("nan")})],
        [header({}, body={"kind": "card", "checkpoint": "x", "real_depth": True, "camera": {"width": 0, "height": 1}})],
        [b"\x81\xa7version" + b"\x91" * 1010 + b"\x00"],
        [header({}, body={"kind": "hello", "later": 0}).replace(b"later\x00", b"later" + b"\x91" * 8000)],
        [header({}, body={"kind": "telemetry", "ages": 0}).replace(b"ages\x00", b"ages\xdd\xff\xff\xff\xff")],
        [header({}, body={"kind": "picture", "captured": float("inf"), "fov": None, "dropped": 0})],
        [header({"a": ["|u1", [2**20, 0, 2**20]]}), b""],
        [header({str(name): ["|u1", [0]] for name in range(17)}), *[b""] * 17],
        [b"\x90" * (wire.MAX_HEADER + 1)],
    ],
)
def test_a_bad_message_is_refused(frames):
    with pytest.raises(WireError):
        wire.decode(frames)


@pytest.mark.parametrize("action", [[1, 0, 0], [1, 0, 0, -1], [1, 0, 0, 4], [1, 0, 0, 0.5], [1, 0, 0, float("nan")]])
def test_what_is_not_an_action_is_refused(action):
    with pytest.raises(WireError):
        observation.unpack_action(np.array(action, float))


@pytest.mark.parametrize("kind", ["hello", "of that version"])
def test_another_version_is_named(kind):
    with pytest.raises(WireError, match="version 2"):
        wire.decode([header({}, version=2, body={"kind": kind})])


def test_numpys_numbers_travel_as_numbers():
    assert wire.decode(wire.encode(wire.Result(job=np.int64(3), seconds=np.float32(0.5))))[0] == wire.Result(3, 0.5)


def test_a_frame_past_the_limit_is_never_received():
    with link.open_socket(zmq.ROUTER) as far, link.connect(f"tcp://127.0.0.1:{link.bind(far, '127.0.0.1', 0)}") as near:
        for size, arrives in ((wire.MAX_ARRAY, True), (wire.MAX_ARRAY + 1, False)):
            assert near.poll(5000, zmq.POLLOUT)
            assert link.send(near, wire.Hello(), {"tokens": np.zeros(size, np.uint8)})
            assert bool(link.readable(far, 10 if arrives else 1) and link.receive(far)) == arrives


def test_a_field_from_a_later_release_is_ignored():
    assert wire.decode([header({}, body={"kind": "job", "job": 1, "priority": 9})])[0] == wire.Job(job=1)


@given(st.data())
def test_a_damaged_header_is_read_or_refused_and_nothing_else(data):
    ticket = wire.Ticket(client="c", mission=1, frame=2, captured=3.0)
    first, *rest = wire.encode(wire.Request(ticket=ticket, checkpoint="x"), {"a": np.zeros((2, 3))})
    at = data.draw(st.integers(0, len(first) - 1))
    try:
        _, received = wire.decode([first[:at] + data.draw(st.binary(max_size=3)) + first[at + 1 :], *rest])
    except WireError:
        return
    assert [array.nbytes for array in received.values()] == [48]
