"""Frames from a video file, a webcam or a network stream."""

import re
import sys
import time
from collections.abc import Iterator

import av
import numpy as np

from autofly.errors import ServiceError
from autofly.flight.camera import STALL_SECONDS, Frame
from autofly.flight.lens import Leveller
from autofly.images import Camera

LONGEST_SIDE = 1280
TIMEOUT = 5.0


def _is_webcam(source: str) -> bool:
    return source.isdecimal() or source.startswith(("/dev/video", "/dev/v4l/"))


def is_live(source: str) -> bool:
    return _is_webcam(source) or re.match(r"(?!file:)\w+://", source) is not None


def _open(source: str) -> av.container.InputContainer:
    if _is_webcam(source):
        if sys.platform == "darwin":
            return av.open(source, format="avfoundation", options={"framerate": "30"})
        return av.open(f"/dev/video{source}" if source.isdecimal() else source, format="v4l2")
    if is_live(source):
        return av.open(
            source, options={"fflags": "nobuffer", "flags": "low_delay", "rtsp_transport": "tcp"}, timeout=TIMEOUT
        )
    return av.open(f"file:{source.removeprefix('file://')}")  # a colon in its name is not a protocol


def frames(source: str, fov: float, pitch: float) -> Iterator[Frame]:
    """A file plays at its own pace, as a camera would give it."""
    live, leveller, shape = is_live(source), None, None
    try:
        with _open(source) as container:
            if not container.streams.video:
                raise ServiceError(f"{_shown(source)} has no video")
            if live and container.duration:
                raise ServiceError(
                    f"{_shown(source)} is a recording, not a live camera; download it, and name the file"
                )
            stamped, start = "jpeg" not in container.format.name, None  # FFmpeg makes up the times of Motion JPEG
            for picture in container.decode(video=0):
                stamp, now = picture.time or 0.0, time.monotonic()
                if live:
                    # A picture that comes later than its time stamp says has sat in a buffer, and is that much older.
                    # The allowance is for the two clocks drifting apart.
                    start = (
                        now - stamp
                        if start is None or picture.time is None or not stamped
                        else min(start + 1e-4, now - stamp)
                    )
                    captured = start + stamp
                    if now - captured > STALL_SECONDS:
                        raise ServiceError(f"{_shown(source)} has fallen behind")
                else:
                    start = now - stamp if start is None else start
                    time.sleep(max(start + stamp - now, 0))
                    captured = time.monotonic()
                shrink = min(1.0, LONGEST_SIDE / max(picture.width, picture.height))
                small = picture.reformat(round(picture.width * shrink), round(picture.height * shrink), "rgb24")
                rgb = np.rot90(np.asarray(small.to_ndarray(), np.uint8), round(picture.rotation / 90))
                if rgb.shape != shape:
                    height, width, _ = shape = rgb.shape
                    focal = Camera(width, height, fov).focal
                    leveller = (
                        Leveller(width, height, (focal, focal), (width / 2, height / 2), pitch) if pitch else None
                    )
                yield Frame(leveller.picture(rgb) if leveller else rgb, captured, fov)
    except av.FFmpegError as error:
        raise ServiceError(f"cannot read the video {_shown(source)}: {error.strerror}") from None
    if shape is None:
        raise ServiceError(f"{_shown(source)} has no pictures")


def _shown(source: str) -> str:
    """Without the password that a camera's address often holds."""
    return re.sub(r"://.*@", "://", source).partition("?")[0] if is_live(source) else source
