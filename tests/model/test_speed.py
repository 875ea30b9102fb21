import numpy as np
import pytest

from autofly import Client, reference
from autofly.checkpoint import WEIGHTS, Checkpoint
from autofly.model.network import Network
from autofly.speed import baselines, fleet, gpu, timing

NANO = Checkpoint.open("nano")


def test_the_baselines_run_the_checkpoints_own_network():
    ways = baselines.Baselines(Network.load(NANO), NANO.tokenizer(), "cpu").ways
    plain, eager = (reference.probe(ways[way], NANO.config)["logits"] for way in ("plain", "eager"))
    np.testing.assert_allclose(eager, reference.read(NANO)["logits"], atol=0.1)
    assert plain.shape == eager.shape
    np.testing.assert_allclose(plain[:, 0], eager[:, 0], atol=1e-3)


@pytest.mark.parametrize("fused", [False, True])
def test_the_gpu_script_runs_as_far_as_a_processor_allows(fused):
    timed = gpu.measure(Network.load(NANO), NANO, "cpu", frames=2, fused=fused)
    assert list(timed["latency_ms"]) == ["plain", "eager", "cached", "tuned"]
    assert timed["gains"]["eager"] == pytest.approx(timed["plain_ms"] / timed["eager_ms"], abs=0.01)
    assert 0.2 < timed["floor"]["gigaflops"] < 0.5
    assert timed["floor"]["weights_mb"] == pytest.approx(len(NANO.read(WEIGHTS)) / 1e6, rel=0.1)


def test_overhead_leaves_out_only_the_critical_path():
    stages = {"resize": 1, "depth": 2, "vision": 3, "projector": 4, "decoder": 5}
    assert timing.Sample("served", 20, stages).overhead == 7


def test_a_fleet_counts_each_answer_once(solo, client, frames):
    with Client(f"tcp://127.0.0.1:{solo['drones']}") as other:
        flown = fleet.fly([client, other], frames, 1)
    assert 0 < flown["answered"] <= 100
    assert flown["actions_per_second"] == pytest.approx(2 * fleet.RATE * flown["answered"] / 100, abs=0.1)
