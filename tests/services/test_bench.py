import pytest

from support.commands import result


@pytest.mark.long
def test_it_times_every_way_and_a_fleet():
    timed = result("bench", "--frames", 5, "--drones", 2, "--seconds", 2)
    assert timed["speedup"] == pytest.approx(timed["plain_ms"] / timed["tuned_ms"], abs=0.01)
    assert 0 < timed["overhead_ms"] < timed["served_ms"]
    assert set(timed["stage_ms"]["eager"]) == {"resize", "depth", "vision", "projector", "decoder"}
    assert 0 < timed["fleet"]["answered"] <= 100
