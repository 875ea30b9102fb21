"""The server's side on one machine: the gateway, and the stages on Ray Serve."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autofly import checkpoint_index, link, loading, pulled
from autofly.checkpoint import Checkpoint
from autofly.engines import DEFAULT, Runtime
from autofly.flow import STAGES
from autofly.processes import Child
from autofly_services import serve_config

START_SECONDS = 240


@dataclass(frozen=True)
class Stack:
    ports: dict[str, int]
    gateway: Child
    cluster: Child

    def wait(self) -> None:
        self.cluster.ready(START_SECONDS)

    def check(self) -> None:
        self.gateway.check()
        self.cluster.check()


def cluster(
    gateway: str,
    checkpoint: str,
    depth: str | None,
    runtime: Runtime = DEFAULT,
    key: Path | None = None,
    config: Path | None = None,
    dialog: dict[str, Any] | None = None,
) -> Child:
    """A private Ray cluster with the four stages. A bad checkpoint, engine or key is reported before Ray starts."""
    opened = Checkpoint.open(checkpoint, depth)
    pulled.fetch_all(opened.adapt_to_device(runtime.device))
    checkpoint_index.record_location(opened)
    # This process would keep the memory of large stages. Their replicas check them.
    loading.load(opened, runtime, ["projector"] if opened.config.large else STAGES)
    link.connect(gateway, key).close()
    settings = {
        "gateway": gateway,
        "key": key and key.resolve(),
        "checkpoint": opened.folder,
        "depth": opened.generator and opened.generator.name,
        "device": runtime.device,
        "engine": runtime.engine,
    }
    config = config or serve_config.DEFAULT
    return Child("autofly_services.cluster:serve", grace=20, settings=settings, config=config, dialog=dialog)


@contextmanager
def started(
    checkpoint: str,
    depth: str | None,
    runtime: Runtime = DEFAULT,
    config: Path | None = None,
    dialog: dict[str, Any] | None = None,
    **settings: Any,
) -> Iterator[Stack]:
    """`settings` are the gateway's, and `dialog` is a planner's setup. `wait` waits for Ray."""
    if dialog:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port, token = settings["planner"] = probe.getsockname()[1], secrets.token_hex(32)
        dialog = {"port": port, "token": token, "setup": dialog}
    with Child("autofly_services.gateway.server:serve", **settings) as gateway:
        ports = gateway.ready(60)
        with cluster(f"tcp://127.0.0.1:{ports['replicas']}", checkpoint, depth, runtime, None, config, dialog) as ray:
            yield Stack(ports, gateway, ray)
