"""The gateway's process: one port for drones, one for replicas, and HTTP."""

import gc
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import zmq

from autofly import link, wire
from autofly.arrays import Arrays
from autofly.errors import InputError, WireError
from autofly.keys import Guard
from autofly_services.gateway.broker import LEASE_SECONDS, Broker
from autofly_services.gateway.fleet import MAX_DRONES, Fleet
from autofly_services.gateway.metrics import Metrics

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
TICK_MS = 50
CHORE_SECONDS = 0.02
"""Between rounds of all that no frame waits for."""


def _send(socket: link.Socket, peer: bytes, body: wire.Body, arrays: Arrays) -> bool:
    return link.send(socket, body, arrays, peer)


def _hear_replica(socket: link.Socket, broker: Broker, now: float) -> None:
    peer, *frames = link.receive(socket)
    try:
        broker.from_replica(peer.bytes, *wire.decode(frames), now)
    except WireError as error:
        log.warning("a replica's message was ignored: %s", error)


def _hear_drone(socket: link.Socket, broker: Broker, fleet: Fleet, now: float) -> None:
    route, *frames = link.receive(socket)
    peer = route.bytes
    try:
        body, arrays = wire.decode(frames)
    except WireError as error:
        broker.refuse(peer, None, "bad_message", str(error))
        return
    if isinstance(body, wire.Telemetry):
        fleet.heard(peer, body, now)
    elif isinstance(body, wire.Request) and not fleet.place_for(body.ticket.client, now):
        broker.refuse(peer, body.ticket, "not_ready", f"it serves {MAX_DRONES} drones, which is its limit")
    else:
        broker.from_drone(peer, body, arrays, now)


def _require_keys(host: str, http_host: str, replica_host: str, folder: str | None) -> None:
    for exposed in (address for address in (host, http_host, replica_host) if not link.is_loopback(address)):
        if folder is None:
            raise InputError(
                f"listening on {exposed} needs keys: make them with `autofly keys FOLDER`, then add --keys FOLDER"
            )


def serve(
    host: str = LOOPBACK,
    port: int = 0,
    replica_host: str = LOOPBACK,
    replica_port: int = 0,
    http_host: str = LOOPBACK,
    http_port: int | None = 0,
    keys: str | None = None,
    lease: float = LEASE_SECONDS,
    planner: tuple[int, str] | None = None,
) -> Iterator[dict[str, int]]:
    """Yields its ports once it listens, and then brokers for ever. Each port that leaves loopback needs `keys`."""
    _require_keys(host, http_host, replica_host, keys)
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        drones, replicas = (stack.enter_context(link.open_socket(zmq.ROUTER, context)) for _ in range(2))
        drones.router_mandatory = replicas.router_mandatory = 1
        drones.rcvhwm = drones.sndhwm = 64
        if keys is not None:
            guard = stack.enter_context(closing(Guard(context, Path(keys))))
            guard.watch(drones, "drones")
            if not link.is_loopback(replica_host):
                guard.watch(replicas, "replicas")
        metrics = Metrics()
        fleet = Fleet(partial(_send, drones), metrics)
        broker = Broker(partial(_send, drones), partial(_send, replicas), metrics, lease, fleet.answered)
        ports = {"drones": link.bind(drones, host, port), "replicas": link.bind(replicas, replica_host, replica_port)}
        if http_port is not None:
            from autofly_services.gateway import (
                dialog,
                web,
            )  # an aircraft's own gateway has no HTTP, and needs no FastAPI

            secrets = Path(keys) if keys and not link.is_loopback(http_host) else None
            app = web.application(broker, fleet, metrics, secrets, dialog.Planner(*planner) if planner else None)
            ports["http"] = stack.enter_context(web.serving(app, http_host, http_port))
        yield ports

        gc.freeze()  # a collection that walked all that was imported would hold frames up
        watched = [(socket, int(zmq.POLLIN)) for socket in (replicas, drones)]
        while True:
            ready, now = zmq.zmq_poll(watched, TICK_MS), time.monotonic()
            for socket, _ in ready:
                if socket is replicas:
                    _hear_replica(replicas, broker, now)
                    continue
                for _ in range(MAX_DRONES):  # all that waits, so that in a flood it is the newest frames that start
                    _hear_drone(drones, broker, fleet, now)
                    if not link.readable(drones, 0):
                        break
            broker.start(now)
            if now - fleet.now > CHORE_SECONDS:
                broker.expire(now)
                broker.start(now)
                fleet.advance(now)
                metrics.settle()
