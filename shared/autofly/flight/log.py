"""Flight logs in MCAP. Each frame ends a chunk, and each second a sync, so a log that was cut still reads."""

import base64
import json
import math
import os
import queue
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer

from autofly import images
from autofly.errors import InputError

FORMAT = 1
BACKLOG = 256
SYNC_SECONDS = 1.0
Record = dict[str, Any]


def _schema(numbers: str = "", strings: str = "", **others: Record) -> Record:
    simple = {
        name: {"type": kind} for kind, names in (("number", numbers), ("string", strings)) for name in names.split()
    }
    return {"type": "object", "properties": simple | others}


POSE, VELOCITY = "time north east altitude heading", "forward yaw_rate climb"
TOPICS = {
    "/mission": _schema("format", "instruction flown_by"),
    "/observation": _schema(f"frame mission captured fov bearing distance {POSE}", "instruction"),
    "/camera": _schema(
        "",
        "frame_id format",
        timestamp={"type": "object", "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}}},
        data={"type": "string", "contentEncoding": "base64"},
    ),
    "/state": _schema(POSE),
    "/command/raw": _schema(f"frame {VELOCITY} agreement", "status checkpoint"),
    "/command/supervised": _schema(f"frame age {VELOCITY}", "mode interventions"),
    "/timing": _schema("frame latency depth vision projector decoder"),
    "/event": _schema("", "text"),
}


class FlightLog:
    """A thread does the encoding and writing: a slow or full disk costs records, never a setpoint."""

    def __init__(self, path: Path, instruction: str, flown_by: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._file = path.open("xb")
        except FileExistsError:
            raise InputError(f"{path} exists, and a log is never overwritten") from None
        self.path, self.lost = path, 0
        self.failure: str | None = None
        self._epoch = time.time() - time.monotonic()
        self._queue: queue.Queue[tuple[str, float, Record] | None] = queue.Queue(BACKLOG)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        self.add("/mission", time.monotonic(), format=FORMAT, instruction=instruction, flown_by=flown_by)

    def add(self, topic: str, at: float, /, **record: Any) -> None:
        """`at` is on the monotonic clock. `/camera` takes `frame` and `rgb`."""
        try:
            self._queue.put_nowait((topic, at, record))
        except queue.Full:
            self.lost += 1

    def close(self) -> None:
        self._queue.put(None)
        self._writer.join()

    def _write(self) -> None:
        entries = iter(self._queue.get, None)
        try:
            with self._file as file:
                writer = Writer(file, compression=CompressionType.NONE)
                writer.start(library="autofly")
                channels = {}
                for topic, schema in TOPICS.items():
                    name = "foxglove.CompressedImage" if topic == "/camera" else f"autofly{topic.replace('/', '.')}"
                    known = writer.register_schema(name, "jsonschema", json.dumps(schema).encode())
                    channels[topic] = writer.register_channel(topic, "json", known)
                synced = 0.0
                for topic, at, record in entries:
                    stamp = int((self._epoch + at) * 1e9)
                    writer.add_message(channels[topic], stamp, _encode(topic, stamp, record), stamp)
                    if (due := time.monotonic() - synced > SYNC_SECONDS) or topic in ("/camera", "/event"):
                        writer.flush()
                    if due:
                        os.fsync(file.fileno())
                        synced = time.monotonic()
                writer.finish()
        except OSError as error:
            self.failure = error.strerror
            self.lost += 1 + sum(1 for _ in entries)


def _encode(topic: str, stamp: int, record: Record) -> bytes:
    if topic == "/camera":
        record = {
            "timestamp": {"sec": stamp // 10**9, "nsec": stamp % 10**9},
            "frame_id": str(record["frame"]),
            "format": "jpeg",
            "data": base64.b64encode(images.to_jpeg(record["rgb"])).decode(),
        }
    # JSON has no NaN. What is unknown is left out, and what is not finite is null.
    known = {key: value for key, value in record.items() if value is not None}
    return json.dumps(
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in known.items()}
    ).encode()


class LogReader:
    """Iterating gives each topic and record, as far as the file goes. Afterwards `complete` says if it was cut."""

    def __init__(self, path: Path) -> None:
        self.path, self.complete = path, False
        topic, self.mission = next(iter(self), ("", {}))
        if topic != "/mission":
            raise InputError(f"{path} is not an AutoFly flight log, or was cut before its first record")
        if self.mission.get("format") != FORMAT:
            raise InputError(
                f"{path} has log format {self.mission.get('format')}, and this release reads {FORMAT}: upgrade"
            )

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        topics = {}
        with self.path.open("rb") as file, suppress(McapError, ValueError, struct.error, KeyError):
            for record in StreamReader(file, record_size_limit=1 << 28).records:
                if isinstance(record, records.Channel):
                    topics[record.id] = record.topic
                elif isinstance(record, records.Message):
                    yield topics[record.channel_id], json.loads(record.data)
                elif isinstance(record, records.Footer):
                    self.complete = True
