"""The four stages as Ray Serve deployments. Serve places and scales replicas; frames never pass through it."""

import gc
import os
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from ray import serve

from autofly import loading, stages
from autofly.checkpoint import Checkpoint
from autofly.flow import STAGES
from autofly.settings import check
from autofly_services.serve_config import Settings
from autofly_services.worker import Worker

SHARES = {"cpu": (0.15, 0.5), "gpu": (0.1, 0.7)}
"""Of one of Ray's CPUs or GPUs: an encoder's, and a decoder's. All four fit on one, and a second decoder does not."""


class StageReplica:
    def __init__(self, name: str, settings: Settings, deployed: float, *_: object) -> None:
        checkpoint = Checkpoint.open(settings.checkpoint, settings.depth)
        self._card, key = checkpoint.card(), Path(settings.key) if settings.key else None
        stage = self.load(name, checkpoint, settings)
        lanes = range(settings.runtime.batch_for(checkpoint))
        self._workers = [Worker(name, stage, self._card, settings.gateway, key, deployed, lane) for lane in lanes]
        gc.freeze()  # a collection that walked all of Ray would hold frames up
        for worker in self._workers:
            worker.start()

    def load(self, name: str, checkpoint: Checkpoint, settings: Settings) -> stages.Stage:
        return loading.load(checkpoint, settings.runtime, [name])[name]

    async def __call__(self) -> dict[str, Any]:
        """KubeRay counts a service as ready only when Serve's proxy has a route. This is that route."""
        return self._card.summary()

    def check_health(self) -> None:
        if not all(worker.healthy for worker in self._workers):
            raise RuntimeError("the worker's loop has ended or hangs")

    def record_autoscaling_stats(self) -> dict[str, float]:
        loads = [worker.load() for worker in self._workers]
        return {name: fmean(load[name] for load in loads) for name in loads[0]}

    def __del__(self) -> None:
        for worker in getattr(self, "_workers", ()):  # Serve also calls this on a replica whose start failed
            worker.drain()


def build(args: dict[str, Any], replica: type[StageReplica]) -> serve.Application:
    """One checkpoint's four deployments. An application has one root, so the decoder is handed the other three."""
    inherited = {name: os.environ.get(f"AUTOFLY_{name.upper()}") for name in Settings.model_fields}
    settings = check(Settings, {name: value for name, value in inherited.items() if value} | args, "args")
    deployed = time.time()

    def bound(stage: str, *others: serve.Application) -> serve.Application:
        resources = {f"num_{kind}s": SHARES[kind][stage == "decoder"] for kind in {"cpu", settings.device}}
        deployment = serve.deployment(name=stage, ray_actor_options=resources, health_check_period_s=2)
        app: serve.Application = deployment(replica).bind(stage, settings, deployed, *others)
        return app

    return bound(STAGES[-1], *map(bound, STAGES[:-1]))


def application(args: dict[str, Any]) -> serve.Application:
    return build(args, StageReplica)
