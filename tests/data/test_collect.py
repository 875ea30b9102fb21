import subprocess
import threading

import numpy as np
import pytest

from autofly.control import STATUSES
from autofly.data import collect
from autofly.data.dataset import DataSet
from autofly.data.flight import ACTION, STATE, STATUS, TARGET
from autofly.images import Camera
from autofly.world.seeds import Stream
from autofly.world.venue import Venue
from support.commands import AUTOFLY, isolated, refusal, result, running, until
from support.flights import episodes_in

SMALL = ["--resolution", "128x72", "--suite", "pillars"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.long
def test_a_killed_collection_keeps_its_episodes_and_ends_as_one_on_ray_does(tmp_path):
    command = ["collect", tmp_path / "killed", "--episodes", 5, *SMALL, "--workers", 1]
    with running(AUTOFLY, *command) as process:
        until(lambda: episodes_in(tmp_path / "killed"), 120)
        process.kill()
    kept = len(DataSet(tmp_path / "killed").checked())
    assert result(*command)["added"] == 5 - kept > 0
    assert "other settings (seed;" in refusal(*command, "--seed", 1, progress=True)
    on_ray = isolated(AUTOFLY, "collect", tmp_path / "ray", "--episodes", 5, *SMALL, "--ray", "local")
    subprocess.run(on_ray, check=True, timeout=400)
    assert contents(tmp_path / "ray") == contents(tmp_path / "killed")

    for flight in DataSet(tmp_path / "ray"):
        bearing, distance, left, right = flight.columns[TARGET][-1]
        assert left < bearing < right
        assert 3 < distance < 5
        assert STATUSES[int(flight.columns[STATUS][-1, 0])] == "arrived"
        assert 50 < flight.first_seen < len(flight)
        assert flight.columns[STATE][:, 3:5].std(0).min() > 0.005
    summary = result("data", "report", tmp_path / "ray")
    assert 55 < summary["path_metres"] < 100
    assert summary["obstacle_encounters"] > 8
    assert 0.6 < summary["phases"]["avoiding"] < 0.9


def test_dagger_follows_the_policy_and_keeps_the_experts_actions():
    taught, flown = (
        collect.fly(collect.Plan(Venue("pillars", nearby=True), flyer, 0, Camera(256, 144)), 0).flight
        for flyer in ("expert", "dagger")
    )
    np.testing.assert_array_equal(taught.columns[ACTION][0], flown.columns[ACTION][0])
    assert not np.array_equal(taught.columns[STATE][:9], flown.columns[STATE][:9])


def test_a_person_flies_with_the_keys(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    from autofly.data.keyboard import Keyboard, pygame

    def press(key, kind=pygame.KEYDOWN):
        pygame.event.post(pygame.event.Event(kind, key=key))

    keyboard = Keyboard()
    with Venue().open(Stream.VALIDATION, 0, 0) as world:
        view = world.view(Camera(320, 240))

    def step():
        return tuple(vars(keyboard(view.rgb, "the red car", world.guidance)).values())

    (later := threading.Timer(0.7, press, [pygame.K_UP])).start()
    assert step() == (2.0, 0.0, 0.0, "searching")  # it waited for the first key
    later.join()
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)[:720]
    np.testing.assert_allclose(shown.mean((0, 1)), view.rgb.mean((0, 1)), atol=4)
    for key, kind in ((pygame.K_RIGHT, pygame.KEYDOWN), (pygame.K_w, pygame.KEYDOWN), (pygame.K_w, pygame.KEYUP)):
        press(key, kind)
    assert [step()[:3], step()[:3]] == [(2.0, 1.0, 1.0), (2.0, 1.0, 0.0)]
    press(pygame.K_RETURN)
    assert step() == (0.0, 0.0, 0.0, "arrived")
    press(pygame.K_ESCAPE)
    with pytest.raises(KeyboardInterrupt):
        step()


def test_an_agent_trains_goes_on_and_flies(tmp_path):
    from autofly.data.agent import WEIGHTS, Agent
    from autofly.training import sac

    def train(steps):
        outcome = sac.train(tmp_path, Venue("pillars"), 0, sac.Goal(steps=steps, episodes=1))
        return outcome["steps"], (tmp_path / sac.LATEST).read_bytes()

    first, again, more = train(200), train(200), train(300)
    assert first == again
    assert (more[0] > 200, more[1] != first[1], (tmp_path / WEIGHTS).exists()) == (True, True, True)
    with Venue("pillars").open(Stream.VALIDATION, 0, 0) as world:
        assert 0 <= Agent.load(tmp_path)(world).forward <= 2
