"""The services under too many drones, and under drones that come and go for a long time."""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from autofly import Client, Odometry, images, link, wire
from autofly.flight.safety import EXPIRY
from autofly.flow import STAGES
from autofly.speed import fleet, timing
from drills.services import Services

SATURATING = 24
"""Drones that ask for more than two cores give."""
SAMPLES = 60


@contextmanager
def _services():
    with ExitStack() as exits:
        yield Services(exits, Path(exits.enter_context(tempfile.TemporaryDirectory())))


def _fly(services, drones, pictures, seconds):
    with ExitStack() as exits:
        clients = [exits.enter_context(Client(services.address)) for _ in range(drones)]
        flown = fleet.fly(clients, pictures, seconds)
        return flown | {"told": sum(client.drops["superseded"] for client in clients)}


def overload(seconds):
    pictures = timing.frames()
    with _services() as services, ThreadPoolExecutor(1) as beside:
        capacity = _fly(services, SATURATING, pictures, 5)["actions_per_second"]
        before, checks = services.series()["autofly_drops_total", "superseded"], []
        flying = beside.submit(_fly, services, min(round(10 * capacity / fleet.RATE) + 1, 250), pictures, seconds)
        while not flying.done():
            asked = time.monotonic()
            checks += [(services.get(page)[0], time.monotonic() - asked) for page in ("healthz", "readyz")]
            time.sleep(0.25)
        flown, counted = flying.result(), services.series()["autofly_drops_total", "superseded"] - before
    offered, slowest = flown["drones"] * fleet.RATE, max(took for _, took in checks)
    kept = {
        "ten times the capacity is offered": offered >= 10 * capacity,
        "answers come before they expire": flown["age_ms"]["p99"] < 1000 * EXPIRY,
        "shares are fair": flown["least_share"] > 0.8,
        "refusals are counted": counted >= flown["told"] > 0.8 * (offered - flown["actions_per_second"]) * seconds,
        "health checks answer": slowest < 1 and {status for status, _ in checks} == {200},
    }
    figures = {"capacity": capacity, "offered": offered, "counted": counted, "slowest_check_ms": round(1000 * slowest)}
    return flown | figures | {"violations": [promise for promise, held in kept.items() if not held]}


def _visit(address, pictures, seed, end):
    """One drone after another, each with a name and a mission of its own. It leaves without a word."""
    rng, drones = random.Random(seed), 0
    while time.monotonic() < end:
        with Client(address, timeout=30, jpeg=rng.random() < 0.5) as client, link.connect(address) as reports:
            text, drones = f"fly to the red car number {rng.randrange(10**6)}", drones + 1
            for step in range(rng.randrange(5, 40)):
                client.submit(rng.choice(pictures), text, odometry=Odometry(step / 5, step, 0, 2, 0))
                client.poll(1)
                named = {"client": client.id, "name": client.id, "interventions": {client.id: 1}}
                link.send(reports, wire.Telemetry(mode="commanding", ages=[0.1], **named))
                time.sleep(0.2)
            client.submit(pictures[0], text)
    return drones


def _held(services):
    processes = [services.gateway, *(process for stage in STAGES for process in services.of(stage))]
    return {
        "gateway_mb": services.gateway.memory_info().rss / 1e6,
        "replicas_mb": sum(process.memory_info().rss for process in processes[1:]) / 1e6,
        "descriptors": sum(process.num_fds() for process in processes),
        "series": len(services.series()),
    }


def soak(seconds):
    """The first third is for warming up. The last is held to the second."""
    pictures = [images.fit(rgb, images.Camera(256, 144)) for rgb in timing.frames()]
    with _services() as services, ThreadPoolExecutor(3) as beside:
        end, samples = time.monotonic() + seconds, []
        visits = [beside.submit(_visit, services.address, pictures, seed, end) for seed in range(3)]
        for _ in range(SAMPLES):
            time.sleep(seconds / SAMPLES)
            samples.append(_held(services))
        drones, answers = (
            sum(visit.result() for visit in visits),
            services.series()["autofly_frame_latency_seconds_count",],
        )
    thirds = {
        name: np.median(np.reshape([sample[name] for sample in samples], (3, -1)), 1).round(1).tolist()
        for name in samples[0]
    }
    grown = [f"{name} grew" for name, (_, second, last) in thirds.items() if last > 1.02 * second]
    return {"drones": drones, "answers": answers, **thirds, "violations": grown + ["no answers"] * (not answers)}
