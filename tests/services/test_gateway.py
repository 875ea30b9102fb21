"""A real gateway and client, on real sockets."""

import stat
import threading
import time
import urllib.error
import urllib.request
from contextlib import closing

import numpy as np
import pytest

from autofly import Client, Guidance, Odometry, link, wire
from autofly.errors import InputError, ServiceError
from autofly.images import Camera
from autofly.processes import Child
from autofly_services.gateway.fleet import IDLE_SECONDS, MAX_DRONES
from support.commands import free_port, refusal, run, until
from support.stand_ins import Model, Relay, card

GATEWAY = "autofly_services.gateway.server:serve"
PICTURE = np.zeros((48, 64, 3), np.uint8)


@pytest.fixture
def ports():
    with Child(GATEWAY) as gateway:
        yield gateway.ready(30)


def connect(port, **options):
    return Client(f"tcp://127.0.0.1:{port}", **options)


def metrics(ports):
    return urllib.request.urlopen(f"http://127.0.0.1:{ports['http']}/metrics").read()


def test_the_served_action_equals_the_in_process_action(client, policy, frames):
    for step, frame in enumerate(frames * 3):
        extras = {"odometry": Odometry(step / 5, step / 3, 0, 2, 0.1), "fov": 1.4} if step > 5 else {}
        arguments = (frame, "go to the red car", [None, Guidance(0.3), Guidance(-0.4, 9.0)][step % 3])
        assert client.act(*arguments, **extras) == policy.act(*arguments, **extras)


def test_bad_input_is_the_callers_error_and_harms_nobody(client, solo, frames):
    with pytest.raises(InputError, match="knows no word"):
        client.act(frames[0], "zzz")
    with link.connect(f"tcp://127.0.0.1:{solo['drones']}") as raw:
        raw.send_multipart([b"\xc1 not msgpack"])
        assert link.readable(raw, 5)
        assert wire.decode(raw.recv_multipart())[0].reason == "bad_message"
    assert 0 <= client.act(frames[0], "the red car").forward <= 2


def test_a_drone_that_the_console_could_not_stop_is_not_flown(ports):
    def report(name):
        raw.send_multipart(wire.encode(wire.Telemetry(client=name, name=name, mode="hold")))

    with Model().replicas(ports["replicas"]), link.connect(f"tcp://127.0.0.1:{ports['drones']}") as raw:
        for number in range(MAX_DRONES - 1):
            report(str(number))
        raw.send_multipart(wire.encode(wire.Hello()))  # its reply comes behind them all
        assert link.readable(raw, 10)
        with connect(ports["drones"]) as tried, connect(ports["drones"]) as last:
            tried.check("go")
            time.sleep(IDLE_SECONDS + 0.1)
            for _ in range(2):
                assert last.act(PICTURE, "go").forward == 1.5
            with pytest.raises(ServiceError, match="256 drones"):
                tried.act(PICTURE, "go")


def test_a_silent_server_does_not_hang_the_client():
    with connect(free_port(), timeout=0.3) as client, pytest.raises(ServiceError, match="no answer"):
        client.act(PICTURE, "go")


def test_it_is_ready_only_with_all_four_stages(ports):
    model, url = Model(), f"http://127.0.0.1:{ports['http']}/readyz"
    with model.replicas(ports["replicas"], stages=("depth", "vision", "projector")):
        with connect(ports["drones"], timeout=1) as client, pytest.raises(ServiceError, match="not every stage"):
            client.act(PICTURE, "go")
        with pytest.raises(urllib.error.HTTPError, match="503"):
            urllib.request.urlopen(url)
        with model.replicas(ports["replicas"], stages=("decoder",)), connect(ports["drones"]) as client:
            assert client.act(PICTURE, "go").forward == 1.5
            assert urllib.request.urlopen(url).status == 200


def test_a_late_reply_is_not_taken_for_the_next_frames(ports):
    model, held, release = Model(), threading.Event(), threading.Event()
    with model.replicas(ports["replicas"]), connect(ports["drones"]) as client:
        client.act(PICTURE, "go")
        model.before["decoder"] = lambda: (held.set(), release.wait(5))
        client.submit(PICTURE, "go")
        assert held.wait(5)
        for page in ("metrics", "healthz"):
            assert urllib.request.urlopen(f"http://127.0.0.1:{ports['http']}/{page}").status == 200
        client.reset()
        newer = client.submit(PICTURE + 255, "go", captured=12.5)
        release.set()
        decision = client.poll(5)
        assert (decision.frame, decision.captured, decision.depth.min(), client.drops["late"]) == (newer, 12.5, 1, 1)


def test_an_overtaken_reply_is_dropped_and_counted(ports):
    slow, held, release = Model((0.5, 0, 0, 0)), threading.Event(), threading.Event()
    slow.before["decoder"] = lambda: (held.set(), release.wait(5))
    with slow.replicas(ports["replicas"]), connect(ports["drones"]) as client:
        assert client.card
        with Model().replicas(ports["replicas"], stages=("decoder",)):
            until(lambda: b'replicas{stage="decoder"} 2' in metrics(ports))
            client.submit(PICTURE, "go")
            assert held.wait(5)
            assert client.act(PICTURE, "go").forward == 1.5
            release.set()
            assert client.poll(1) is None
    assert client.drops == {"late": 1}


def test_a_stage_that_fails_drops_one_frame_and_tells_no_secrets(ports):
    model = Model()
    with model.replicas(ports["replicas"]), connect(ports["drones"]) as client:
        model.before["vision"] = lambda: {}["/a/private/path"]
        with pytest.raises(ServiceError, match=r"vision failed; see its log$"):
            client.act(PICTURE, "go")
        model.before.clear()
        assert client.act(PICTURE, "go").forward == 1.5


def test_replicas_and_clients_find_a_restarted_gateway():
    fixed = {"port": free_port(), "replica_port": free_port()}
    with Model().replicas(fixed["replica_port"]), connect(fixed["port"]) as client:
        for _ in range(2):
            with Child(GATEWAY, **fixed) as gateway:
                gateway.ready(30)
                until(lambda: client.submit(PICTURE, "go") and client.poll(0.2))
                gateway.process.kill()


def test_a_client_follows_a_change_of_checkpoint(ports):
    with Model().replicas(ports["replicas"]), connect(ports["drones"]) as client:
        assert client.act(PICTURE, "go").forward == 1.5
        with Model((0.5, 0, 0, 0)).replicas(ports["replicas"], card("second")):
            until(lambda: client.act(PICTURE, "go").forward == 0.5)
            assert client.card.checkpoint == "second"


def test_frames_arrive_intact_over_a_slow_link(ports):
    """They have the checkpoint's size, so that nothing resizes them, and are too large for ZeroMQ to copy."""
    with (
        Model().replicas(ports["replicas"], wire.Card("large", Camera(640, 480), True)),
        closing(Relay(ports["drones"], 1e7)) as relay,
        connect(relay.port) as client,
    ):
        buffer, sent, answers = np.zeros((480, 640, 3), np.uint8), {}, []
        for shade in range(10, 60, 10):
            buffer[:] = shade
            sent[client.submit(buffer, "go")] = shade
        while decision := client.poll(1):
            answers.append(decision)
        assert len(answers) >= 3
        assert all((np.rint(answer.depth * 255.0) == sent[answer.frame]).all() for answer in answers)


def test_only_authorised_keys_get_in_and_nothing_can_be_read_on_the_way(tmp_path, frames):
    for folder, drone in (("ours", "hawk"), ("ours", "kite"), ("theirs", "crow")):
        assert run("keys", tmp_path / folder, "--drone", drone).returncode == 0
    hawk, kite = tmp_path / "ours/hawk.key", tmp_path / "ours/kite.key"
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*.key")} == {0o600}
    assert "never overwritten" in refusal("keys", tmp_path / "ours", "--drone", "hawk")
    with Child(GATEWAY, keys=tmp_path / "ours") as gateway:
        ports = gateway.ready(30)
        (tmp_path / "ours/authorised/kite.public").unlink()
        with Model().replicas(ports["replicas"]), closing(Relay(ports["drones"])) as relay:
            with connect(relay.port, key=hawk, jpeg=True) as client:
                client.submit(frames[0], "go to the secret place")
                assert client.poll(5).action.forward == 1.5
            assert 2000 < len(relay.seen) < 50_000  # a raw frame has 110,592 bytes
            assert b"secret place" not in relay.seen
            for key in (None, kite, tmp_path / "theirs/crow.key"):
                with connect(ports["drones"], key=key, timeout=0.7) as client, pytest.raises(ServiceError):
                    client.act(PICTURE, "go")


@pytest.mark.parametrize(
    ("address", "local"),
    [
        ("tcp://127.0.0.9:1", True),
        ("tcp://localhost:1", True),
        ("tcp://[::1]:1", True),
        ("tcp://0.0.0.0:1", False),
        ("tcp://127.0.0.1.example:1", False),
    ],
)
def test_which_addresses_are_loopback(address, local):
    assert link.is_local(address) == local
