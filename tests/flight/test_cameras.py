import math
import shutil
import threading
import time
from contextlib import closing, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import av
import numpy as np
import pyrealsense2 as rs
import pytest

from autofly import images
from autofly.flight import realsense, video
from autofly.flight.log import LogReader
from autofly.flight.replay import steps
from autofly.processes import Child
from support.commands import refusal, result
from support.realsense import record_realsense
from support.stand_ins import CAMERA, Model


def write_video(path, pictures, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=Fraction(10))
        stream.cctx.height, stream.cctx.width, stream.cctx.bit_rate = *pictures[0].shape[:2], 4_000_000
        stream.set_display_rotation(rotation)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        container.mux(stream.encode())
    return path


def fly(camera, recording, *more):
    source = ["--camera", camera, "--recording", recording]
    return result("fly", "the red car", *source, "--vehicle", "none", "--checkpoint", "nano", *more)


def test_a_real_d435_recording_flies_with_its_own_field_of_view(data, tmp_path):
    bag = shutil.copy(data / "realsense/single_depth_color_640x480.bag", tmp_path / "a recording.bag")
    flown = fly("realsense", bag, "--log", tmp_path / "log.mcap")
    assert (flown["outcome"], flown["frames"]) == ("recording_ended", 1)
    (step,) = steps(LogReader(tmp_path / "log.mcap"))
    assert math.degrees(step.fov) == pytest.approx(55.1, abs=0.1)


def test_the_policy_gets_the_frame_at_the_cameras_field_of_view(tmp_path, frames):
    with Child("autofly_services.gateway.server:serve") as gateway:
        ports, model, seen = gateway.ready(30), Model(), []
        model.stage = lambda name, stage=model.stage: (
            lambda arrays: seen.append(arrays.get("image")) or stage(name)(arrays)
        )
        with model.replicas(ports["replicas"]):
            source = "--camera=realsense", "--recording", record_realsense(tmp_path / "d455.db3", [frames[0]] * 8)
            result("fly", "the car", *source, "--vehicle=none", f"--server=tcp://127.0.0.1:{ports['drones']}")
    last = [image for image in seen if image is not None][-1]
    np.testing.assert_array_equal(last, images.fit(frames[0], CAMERA, 2 * math.atan(320 / 385)))
    assert not np.array_equal(last, images.fit(frames[0], CAMERA))


@pytest.mark.parametrize("order", ["rgb8", "bgr8"])
def test_a_recording_keeps_its_colours_and_its_intrinsics(tmp_path, frames, order):
    stored = [frames[0] if order == "rgb8" else frames[0][..., ::-1]] * 6
    played = list(realsense.frames(record_realsense(tmp_path / "colour.db3", stored, order=order), (640, 480), 0.0))
    assert len(played) >= 4
    np.testing.assert_array_equal(played[-1].rgb, frames[0])
    assert (math.degrees(played[0].fov), played[0].depth) == (pytest.approx(79.5, abs=0.1), None)


def test_measured_depth_brakes_and_is_compared_but_never_reaches_the_policy(tmp_path, frames):
    ramp = np.linspace(0.9, 0.5, 480)[:, None] * np.ones(640)
    flights, actions = [], []
    for name, depth in (("with", ramp), ("without", None)):
        flights.append(
            fly(
                "realsense",
                record_realsense(tmp_path / f"{name}.db3", [frames[1]] * 25, depth),
                "--log",
                tmp_path / name,
            )
        )
        actions.append([step.action for step in steps(LogReader(tmp_path / name))][:10])
    assert flights[0]["frames"] >= 15
    assert flights[0]["interventions"]["brake"] > 0
    assert flights[0]["depth_agreement"] is None  # a vertical ramp has nothing to rank within its rows
    assert ("brake" in flights[1]["interventions"], flights[1]["depth_agreement"]) == (False, None)
    assert actions[0] == actions[1]


def test_no_camera_is_said_at_once():
    if len(rs.context().devices):
        pytest.skip("a RealSense is connected")
    assert "no RealSense" in refusal("fly", "the car", "--camera", "realsense", timeout=12)


def test_a_video_file_flies_to_its_end(tmp_path, frames):
    flown = fly("video", write_video(tmp_path / "flight: one.mp4", frames * 3))
    assert flown["outcome"] == "recording_ended"
    assert 9 <= flown["frames"] <= 12


def test_a_phones_rotated_video_is_upright(tmp_path, frames):
    path = write_video(tmp_path / "phone.mp4", [np.rot90(frames[0])] * 2, rotation=-90)
    first, _ = video.frames(str(path), 1.2, 0.0)
    assert abs(first.rgb.astype(int) - frames[0]).mean() < 8


def test_a_large_video_is_scaled_down(tmp_path):
    path = write_video(tmp_path / "large.mp4", [np.zeros((1080, 1920, 3), np.uint8)])
    assert [frame.rgb.shape for frame in video.frames(str(path), 1.2, 0.0)] == [(720, 1280, 3)]


def test_a_resolution_past_the_limit_is_refused():
    assert "2560" in refusal("fly", "the car", "--camera", "realsense", "--resolution", "2561x480")


def test_a_streams_password_is_not_shown():
    line = refusal("fly", "the car", "--camera", "video", "--recording", "rtsp://admin:hunter2@127.0.0.1:1/live")
    assert "rtsp://127.0.0.1:1/live" in line
    assert "hunter2" not in line


def test_a_slow_live_stream_gives_fresh_frames(frames):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=cut\r\n\r\n")
            jpeg = images.to_jpeg(frames[0])
            with suppress(OSError):
                for _ in range(60):
                    self.wfile.write(
                        b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                    )
                    time.sleep(0.1)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with closing(video.frames(f"http://127.0.0.1:{server.server_port}/", 1.2, 0.0)) as stream:
            *_, last = islice(stream, 20)
            assert time.monotonic() - last.captured < 0.3
    assert abs(last.rgb.astype(int) - frames[0]).mean() < 8
