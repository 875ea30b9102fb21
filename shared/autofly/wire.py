"""The wire: a typed, versioned msgpack header, then one raw frame for each array. Nothing on it can run code."""

import math
import sys
from collections.abc import Buffer, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from autofly.arrays import Arrays
from autofly.errors import InputError, WireError
from autofly.images import Camera

VERSION = 1
MAX_HEADER = 1 << 13
MAX_ARRAY = 1 << 25
"""Bytes. Sockets are told to refuse any larger frame before they allocate it."""
MAX_PICTURE = 1 << 22
"""Bytes of a request's image, which has the checkpoint's size, or of its JPEG."""
MAX_SMALL_ARRAY = 1 << 12
"""Bytes of each array of a request but the image: this bounds the instruction and the memory."""

MAX_AGES, MAX_NAME, MAX_LINE, MAX_DESCRIPTION = 200, 64, 400, 1000

Name = Annotated[str, Meta(max_length=MAX_NAME)]
Line = Annotated[str, Meta(max_length=MAX_LINE)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Reason = Literal[
    "superseded", "stale", "not_ready", "checkpoint_changed", "lease_expired", "bad_input", "bad_message", "stage_error"
]


def sendable(text: str, most: int | None = None) -> str:
    """Half an emoji from a browser, or a stray byte from a command line, is not UTF-8."""
    return text[:most].encode(errors="replace").decode()


class Message(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    """It is checked where it arrives. Unknown fields are ignored, so that fields can be added without a new version."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Card(Message, frozen=True):
    """Gateway to drone: what a client must know of the checkpoint that is being served."""

    checkpoint: Name
    camera: Camera
    real_depth: bool
    """Whether the depth generator is validated on real images, and the policy behind it was trained at all."""
    categories: tuple[Name, ...] = ()
    """The kinds of thing that it can recognise."""
    open_vocabulary: bool = False
    """Whether it also seeks things of any other name."""

    def summary(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"camera": vars(self.camera)}


class Hello(Message, frozen=True):
    """Drone to gateway: asks for the card."""


class Ticket(msgspec.Struct, frozen=True):
    """Names one frame. Every reply echoes it."""

    client: Name
    mission: Count
    frame: Count
    captured: Finite
    """On the drone's own monotonic clock, so that a command's age needs no clock sync."""


class Request(Message, frozen=True):
    """Drone to gateway, with the arrays of `flow.OBSERVATION`; `jpeg` may stand for `image`."""

    ticket: Ticket
    checkpoint: Name


class Answer(Message, frozen=True):
    """Gateway to drone, with `action`, `memory` and `depth`."""

    ticket: Ticket
    card: Card
    stage_seconds: dict[Name, Finite]


class Refusal(Message, frozen=True):
    """Gateway to drone: the frame was dropped whole."""

    ticket: Ticket | None
    reason: Reason
    detail: str = ""


class Heartbeat(Message, frozen=True):
    """Replica to gateway. The first one registers it, with credit for one job."""

    stage: Literal["depth", "vision", "projector", "decoder"]
    card: Card
    deployed: Finite = 0.0
    """When its application was deployed. Of two checkpoints, drones get the later one."""
    lane: Count = 0
    """A replica that makes batches registers once for each frame that it can hold."""


class Job(Message, frozen=True):
    """Gateway to replica, with the arrays that its stage needs."""

    job: Count
    backlog: Count = 0
    """How many more frames are held up by this stage."""


class Result(Message, frozen=True):
    """Replica to gateway, with the arrays that its stage gives. It returns the credit."""

    job: Count
    seconds: Finite
    failure: Literal["bad_input", "stage_error"] | None = None
    detail: str = ""


class Goodbye(Message, frozen=True):
    """A replica asks for no more work; the gateway sends it back behind the last job. Also ends a recording."""


class Picture(Message, frozen=True):
    """Camera to pilot, with `rgb` and, where it is measured, `depth` in metres."""

    captured: Finite
    fov: Finite | None
    dropped: Count
    """How many pictures have come empty from the device so far."""


@dataclass(frozen=True)
class Destination:
    """A place that a dialog has located: the middle of a square of `side` metres."""

    latitude: float
    longitude: float
    side: float
    description: str | None = None

    def __post_init__(self) -> None:
        if not (abs(self.latitude) <= 90 and abs(self.longitude) <= 180 and 0 < self.side < math.inf):
            raise InputError("a destination needs a latitude, a longitude and a side of some metres")
        if len(self.description or "") > MAX_DESCRIPTION:
            raise InputError(f"a destination's description is limited to {MAX_DESCRIPTION} characters")


class Order(Message, frozen=True):
    """Gateway to pilot, from the console. It is sent again until the pilot acknowledges it."""

    id: Name
    what: Literal["stop", "instruct", "tour", "destination"]
    text: str = ""
    destination: Destination | None = None


@dataclass(frozen=True)
class Acknowledgement:
    order: Name
    done: bool
    detail: Line


class Telemetry(Message, frozen=True):
    """Pilot to gateway, a few times a second. Ages and counts are those since the last one."""

    client: Name
    """The id in this drone's tickets."""
    name: Name
    mode: Name
    message: Line = ""
    """What the operator was last told."""
    setpoint: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    offers_tour: bool = False
    ages: Annotated[list[Annotated[float, Meta(ge=0, le=sys.float_info.max)]], Meta(max_length=MAX_AGES)] = []
    interventions: Annotated[dict[Name, Count], Meta(max_length=32)] = {}
    outcomes: Annotated[dict[Name, Count], Meta(max_length=32)] = {}
    acknowledgement: Acknowledgement | None = None


Body = Card | Hello | Request | Answer | Refusal | Heartbeat | Job | Result | Goodbye | Picture | Order | Telemetry


class _Header(msgspec.Struct):
    version: int
    body: Body
    arrays: Annotated[
        dict[Name, tuple[Literal["|u1", "<f2", "<f4", "<f8"], Annotated[tuple[Count, ...], Meta(max_length=4)]]],
        Meta(max_length=16),
    ]


class _Versioned(msgspec.Struct):
    version: int


_encoder, _decoder = msgspec.msgpack.Encoder(enc_hook=np.generic.item), msgspec.msgpack.Decoder(_Header)


def encode(body: Body, arrays: Arrays | None = None) -> list[Buffer]:
    """The frames of a message. They are views of the arrays."""
    arrays = arrays or {}
    layout: dict[str, Any] = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    return [_encoder.encode(_Header(VERSION, body, layout)), *map(np.ascontiguousarray, arrays.values())]


def _header(frame: Buffer) -> _Header:
    """Another version may have other messages, so it is the version that a refusal names."""
    try:
        if (header := _decoder.decode(frame)).version == VERSION:
            return header
        version = header.version
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        version = VERSION
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            version = msgspec.msgpack.decode(frame, type=_Versioned).version
        if version == VERSION:
            raise WireError(f"the header is not valid: {error!s:.200}") from None
    raise WireError(f"the message has wire version {version}, and this release speaks {VERSION}")


def decode(frames: Sequence[Buffer]) -> tuple[Body, Arrays]:
    """The arrays are views of the frames: nothing is allocated on a header's word."""
    if not frames or memoryview(frames[0]).nbytes > MAX_HEADER:
        raise WireError(f"a message needs a header of at most {MAX_HEADER} bytes")
    header, arrays = _header(frames[0]), {}
    if len(header.arrays) != len(frames) - 1:
        raise WireError(f"the header names {len(header.arrays)} arrays, but {len(frames) - 1} follow")
    for data, (name, (dtype, shape)) in zip(frames[1:], header.arrays.items(), strict=True):
        try:
            arrays[name] = np.frombuffer(data, dtype).reshape(shape)
        except ValueError:
            size = memoryview(data).nbytes
            raise WireError(f"the array {name!r} has {size} bytes, which is not {dtype} of shape {shape}") from None
        if 0 in shape and math.prod(filter(None, shape)) > MAX_ARRAY:
            raise WireError(f"the array {name!r} is empty, yet has the shape {shape}")
    return header.body, arrays
