"""The whole stack, on a real Ray cluster."""

import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import grpc
import psutil
import pytest
from PIL import Image

from autofly import Client, Guidance
from autofly.errors import ServiceError
from autofly.flow import STAGES
from autofly.link import is_loopback
from support.commands import AUTOFLY, ROOT, alive, in_own_network, isolated, needs, running, until
from support.monitoring import dashboard_queries, query


@contextmanager
def up():
    command = [AUTOFLY, "up", "--port", "0", "--http-port", "0"]
    with psutil.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()


@pytest.fixture(scope="module")
def stack():
    with up() as process:
        yield process, *re.findall(r"\w+://\S+", process.stdout.readline())


def replicas(process):
    titles = {child: " ".join(child.cmdline()) for child in alive(process.children(recursive=True))}
    return {
        found[1]: child for child, title in titles.items() if (found := re.search(r"ServeReplica:autofly:(\w+)", title))
    }


def test_four_deployments_give_the_in_process_action(stack, policy, frames):
    process, drones, _ = stack
    assert replicas(process).keys() == set(STAGES)
    assert {replica.nice() for replica in replicas(process).values()} == {process.nice()}
    with Client(drones) as client:
        for frame in frames:
            arguments = frame, "fly to the blue boat", Guidance(0.2, 25.0)
            assert client.act(*arguments) == policy.act(*arguments)


def test_only_serves_own_ports_leave_loopback_and_they_want_the_token(stack):
    process = stack[0]
    listeners = [
        (child, connection.laddr)
        for child in [process, *alive(process.children(recursive=True))]
        for connection in child.net_connections()
        if connection.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)
    ]
    exposed = [(child, address) for child, address in listeners if not is_loopback(address.ip.removeprefix("::ffff:"))]
    assert sorted(child.pid for child, _ in exposed) == sorted(child.pid for child in replicas(process).values())
    with grpc.insecure_channel(f"127.0.0.1:{exposed[0][1].port}") as channel, pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=10)
    assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_serve_replaces_a_killed_replica(stack, frames):
    process, drones, _ = stack
    killed = replicas(process)["decoder"]
    killed.kill()
    until(lambda: not alive([killed]))

    def answers():
        with suppress(ServiceError), Client(drones, timeout=1) as client:
            return client.act(frames[0], "the red car")

    until(answers, 90)


def test_ctrl_c_leaves_no_process(stack):
    process = stack[0]
    ours = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert len(ours) > 8
    assert not alive(ours)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_end_while_ray_is_starting_leaves_no_process(ending):
    with up() as process:
        until(lambda: any(child.name() == "raylet" for child in alive(process.children(recursive=True))), 90)
        ours = process.children(recursive=True)
        process.send_signal(ending)
        process.wait(60)
        until(lambda: not alive(ours), 30)


@needs("strace", "prometheus")
@in_own_network
def test_the_demo_flies_fills_every_dashboard_and_calls_nobody(tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect", "-o", "calls"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # strace ends only when every process has, so its end also shows that none was left.
    with running(*trace, AUTOFLY, "demo", "--json", cwd=tmp_path, **pipes) as demo:
        gateway = next(line for line in demo.stderr if "http://" in line).split("http://")[1].strip()
        job = {"job_name": "autofly", "scrape_interval": "1s", "static_configs": [{"targets": [gateway]}]}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        with running("prometheus", "--storage.tsdb.path=data", "--config.file=prometheus.yml", cwd=tmp_path):
            for text in dashboard_queries():
                found = until(lambda text=text: query("127.0.0.1:9090", text), 30)
                if "stage" in text and "decoder" not in text:
                    assert {labels["stage"] for labels, _ in found} == set(STAGES)
                    assert all(value > 0 for _, value in found)
        output, errors = demo.communicate(timeout=400)
    assert demo.returncode == 0, errors
    assert "Traceback" not in errors
    summary = json.loads(output)
    (mission,) = summary["missions"]  # no two flights in real time are the same, so the score is the benchmark's
    assert (mission["outcome"], summary["successes"], summary["collisions"]) == ("arrived", mission["success"], 0)
    assert summary["stage_ms"].keys() == set(STAGES)
    assert 0 < summary["latency_ms"]["p50"] <= summary["latency_ms"]["p99"]
    assert Image.open(tmp_path / summary["video"]).n_frames > 20
    called = set(re.findall(r'inet_(?:addr|pton)\([^"]*"(?:::ffff:)?([^"]+)"', (tmp_path / "calls").read_text()))
    assert "127.0.0.1" in called
    assert called <= {"127.0.0.1", "::1"}


def test_off_loopback_needs_keys_and_then_sends_jpeg(tmp_path):
    script = """
import subprocess, numpy as np, pathlib
from support.stand_ins import Model
from autofly import AutoFlyError, Client, keys
from autofly.processes import Child

subprocess.run("ip address add 192.0.2.1/32 dev lo".split(), check=True)
key = keys.make_drone(pathlib.Path("keys"), "hawk")
for folder in (None, "keys"):
    try:
        with Child("autofly_services.gateway.server:serve", host="192.0.2.1", port=5555, keys=folder) as gateway:
            model = Model()
            with model.replicas(gateway.ready(30)["replicas"]), Client("tcp://192.0.2.1:5555", key=key) as client:
                noise = np.random.default_rng(0).integers(100, 110, (144, 256, 3), np.uint8)
                client.submit(noise, "go")
                error = abs(client.poll(5).depth * 255.0 - noise[2::4, 2::4, 0]).mean()
                print("lossy" if 0.5 < error < 4 else error)
        Client("tcp://192.0.2.1:5555")
    except AutoFlyError as error:
        print(error)
"""
    command = isolated("env", f"PYTHONPATH={ROOT}/tests", sys.executable, "-c", script)
    no_keys, answer, no_key = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=90).splitlines()
    assert ("needs keys" in no_keys, answer, "needs a key" in no_key) == (True, "lossy", True)
