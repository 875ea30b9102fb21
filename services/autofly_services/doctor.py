"""What this machine has for AutoFly, and how to get what it lacks. Nothing is changed, and nothing is downloaded."""

import importlib.metadata
import importlib.util
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from autofly.errors import EXTRAS, AutoFlyError, describe

PORTS = {5555: ("drones", "--port"), 8800: ("the console", "--http-port")}


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    fix: str | None


class _MissingError(Exception):
    """What is wrong, and its fix."""


def _install(extra: str) -> str:
    return f"in the AutoFly checkout: pip install '.[{extra}]'"


def _extra(extra: str) -> str:
    if absent := [module for module in EXTRAS[extra] if importlib.util.find_spec(module) is None]:
        raise _MissingError(f"no {', '.join(absent)}", _install(extra))
    return "installed"


def _engine(device: str) -> str:
    _extra("cpu")
    runtimes = {d.name: d.version for d in importlib.metadata.distributions() if d.name.startswith("onnxruntime")}
    if len(runtimes) > 1:
        raise _MissingError(
            "both ONNX Runtimes are installed, and they overwrite each other",
            f"pip uninstall {' '.join(runtimes)}; then {_install(device)}",
        )
    if device == "gpu" and "onnxruntime-gpu" not in runtimes:
        raise _MissingError(
            "ONNX Runtime is the processor's build", f"pip uninstall onnxruntime; then {_install('gpu')}"
        )
    from autofly import loading
    from autofly.checkpoint import Checkpoint
    from autofly.engines import Runtime

    try:
        loading.load(Checkpoint.open("nano"), Runtime("gpu" if device == "gpu" else "cpu"))
    except AutoFlyError as error:
        fix = "CUDA 13 needs NVIDIA's driver 580 or later" if device == "gpu" else "install AutoFly again"
        raise _MissingError(describe(error), fix) from None
    return f"ONNX Runtime {', '.join(runtimes.values())} runs nano"


def _gpu() -> str:
    fix = "install NVIDIA's driver; nano needs no GPU"
    if not shutil.which("nvidia-smi"):
        raise _MissingError("no NVIDIA driver", fix)
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True, timeout=20)
    if done.returncode:
        raise _MissingError("the NVIDIA driver finds no GPU", fix)
    return "; ".join(done.stdout.splitlines())


def _realsense() -> str:
    _extra("realsense")
    from autofly.flight.realsense import connected

    try:
        if cameras := connected():
            return ", ".join(cameras)
    except AutoFlyError as error:
        raise _MissingError("pyrealsense2 does not work", describe(error)) from None
    raise _MissingError("none is connected", "plug it into a USB 3 port, and install librealsense's udev rules")


def _webcam() -> str:
    _extra("video")
    if devices := sorted(map(str, Path("/dev").glob("video*"))):
        return ", ".join(devices)
    raise _MissingError("no /dev/video device", "plug one in; video files and rtsp:// streams work without")


def _simulator(address: str) -> str:
    from autofly.flight.airsim_rpc import Connection

    try:
        with closing(Connection(address)) as simulator:
            return f"{address} answers as {simulator.dialect}"
    except AutoFlyError:
        raise _MissingError(f"none at {address}", "start AirSim or `autofly sim`, or name it with --airsim") from None


def _port(port: int) -> str:
    user, option = PORTS[port]
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise _MissingError("in use", f"fine if that is `autofly up`; otherwise give it another {option}") from None
    return f"free for {user}"


def examine(airsim: str) -> Iterator[Finding]:
    checks: dict[str, Callable[[], str]] = {
        "CPU engine": lambda: _engine("cpu"),
        "GPU": _gpu,
        "GPU engine": lambda: _engine("gpu"),
        "Ray Serve": lambda: _extra("serve"),
        "pulling backbones": lambda: _extra("pull"),
        "data sets": lambda: _extra("data"),
        "dialog": lambda: _extra("dialog"),
        "training": lambda: _extra("train"),
        "embedded world": lambda: _extra("sim"),
        "running simulator": lambda: _simulator(airsim),
        "RealSense": _realsense,
        "webcam": _webcam,
        **{f"port {port}": partial(_port, port) for port in PORTS},
    }
    for name, check in checks.items():
        try:
            yield Finding(name, True, check(), None)
        except _MissingError as missing:
            yield Finding(name, False, *missing.args)
