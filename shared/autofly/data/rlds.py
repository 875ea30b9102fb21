"""The AutoFly authors' RLDS records, without TensorFlow. The layout is second-hand: we have not seen their files."""

import hashlib
import io
import math
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from autofly import images
from autofly.arrays import Floats
from autofly.data.flight import ACTION, STATE, About, Flight
from autofly.data.writer import FPS
from autofly.errors import InputError

IMAGES, STATES, ACTIONS = "steps/observation/image_0", "steps/observation/state", "steps/action"
TEXTS, NAME = "steps/language_instruction", "episode_metadata/file_path"
STATE_WIDTH = 9
FOV = math.pi / 2


@cache
def _example() -> Any:
    """The class of tf.train.Example, as far as bytes and floats go. A map is a list of pairs on the wire."""
    kinds = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto")
    messages: dict[str, list[tuple[str, Any, bool]]] = {
        "Bytes": [("value", kinds.TYPE_BYTES, True)],
        "Floats": [("value", kinds.TYPE_FLOAT, True)],
        "Feature": [("bytes", "Bytes", False), ("floats", "Floats", False)],
        "Entry": [("key", kinds.TYPE_BYTES, False), ("value", "Feature", False)],
        "Features": [("entries", "Entry", True)],
        "Example": [("features", "Features", False)],
    }
    for name, members in messages.items():
        described = schema.message_type.add(name=name)
        for number, (member, kind, many) in enumerate(members, 1):
            typed: dict[str, Any] = {"type_name": kind} if isinstance(kind, str) else {"type": kind}
            label = kinds.LABEL_REPEATED if many else kinds.LABEL_OPTIONAL
            described.field.add(name=member, number=number, label=label, **typed)
    (pool := descriptor_pool.DescriptorPool()).Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def _intact(content: bytes, stated: bytes) -> bool:
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF) == stated


def _records(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while length := file.read(8):
            if not _intact(length, file.read(4)):
                raise InputError("it is not a TFRecord file, or is damaged")
            (size,) = struct.unpack("<Q", length)
            if size > path.stat().st_size or not _intact(record := file.read(size), file.read(4)):
                raise InputError("it is cut short, or damaged")
            yield record


def _in_time_order(states: Floats) -> Any:
    """One account found the steps shuffled. The distance to the target orders them, where that shortens the path."""
    stored, by_distance = np.arange(len(states)), np.argsort(-states[:, 0], kind="stable")
    first, second = (
        np.linalg.norm(np.diff(states[order, 6:8], axis=0), axis=1).sum() for order in (stored, by_distance)
    )
    return by_distance if first > 2 * second else stored


def _flight(record: bytes, source: str, signs: Floats) -> Flight:
    try:
        features = {entry.key.decode(): entry.value for entry in _example().FromString(record).features.entries}
        pictures, texts = list(features[IMAGES].bytes.value), features[TEXTS].bytes.value
        states, actions = (np.array(features[key].floats.value) for key in (STATES, ACTIONS))
        states, actions = states.reshape(len(pictures), STATE_WIDTH), actions.reshape(len(pictures), 3)
        instruction = texts[0].decode()
        names = features[NAME].bytes.value[0].decode().split("/") if NAME in features else []
    except KeyError as error:
        raise InputError(f"it has no {error.args[0]}, so it is not laid out as the authors' records are") from None
    except (message.DecodeError, ValueError, IndexError):
        raise InputError(f"it does not hold a picture, a text, {STATE_WIDTH} states and 3 actions a step") from None
    if not pictures:
        raise InputError("it has no steps")
    order = _in_time_order(states)
    position = states[order, 6:9]
    # The records hold no attitude. The nose is taken to be level, and to point along the path.
    north, east = np.gradient(position[:, :2], axis=0).T if len(order) > 1 else np.zeros((2, 1))
    state = np.column_stack([position, np.zeros((len(order), 2)), np.arctan2(east, north)])
    scene, target = ["", "", *names][-2:]
    return Flight(
        instruction,
        {ACTION: actions[order] * signs, STATE: state},
        lambda: (images.read(io.BytesIO(pictures[step]), f"the picture of step {step}") for step in order),
        FPS,
        FOV,
        About(source, "rlds", scene, target.replace("_", " ")),
    )


def flights(path: Path, flip_yaw: bool = False, flip_climb: bool = False) -> Iterator[Flight]:
    signs = np.array([1.0, -1.0 if flip_yaw else 1.0, -1.0 if flip_climb else 1.0])
    flipped = " yaw" * flip_yaw + " climb" * flip_climb
    for record in _records(path):
        yield _flight(record, hashlib.sha256(record).hexdigest()[:16] + flipped, signs)
