"""The camera processes. Each sends its frames to the pilot at `address`."""

from collections.abc import Iterator
from pathlib import Path

from autofly.flight.airsim_rpc import Dialect
from autofly.flight.camera import publish


def airsim_bridge(address: str, simulator: str, vehicle: str, dialect: Dialect | None) -> Iterator[None]:
    from autofly.flight.airsim import frames

    return publish(frames(simulator, vehicle, dialect), address)


def realsense(address: str, recording: str | None, size: tuple[int, int], pitch: float) -> Iterator[None]:
    from autofly.flight.realsense import frames

    return publish(frames(Path(recording) if recording else None, size, pitch), address)


def video(address: str, source: str, fov: float, pitch: float) -> Iterator[None]:
    from autofly.flight.video import frames

    return publish(frames(source, fov, pitch), address)
