"""An episode's pictures as H.264."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autofly.arrays import Floats, Picture
from autofly.errors import InputError


@dataclass(frozen=True)
class Video:
    content: bytes
    shape: tuple[int, int, int]
    sample: Floats
    """Some of its pixels, from 0 to 1, for the statistics."""


def encode(pictures: Iterable[Picture], fps: int) -> Video:
    """An odd last row or column is left out."""
    import av  # here, so that training in the embedded world needs none

    content, sample, shape = io.BytesIO(), [], (0, 0, 3)
    with av.open(content, "w", "mp4") as container:
        stream = container.add_stream(
            "libx264", fps, {"crf": "18", "g": str(fps), "preset": "veryfast", "threads": "1"}
        )
        for index, rgb in enumerate(pictures):
            even = np.ascontiguousarray(rgb[: len(rgb) // 2 * 2, : rgb.shape[1] // 2 * 2])
            if not index:
                stream.cctx.height, stream.cctx.width, _ = shape = even.shape
            if even.shape != shape:
                raise InputError(f"its pictures change their size at frame {index}")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
            sample.append(even[::32, ::32].reshape(-1, 3))
        container.mux(stream.encode())
    return Video(content.getvalue(), shape, np.concatenate(sample) / 255)


def decode(file: Path, start: float, fps: float, count: int) -> Iterator[Picture]:
    """`count` pictures from `start` seconds on."""
    import av

    given = 0
    try:
        with av.open(file) as container:
            container.seek(int(start * av.time_base))
            for frame in container.decode(video=0):
                if frame.time is None:
                    raise InputError(f"{file} has frames with no timestamp, so its episodes cannot be told apart")
                if frame.time > start - 0.5 / fps:
                    yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
                    if (given := given + 1) == count:
                        return
    except av.FFmpegError as error:
        raise InputError(f"{file} cannot be decoded: {error.strerror}") from None
    raise InputError(f"{file} has only {given} of its {count} frames")
