"""Writes RealSense recordings."""

import time

import numpy as np
import pyrealsense2 as rs


def record_realsense(path, pictures, depth=None, order="rgb8"):
    """With the library's own software device and recorder, as a D455 at 640x480."""
    device, lens = rs.software_device(), rs.intrinsics()
    device.register_info(rs.camera_info.name, "D455")
    device.register_info(rs.camera_info.serial_number, "1")
    lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 640, 480, 385.0, 385.0, 319.5, 239.5
    kinds = [(rs.stream.color, getattr(rs.format, order), 3, pictures)]
    if depth is not None:
        kinds.append((rs.stream.depth, rs.format.z16, 2, [(depth * 1000).astype(np.uint16)] * len(pictures)))
    sensors = []
    for uid, (kind, form, size, _) in enumerate(kinds):
        sensor, stream = device.add_sensor(kind.name), rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.uid, stream.intrinsics = kind, form, size, uid, lens
        stream.width, stream.height, stream.fps = 640, 480, 15
        sensors.append((sensor, sensor.add_video_stream(stream).as_video_stream_profile()))
    if depth is not None:
        sensors[1][0].add_read_only_option(rs.option.depth_units, 0.001)
        same_place = rs.extrinsics()
        same_place.rotation, same_place.translation = [1, 0, 0, 0, 1, 0, 0, 0, 1], [0, 0, 0]
        sensors[1][1].register_extrinsics_to(sensors[0][1], same_place)
    recorder, sink = rs.recorder(str(path), device), rs.frame_queue(100)
    for sensor, profile in sensors:
        sensor.open(profile)
        sensor.start(sink)
    for number in range(len(pictures)):
        for (sensor, profile), (_, _, size, content) in zip(sensors, kinds, strict=True):
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp, frame.profile = (
                np.ascontiguousarray(content[number]),
                640 * size,
                size,
                profile,
            )
            frame.timestamp, frame.domain, frame.frame_number = (
                number * 1000 / 15,
                rs.timestamp_domain.hardware_clock,
                number + 1,
            )
            frame.depth_units = 0.001
            sensor.on_video_frame(frame)
        time.sleep(1 / 15)
    for sensor, _ in sensors:
        sensor.stop()
        sensor.close()
    del recorder
    return path
