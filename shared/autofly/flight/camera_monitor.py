"""Reads and checks every camera frame in a thread of its own, so that a slow policy is not taken for a bad camera."""

import math
import threading

import numpy as np

from autofly.control import Odometry, wrap
from autofly.flight import measured_depth
from autofly.flight.camera import CameraProcess, Frame
from autofly.flight.image_quality import is_featureless
from autofly.flight.vehicle import Vehicle

POLL_SECONDS = 0.05


def _has_moved(before: Odometry | None, after: Odometry | None) -> bool:
    if before is None or after is None:
        return False
    shift = math.dist((before.north, before.east, before.altitude), (after.north, after.east, after.altitude))
    return shift > 0.03 or abs(wrap(after.heading - before.heading)) > 0.01


class CameraMonitor(threading.Thread):
    """All times are capture times on the monotonic clock."""

    def __init__(self, camera: CameraProcess, vehicle: Vehicle, closing: threading.Event) -> None:
        super().__init__(daemon=True)
        self._camera = camera
        self._vehicle = vehicle
        self._closing = closing
        self._frame_ready = threading.Condition()
        self._unread_frame: Frame | None = None
        self._first_identical: tuple[Frame, Odometry | None] | None = None
        """The first frame that showed what the camera shows now, and where it was captured."""
        self.error: Exception | None = None
        self.image_change_time = -math.inf
        self.featureless_time: float | None = None
        self.measures_depth = False
        self.depth_time = math.inf
        self.clearance = math.inf

    @property
    def is_exhausted(self) -> bool:
        """Whether the thread has ended and its last frame was taken."""
        return not self.is_alive() and self._unread_frame is None

    def take_frame(self, timeout: float) -> Frame | None:
        """Return the newest frame that has not been taken, waiting up to `timeout` seconds for one."""
        with self._frame_ready:
            frame = self._frame_ready.wait_for(lambda: self._unread_frame, timeout)
            self._unread_frame = None
        return frame

    def run(self) -> None:
        try:
            while not (self._closing.is_set() or self._camera.ended):
                if frame := self._camera.newest(POLL_SECONDS):
                    self._check_image(frame)
                    self._check_depth(frame)
                    with self._frame_ready:
                        self._unread_frame = frame
                        self._frame_ready.notify()
        except Exception as error:  # the flight loop stops the vehicle, and then raises it
            self.error = error

    def _check_image(self, frame: Frame) -> None:
        """A repeated image is normal while the vehicle is stationary, and a frozen camera once it has moved."""
        state = self._vehicle.state
        pose = state.odometry if state else None
        if not (self._first_identical and np.array_equal(frame.rgb[::7, ::7], self._first_identical[0].rgb[::7, ::7])):
            self._first_identical = frame, pose
        first_frame, first_pose = self._first_identical
        if is_featureless(frame.rgb):  # such frames can be identical although the camera works
            self.featureless_time = self.image_change_time = frame.captured
        else:
            self.image_change_time = (first_frame if _has_moved(first_pose, pose) else frame).captured

    def _check_depth(self, frame: Frame) -> None:
        if frame.depth is None or not frame.fov:
            return
        if np.count_nonzero(frame.depth) >= measured_depth.LEAST_POINTS:
            self.clearance = measured_depth.clearance(frame.depth, frame.fov)
            self.depth_time = frame.captured
        elif not self.measures_depth:
            self.depth_time = -math.inf
        self.measures_depth = True
