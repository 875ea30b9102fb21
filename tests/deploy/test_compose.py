import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import docker
import pytest
import yaml

from support.commands import AUTOFLY, ROOT, fetch, in_own_network, needs, running, until
from support.deployment import another_checkpoint, compose, image_environment
from support.monitoring import dashboard_queries, query

pytestmark = needs("docker-compose")
VARIANTS = [
    {},
    {"AUTOFLY_AIRSIM": "host.docker.internal:41451"},
    {"AUTOFLY_CAMERA": "realsense"},
    {"AUTOFLY_DEVICE": "gpu"},
]


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_each_variant_is_confined(settings):
    services = compose(**settings)
    for name, service in services.items():
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert (service["read_only"], service["cap_drop"], service.get("privileged")) == (True, ["ALL"], None)
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        for needed, how in service.get("depends_on", {}).items():
            assert how["condition"] != "service_healthy" or "healthcheck" in services[needed]
    assert int(services["stages"]["shm_size"]) > 64 << 20


def test_the_image_has_the_program_that_its_health_checks_run():
    checks = {one["healthcheck"]["test"][1] for one in compose().values() if "build" in one and "healthcheck" in one}
    installed = re.search(r"apt-get install (.*)", (ROOT / "deploy/Dockerfile").read_text())[1].split()
    assert "wget" in checks & set(installed)


def test_one_setting_switches_each_thing():
    plain, airsim, realsense, gpu = (compose(**settings) for settings in VARIANTS)
    assert "--airsim=host.docker.internal:41451" in airsim["pilot"]["command"]
    assert "host.docker.internal" in str(airsim["pilot"]["extra_hosts"])
    assert "--camera=realsense" in realsense["pilot"]["command"]
    assert ["device_cgroup_rules" in services["pilot"] for services in (plain, realsense)] == [False, True]
    assert ["nvidia" in str(services["stages"]) for services in (plain, gpu)] == [False, True]
    assert "--device=gpu" in gpu["stages"]["command"]
    assert gpu["stages"]["build"]["args"]["EXTRAS"] == "gpu,serve"
    stages = [services["stages"] for services in (plain, airsim, realsense, gpu, compose(AUTOFLY_CHECKPOINT="mine"))]
    assert [one["environment"]["AUTOFLY_CHECKPOINT"] for one in stages] == ["nano", "small", "small", "nano", "mine"]
    assert [one["build"]["args"]["MORE_EXTRAS"] for one in stages] == ["", "pull", "pull", "", "pull"]


class Containers:
    """Each service in a network namespace of its own, on one bridge. Its mounts become folders of the test's."""

    def __init__(self, services, folder, stack):
        self.services, self.folder, self.stack, self.processes = services, folder, stack, {}
        self.addresses = {name: f"192.0.2.{number}" for number, name in enumerate(services, 2)}
        (folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in self.addresses.items())
        )
        subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
        self.ip([], "link add bridge type bridge", "address add 192.0.2.1/24 dev bridge", "link set bridge up")
        for name in ("deploy", "monitoring"):
            shutil.copytree(ROOT / name, folder / name)
        config = folder / "monitoring/prometheus.yml"
        config.write_text(config.read_text().replace("/keys", str(folder / "keys")))

    @staticmethod
    def ip(inside, *commands):
        subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def start(self, name):
        """After all that it depends on; and then wait as compose would, until it is healthy or done."""
        if name in self.processes:
            return
        service = self.services[name]
        for needed in service.get("depends_on", {}):
            self.start(needed)
        holder = self.stack.enter_context(running("unshare", "--net", "sleep", "infinity"))
        until(lambda: holder.name() == "sleep")
        inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.ip([], f"link add {name} type veth peer name eth0 netns {holder.pid}", f"link set {name} master bridge up")
        self.ip(inside, "link set lo up", f"address add {self.addresses[name]}/24 dev eth0", "link set eth0 up")

        def moved(text):
            for target in [volume["target"] for volume in service["volumes"]]:
                text = re.sub(rf"(^|=){target}\b", rf"\1{self.folder}{target}", text)
            return text

        # The compiled simulator is reused, which saves the test half a minute.
        environment = {key: moved(value) for key, value in image_environment().items() if key != "NUMBA_CACHE_DIR"}
        environment |= {"HOME": str(self.folder), "PATH": f"{Path(AUTOFLY).parent}:{os.environ['PATH']}"}
        environment |= service.get("environment", {})
        command = service["command"] if "build" in service else [name, *service["command"]]
        process = self.stack.enter_context(running(*inside, *map(moved, command), env=environment, cwd=self.folder))
        self.processes[name] = process
        if service["restart"] == "no":
            assert process.wait(60) == 0
        if "healthcheck" in service:
            check = [*inside, *service["healthcheck"]["test"][1:]]
            until(lambda: process.poll() is not None or subprocess.run(check, capture_output=True).returncode == 0, 180)
            assert process.poll() is None


@needs("prometheus", "wget", "nsenter")
@in_own_network
def test_the_files_own_commands_fly_missions_and_change_checkpoint_in_flight(tmp_path):
    with ExitStack() as stack:
        containers = Containers(compose(), tmp_path, stack)
        for name in ("simulator", "prometheus", "pilot"):
            containers.start(name)
        token = (tmp_path / "keys/services/console.token").read_text()
        assert [fetch(f"http://gateway:8800/{path}")[0] for path in ("api/fleet", "metrics")] == [401, 401]
        assert fetch("http://gateway:8800/metrics", token=token)[0] == 401

        def frame():
            drones = json.loads(fetch("http://gateway:8800/api/fleet", token=token)[1])["drones"]
            return drones and drones[0]["frame"]

        def serving(checkpoint):
            return checkpoint.card().checkpoint in fetch("http://gateway:8800/readyz")[1]

        first = until(frame, 60)["instruction"]
        following, file = another_checkpoint(tmp_path / "checkpoints/next"), tmp_path / "deploy/serve.yaml"
        file.write_text(file.read_text().replace("# - {", "- {").replace("/checkpoints/next", str(following.folder)))
        until(lambda: serving(following), 120)
        file.write_text(yaml.safe_dump({"applications": yaml.safe_load(file.read_text())["applications"][1:]}))
        until(lambda: [value for _, value in query("prometheus:9090", "sum(autofly_replicas)")] == [4], 60)

        until(lambda: query("prometheus:9090", 'autofly_missions_total{outcome="arrived"} > 0'), 240)
        until(lambda: (now := frame()) and now["instruction"] != first, 60)
        assert serving(following)
        assert not query("prometheus:9090", 'autofly_drops_total{reason=~"not_ready|stage_error"} > 0')
        assert all(query("prometheus:9090", text) for text in dashboard_queries())
        for name in ("pilot", "stages", "gateway", "simulator"):
            containers.processes[name].terminate()
            assert containers.processes[name].wait(30) == 0


def test_smoke_on_a_docker_engine():
    try:
        engine = docker.from_env()
    except docker.errors.DockerException:
        pytest.skip("no Docker engine runs here")
    project = ["docker-compose", "--project-name", "autofly-smoke"]
    try:
        subprocess.run([*project, "up", "--build", "--detach"], cwd=ROOT, check=True, timeout=1800)
        until(lambda: query("127.0.0.1:9090", 'autofly_missions_total{outcome="arrived"} > 0'), 300)
        until(lambda: fetch("http://127.0.0.1:3000/api/dashboards/uid/autofly-latency")[0] == 200, 120)
        containers = engine.containers.list(filters={"label": "com.docker.compose.project=autofly-smoke"})
        assert len(containers) == 6
        assert all(container.exec_run("id -u").output.strip() != b"0" for container in containers)
    finally:
        subprocess.run([*project, "down", "--volumes"], cwd=ROOT, check=True)
