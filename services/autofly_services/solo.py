"""A gateway and all four stages in one process, without Ray. It keeps the model away from a real aircraft's pilot."""

from collections.abc import Iterator

from autofly import loading
from autofly.checkpoint import Checkpoint
from autofly_services.gateway import server
from autofly_services.gateway.broker import LEASE_SECONDS
from autofly_services.worker import Worker


def serve(
    checkpoint: str, depth: str | None = None, http_port: int | None = None, lease: float = LEASE_SECONDS
) -> Iterator[dict[str, int]]:
    opened = Checkpoint.open(checkpoint, depth)
    for ports in server.serve(http_port=http_port, lease=lease):
        for name, stage in loading.load(opened).items():
            Worker(name, stage, opened.card(), f"tcp://127.0.0.1:{ports['replicas']}").start()
        yield ports
