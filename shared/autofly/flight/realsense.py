"""Frames from a RealSense camera, or from a recording of one."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from autofly.errors import InputError, ServiceError
from autofly.flight.camera import Frame
from autofly.flight.lens import Leveller

DEPTH_STEP = 4
SETTLING_FRAMES = 5
"""A live camera's first pictures are badly exposed."""


def _library() -> Any:
    try:
        import pyrealsense2
    except ModuleNotFoundError:
        raise
    except ImportError as error:
        raise ServiceError(f"pyrealsense2 does not load ({error}); on Debian: apt install libusb-1.0-0") from None
    return pyrealsense2


def connected() -> list[str]:
    """The name of each camera."""
    rs = _library()
    try:
        return [device.get_info(rs.camera_info.name) for device in rs.context().query_devices()]
    except RuntimeError as error:
        raise ServiceError(f"the USB devices cannot be read ({error}); install librealsense's udev rules") from None


def _start(rs: Any, pipeline: Any, recording: Path | None, size: tuple[int, int]) -> Any:
    config = rs.config()
    if recording:
        recording.open("rb").close()  # the library's own message for a missing file names no cause
        config.enable_device_from_file(str(recording), repeat_playback=False)
    else:
        config.enable_stream(rs.stream.color, *size, rs.format.rgb8, 0)
        config.enable_stream(rs.stream.depth, rs.format.z16, 0)
        # Starting without a camera would take 15 s to fail.
        if not config.can_resolve(rs.pipeline_wrapper(pipeline)):
            raise ServiceError(f"no RealSense that gives {size[0]}x{size[1]} colour and depth is connected")
    try:
        profile = pipeline.start(config)
    except RuntimeError as error:
        raise ServiceError(f"cannot open {recording or 'the RealSense'}: {error}") from None
    for sensor in [] if recording else profile.get_device().query_sensors():
        if sensor.supports(rs.option.auto_exposure_priority):  # in low light it would trade away the frame rate
            sensor.set_option(rs.option.auto_exposure_priority, 0)
    return profile


def _rgb(rs: Any, colour: Any) -> np.ndarray:
    """A recording is played in the format that it was made in."""
    kind = colour.profile.format()
    if kind == rs.format.yuyv:
        return _rgb(rs, rs.yuy_decoder().process(colour).as_video_frame())
    orders = {
        rs.format.rgb8: [0, 1, 2],
        rs.format.rgba8: [0, 1, 2],
        rs.format.bgr8: [2, 1, 0],
        rs.format.bgra8: [2, 1, 0],
    }
    if kind not in orders:
        raise InputError(f"the colour stream is {kind.name}; record it as rgb8, bgr8 or yuyv")
    pixels = np.asanyarray(colour.get_data())
    return np.asarray(pixels if kind == rs.format.rgb8 else pixels[..., orders[kind]])


def frames(recording: Path | None, size: tuple[int, int], pitch: float, real_time: bool = True) -> Iterator[Frame]:
    """Levelled and centred by the camera's own intrinsics. Any loss of a live camera raises.

    Without `real_time`, a recording waits for its reader and drops no frame.
    """
    rs = _library()
    pipeline = rs.pipeline()
    profile = _start(rs, pipeline, recording, size)
    try:
        if not real_time:
            profile.get_device().as_playback().set_real_time(False)
        streams = {stream.stream_type(): stream for stream in profile.get_streams()}
        if rs.stream.color not in streams:
            raise InputError(f"{recording} has no colour stream")
        lens = streams[rs.stream.color].as_video_stream_profile().get_intrinsics()
        if not lens.fx > 0:
            raise InputError("the colour stream has no intrinsics, so its field of view is unknown")
        leveller = Leveller(lens.width, lens.height, (lens.fx, lens.fy), (lens.ppx + 0.5, lens.ppy + 0.5), pitch)
        align, skip, last = rs.align(rs.stream.color), 0 if recording else SETTLING_FRAMES, None
        last_depth = None
        while True:
            arrived, frameset = pipeline.try_wait_for_frames(500)
            captured = time.monotonic()
            if not arrived:
                if recording and profile.get_device().as_playback().current_status() == rs.playback_status.stopped:
                    return
                continue
            colour, skip = frameset.get_color_frame(), skip - 1
            # A faster depth stream comes with the same colour frame again, which is no newer for that.
            if not colour or skip >= 0 or colour.get_frame_number() == last:
                continue
            last, depth = colour.get_frame_number(), None
            # So does a stalled depth stream with its last frame.
            if (measured := frameset.get_depth_frame()) and measured.get_frame_number() != last_depth:
                last_depth = measured.get_frame_number()
                aligned = align.process(frameset).get_depth_frame()
                depth = leveller.depth(np.asanyarray(aligned.get_data()), DEPTH_STEP) * np.float32(aligned.get_units())
            yield Frame(leveller.picture(_rgb(rs, colour)), captured, leveller.fov, depth)
    except RuntimeError as error:
        raise ServiceError(f"{recording or 'the RealSense'} stopped: {error}") from None
    finally:
        with suppress(RuntimeError):
            pipeline.stop()
