import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from autofly import Client, Policy
from autofly.images import Camera
from autofly.processes import Child
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Other people's real files."""
    folder = os.environ.get("AUTOFLY_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AUTOFLY_TEST_DATA does not name the folder of real sample files")
    return Path(folder)


@pytest.fixture
def policy():
    return Policy.load("nano")


@pytest.fixture(scope="session")
def frames():
    """Raw 640x480 pictures of four scenes."""
    drawn = (episodes.draw(episodes.SUITES["seen"], Stream.VALIDATION, 0, index) for index in range(4))
    return [Simulation(episode).view(Camera(640, 480)).rgb for episode in drawn]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def simulator():
    """The address of a simulator that runs in real time, and its mission."""
    with Child("autofly_services.simulator.server:serve", episode=2, size=(320, 240)) as child:
        mission = child.ready(120)
        yield f"127.0.0.1:{mission['port']}", mission


@pytest.fixture(scope="session")
def solo():
    """The ports of a real gateway with `nano`'s four stages, without Ray."""
    with Child("autofly_services.solo:serve", checkpoint="nano", http_port=0) as child:
        yield child.ready(60)


@pytest.fixture
def client(solo):
    with Client(f"tcp://127.0.0.1:{solo['drones']}") as connected:
        yield connected
