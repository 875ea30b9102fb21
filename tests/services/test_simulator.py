import json
import math
import os
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from autofly import images
from autofly.control import wrap
from autofly.errors import ServiceError
from autofly.flight.airsim_rpc import Connection
from support.commands import result

OFFICIAL = os.environ.get("AUTOFLY_AIRSIM_PYTHON", "")


@pytest.mark.skipif(not OFFICIAL, reason="AUTOFLY_AIRSIM_PYTHON is not set; `make test` sets it")
def test_the_official_client_flies_it(simulator, tmp_path):
    script, port = Path(__file__).with_name("official_client.py"), str(simulator[1]["port"])
    seen = json.loads(subprocess.check_output([OFFICIAL, script, port], cwd=tmp_path, timeout=120).splitlines()[-1])
    start, airborne, ahead, turned = (np.array(seen[name]) for name in ("start", "airborne", "ahead", "turned"))
    assert (start[4], airborne[4], seen["landed"][4]) == (0, 1, 0)
    assert airborne[2] == pytest.approx(-2, abs=0.3)
    north, east, down = (ahead - airborne)[:3]
    assert (wrap(math.atan2(east, north) - start[3]), math.hypot(north, east)) == pytest.approx((0, 1.2), abs=0.35)
    assert down < -0.3
    assert math.degrees(wrap(turned[3] - ahead[3])) == pytest.approx(41, abs=5)
    np.testing.assert_array_equal(np.load(tmp_path / "scene.npy")[..., ::-1], images.read(tmp_path / "scene.png"))
    assert seen["depth"][0] == 320 * 240
    assert 0.3 < seen["depth"][1] < 5
    assert (seen["fov"], seen["unknown"], seen["collisions"]) == (90, True, [False, True])
    assert seen["reset"] == [*seen["start"], False]


def test_a_wrong_call_gets_rpclibs_error_and_the_simulator_goes_on(simulator):
    with closing(Connection(simulator[0])) as sim:
        for call, error in [
            (("explode",), "could not find function"),
            (("ping", 1), "Expected: 0, got: 1"),
            (("takeoff", 5, "Drone9"), "no vehicle"),
            (("moveByVelocity", math.nan, 0, 0, 1, 0, {"is_rate": True, "yaw_or_rate": 0}, ""), "not finite"),
            (("simGetImages", [{}], "", False), "threw an exception"),
            (("simGetImages", [{}] * 17, "", False), "at most 16 images"),
        ]:
            with pytest.raises(ServiceError, match=error):
                sim.call(*call)
        sim.call("simContinueForTime", 0.1)
        before = sim.call("getMultirotorState", "")["timestamp"]
        sim.call("simContinueForTime", 0.2)
        assert sim.call("getMultirotorState", "")["timestamp"] - before == pytest.approx(0.2e9)


@pytest.mark.long
def test_fly_stops_by_itself_at_the_target_and_lands(simulator):
    address, mission = simulator
    flown = result(
        "fly", mission["instruction"], "--camera", "airsim", "--vehicle", "airsim", "--airsim", address, "--land"
    )
    assert flown["outcome"] == "arrived"
    assert flown["frames"] > 100
    with closing(Connection(address)) as sim:
        assert sim.call("autoflyScore", True)["success"]
        assert sim.call("getMultirotorState", "")["landed_state"] == 0
