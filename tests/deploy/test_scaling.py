"""The RayService's own config, on a Ray cluster that is started and configured as KubeRay's operator would."""

import json
import os
import secrets
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from autofly import Client
from autofly.processes import Child
from autofly_services.scaling import needed
from support.commands import AUTOFLY, ROOT, alive, fetch, in_own_network, needs, running, until
from support.deployment import image_environment, ray_service

PICTURE = np.zeros((144, 256, 3), np.uint8)


@pytest.mark.parametrize(
    ("busy", "backlog", "replicas"),
    [([0.0], [0.0], 1), ([0.6], [0.0], 1), ([0.9], [0.0], 2), ([1.0], [9.0], 3), ([0.2, 0.2, 0.2], [0, 0, 0], 1)],
)
def test_how_many_replicas_are_needed(busy, backlog, replicas):
    assert needed(busy, backlog) == replicas


class Load:
    """Drones that each wait for an action and ask again. A frame that is lost ends the test."""

    def __init__(self, pool, drones, pause):
        self.signers, self._over = [], threading.Event()
        self._drones = [pool.submit(self._fly, pause) for _ in range(drones)]

    def _fly(self, pause):
        with Client() as client:
            while not self._over.wait(pause):
                self.signers.append(client.act(PICTURE, "the red car").climb)

    def measure(self, seconds):
        before = len(self.signers)
        time.sleep(seconds)
        return self.signers[before:]

    def close(self):
        self._over.set()
        for drone in self._drones:
            drone.result()


def decoders():
    return json.loads(fetch("http://127.0.0.1:8800/api/fleet")[1])["replicas"]["decoder"]


def end_all(process):
    for child in alive(process.children(recursive=True)):
        child.kill()


@needs("kubectl")
@in_own_network
@pytest.mark.long
def test_load_adds_decoders_and_idleness_takes_them_away_with_no_frame_lost():
    service, token = ray_service("k8s/overlays/cpu"), secrets.token_hex(32)
    config = yaml.safe_load(service["serveConfigV2"])
    (application,) = config["applications"]
    application["import_path"] = "support.slow_decoder:application"
    scaling = application["deployments"][-1]["autoscaling_config"]

    def apply(**changes):
        scaling.update(changes)
        return fetch("http://127.0.0.1:8265/api/serve/applications/", config, "PUT", token)[0] == 200

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        environment = image_environment() | {"HOME": str(home), "PATH": os.environ["PATH"]}
        environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token, "PYTHONPATH": str(ROOT / "tests")}
        environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # in place of the pod's address
        start = "start --head --block --node-ip-address=127.0.0.1 --num-cpus=2 --metrics-export-port=8080"
        options = [f"--temp-dir={home}", "--object-store-memory=80000000", '--resources={"TPU": 0}']
        ray = stack.enter_context(running(Path(AUTOFLY).with_name("ray"), *start.split(), *options, env=environment))
        stack.callback(end_all, ray)
        stack.enter_context(
            Child("autofly_services.gateway.server:serve", port=5555, replica_port=5556, http_port=8800, lease=3.0)
        ).ready(30)
        until(lambda: apply(max_replicas=1, downscale_delay_s=2), 120)
        until(lambda: fetch("http://127.0.0.1:8800/readyz")[0] == 200, 120)

        probe = service["rayClusterConfig"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0][
            "readinessProbe"
        ]
        for url in ("{port}{path}".format(**probe["httpGet"]), "8000/-/healthz", "8000/autofly"):
            until(lambda url=url: fetch(f"http://127.0.0.1:{url}")[0] == 200, 30)
        assert [fetch("http://127.0.0.1:8080/metrics", token=given)[0] for given in (None, token)] == [401, 200]

        pool = stack.enter_context(ThreadPoolExecutor(8))
        stack.callback((trickle := Load(pool, 1, pause=0.4)).close)
        stack.callback((fleet := Load(pool, 6, pause=0.0)).close)
        time.sleep(1)
        one = fleet.measure(6)
        assert apply(max_replicas=3)
        until(lambda: decoders() == 3, 120)
        time.sleep(2)
        three = fleet.measure(6)
        print(f"\n{len(one)} actions from one decoder, {len(three)} from three: {len(three) / len(one):.2f} times")
        assert (len(set(one)), len(set(three))) == (1, 3)

        fleet.close()
        until(lambda: decoders() == 1, 90)
        until(lambda: sum(psutil.pid_exists(int(pid)) for pid in set(three)) == 1, 60)
        assert trickle.measure(2)
        drops = [line for line in fetch("http://127.0.0.1:8800/metrics")[1].splitlines() if "drops_total{" in line]
        assert {line.split()[-1] for line in drops} == {"0.0"}
