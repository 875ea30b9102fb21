import socket

import pytest
from pyproj import Geod

from autofly.world.seeds import Stream
from autofly.world.venue import Venue
from support.autopilot import Autopilot
from support.commands import free_port, refusal, result

COURT = (42.299613, -71.139623)
EARTH = Geod(ellps="WGS84")


@pytest.mark.long
def test_from_a_real_map_to_a_flight_of_300_m_that_ends_at_a_stand_off(data, simulator, tmp_path):
    north, east = Venue().episode(Stream.BENCHMARK, 0, 2).scene.start
    outward = (180 * (north < 0)) if abs(north) > abs(east) else (90 + 180 * (east < 0))  # the scene is only 70 m wide
    home = EARTH.fwd(*COURT[::-1], outward + 180, 345)[1::-1]
    options = [
        "--map",
        data / "overhead" / "22978945_15.tif",
        "--start",
        "{},{}".format(*home),
        "--heading",
        outward - 90,
    ]
    found = result("dialog", "At 3 o'clock, 350 m away. It's the green tennis court.", *options, cwd=tmp_path)
    assert EARTH.inv(found["longitude"], found["latitude"], *COURT[::-1])[2] < 10

    port = free_port(socket.SOCK_DGRAM)
    fly = [
        "fly",
        "--to",
        found["geojson"],
        "--pick",
        "A",
        "--airsim",
        simulator[0],
        "--vehicle",
        "mavlink",
        "--simulated",
        "--engage",
    ]
    fly += ["--mavlink", f"udpin:127.0.0.1:{port}"]
    with Autopilot("px4", port, simulator[0], home=home) as autopilot:
        assert "outside the geofence" in refusal(*fly, cwd=tmp_path, progress=True)
        assert result(*fly, "--fence", 400, cwd=tmp_path, timeout=400)["outcome"] == "position_reached"
    assert autopilot.mode == "hold"
    assert EARTH.inv(*home[::-1], *autopilot.fix[::-1])[2] > 300
    assert 20 < EARTH.inv(*COURT[::-1], *autopilot.fix[::-1])[2] < 45
