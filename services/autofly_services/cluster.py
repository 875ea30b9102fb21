"""A private Ray cluster on this machine that runs the four deployments, stays on loopback and calls nobody."""

import logging
import os
import secrets
import shutil
import signal
import site
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from autofly import folders
from autofly.errors import InputError, ServiceError, describe
from autofly.parallel import cores
from autofly_services import serve_config


def _confine(home: Path) -> None:
    """Ray reads these when it is imported, and its processes inherit them."""
    # Even with usage reports off, Ray asks three clouds' metadata addresses where it is, unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / "token").write_text(secrets.token_hex(32))
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        del os.environ[name]  # they describe the user's own cluster, not this one
    os.environ.update(
        PYTHONUSERBASE=site.getuserbase(),
        XDG_CACHE_HOME=str(folders.cache().parent),
        HOME=str(home),
        RAY_worker_niceness="0",  # by default, replicas would give way to everything else on the machine
        # Idle, Ray would take a fifth of a core from the stages. Nothing reads this cluster's own metrics.
        RAY_SERVE_CONTROL_LOOP_INTERVAL_S="0.3",
        RAY_SERVE_METRICS_EXPORT_INTERVAL_MS="10000",
        RAY_enable_metrics_collection="0",
        RAY_task_events_report_interval_ms="0",
        RAY_raylet_report_resources_period_milliseconds="500",
        RAY_gcs_pull_resource_loads_period_milliseconds="5000",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="disabled",
        # Otherwise it finds this machine's address by aiming a socket at a public one, and listens there.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        # Each replica has one gRPC port that Ray binds on all interfaces. The token guards it.
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN_PATH=str(home / "token"),
    )


def _end_descendants() -> None:
    """Ray's own shutdown takes ten seconds, and this cluster holds nothing worth them."""
    stopped: set[psutil.Process] = set()
    while fresh := set(psutil.Process().children(recursive=True)) - stopped:
        for process in fresh:
            with suppress(psutil.NoSuchProcess):
                process.suspend()  # so that it starts no other while we look
        stopped |= fresh
    for process in stopped:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(stopped, timeout=2)


def _proxy(dialog: dict[str, Any] | None) -> dict[str, Any]:
    """Only the planner is reached over HTTP."""
    if not dialog:
        return {"proxy_location": "Disabled"}
    return {"proxy_location": "HeadOnly", "http_options": {"host": "127.0.0.1", "port": dialog["port"]}}


def _deploy(config: dict[str, Any], dialog: dict[str, Any] | None) -> None:
    """As KubeRay would, but with the HTTP proxy as it was started, and with the planner if there is one."""
    from ray.serve.context import _get_global_client
    from ray.serve.schema import ServeDeploySchema

    controller = _get_global_client()
    assert controller
    planner = {"name": "dialog", "route_prefix": "/dialog", "import_path": "autofly_services.dialog:application"}
    applications = config["applications"] + ([planner | {"args": dialog["setup"]}] if dialog else [])
    controller.deploy_apps(ServeDeploySchema.model_validate(config | _proxy(dialog) | {"applications": applications}))


def _wait_until_running() -> None:
    import ray.serve

    while True:
        states = ray.serve.status().applications.values()
        if failed := [state for state in states if state.status == "DEPLOY_FAILED"]:
            messages = [failed[0].message, *(deployment.message for deployment in failed[0].deployments.values())]
            raise ServiceError(f"the stages did not start: {max(messages, key=len).strip().splitlines()[-1]}")
        if states and all(state.status == "RUNNING" for state in states):
            return
        time.sleep(0.1)


def _follow(file: Path, applied: dict[str, Any], dialog: dict[str, Any] | None) -> None:
    """Apply each edit of the config. A bad one is reported, and the stages fly on as they are."""
    complaint = None
    while True:
        time.sleep(1.0)
        try:
            if (edited := serve_config.load(file)) != applied:
                _deploy(applied := edited, dialog)
                print(f"{file} has changed, and is being applied", file=sys.stderr, flush=True)
            complaint = None
        except (InputError, OSError) as error:
            if complaint != (complaint := describe(error)):
                print(f"not applied: {complaint}", file=sys.stderr, flush=True)


@contextmanager
def private(cpus: int, gpus: int | None = 0, environment: dict[str, str] | None = None) -> Iterator[None]:
    """The cluster, with this process connected. On leaving, every process that this one started is ended."""
    # Not TMPDIR: Ray's socket paths start with this one, and may be at most 107 bytes long.
    home = Path(tempfile.mkdtemp(prefix="autofly-", dir="/tmp"))
    try:
        _confine(home)
        os.environ.update(environment or {})
        import ray

        logging.disable(logging.INFO)  # Serve narrates its start whatever level it is given
        on_termination = signal.getsignal(signal.SIGTERM)
        ray.init(
            address="local",
            include_dashboard=False,
            num_cpus=cpus,
            num_gpus=gpus,
            resources={"TPU": 0},  # counting TPUs asks a metadata address too
            object_store_memory=max(80, 10 * cpus) << 20,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=str(home),
        )
        signal.signal(signal.SIGTERM, on_termination)  # Ray puts in one that drains slowly, and prints a stack dump
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_descendants()
        shutil.rmtree(home, ignore_errors=True)


def serve(settings: dict[str, str | None], config: str, dialog: dict[str, Any] | None = None) -> Iterator[None]:
    """`settings` are those of `deployments.Settings`, for each application whose `args` leave them out."""
    environment = {f"AUTOFLY_{name.upper()}": value or "" for name, value in settings.items()}
    environment["AUTOFLY_DIALOG_TOKEN"] = dialog["token"] if dialog else ""
    with private(cores(), None if settings.get("device") == "gpu" else 0, environment):
        import ray.serve

        first = serve_config.load(Path(config))
        ray.serve.start(**_proxy(dialog))
        _deploy(first, dialog)
        _wait_until_running()
        yield None
        _follow(Path(config), first, dialog)
