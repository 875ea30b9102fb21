import math
from itertools import combinations

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from autofly.control import HOVER, Action
from autofly.evaluation import benchmark, figures
from autofly.images import Camera
from autofly.world import episodes, language, scenes, targets
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation


def episode(index=0, suite="seen", stream=Stream.BENCHMARK):
    return episodes.draw(episodes.suite_named(suite), stream, 0, index)


def test_the_papers_counts_and_what_is_held_out():
    assert [len(group) for group in (scenes.SEEN, scenes.UNSEEN, scenes.HARD)] == [10, 2, 3]
    assert (len(set(targets.SEEN)), len(set(targets.UNSEEN))) == (50, 10)
    assert set(targets.SEEN) <= set(episodes.TRAINING.targets)
    assert not set(targets.UNSEEN) & set(episodes.TRAINING.targets)
    seen, unseen = (
        {kind for recipe in group.values() for kind in recipe.counts} for group in (scenes.SEEN, scenes.UNSEEN)
    )
    assert not seen & unseen
    assert len({episode(stream=stream).scene.start for stream in Stream}) == len(Stream)


@pytest.mark.parametrize("name", scenes.RECIPES)
def test_every_layout_keeps_the_benchmarks_definitions(name):
    for index in range(3):
        drawn = episode(index, name)
        scene, (target, *distractors) = drawn.scene, drawn.scene.objects
        assert 3 <= len(set(distractors) - {target}) == len(distractors) <= 5
        assert sum(other.colour == target.colour for other in distractors) == 1
        assert sum(other.category == target.category for other in distractors) == 1
        assert all(math.dist(a, b) > 5 for a, b in combinations(scene.centres[:, :2], 2))
        assert all(31 <= abs(centre).max() <= 35 for centre in scene.centres[:, :2])
        assert math.dist(scene.goal, scene.centres[:, :2].mean(0)) <= 6
        assert drawn.time_limit == pytest.approx(3 * drawn.optimal_length / 2)
        assert any(word in drawn.instruction for word in language.CATEGORY_WORDS[target.category])


def test_a_seed_repeats_a_flight_to_the_pixel():
    def flown():
        world = Simulation(episode(4, "moving-obstacles"))
        for _ in range(5):
            world.fly(Action(1.0, 0.3, 0.1))
        assert (world.solids["centre"] != world.scene.solids["centre"]).any()
        return world.view(Camera(96, 64)).rgb, world.drone.position

    for first, second in zip(flown(), flown(), strict=True):
        np.testing.assert_array_equal(first, second)


def test_the_drone_lags_tilts_drifts_and_stops_at_the_ceiling():
    drone = Simulation(episode()).drone
    drone.heading = 0.0
    drone.step(np.array([2.0, 0, 0]), 0.0, 0.05)
    assert 0 < drone.velocity[0] <= 0.2
    assert drone.pitch < 0
    for _ in range(600):
        drone.step(np.array([2.0, 0, 1]), 0.0, 0.05)
        assert drone.position[2] <= scenes.CEILING
    assert drone.velocity[0] == pytest.approx(2, abs=0.4)
    assert 0.01 < math.dist((drone.odometry.north, drone.odometry.east), drone.position[:2]) < 4


@pytest.mark.parametrize(
    ("away", "degrees", "success"), [(4.9, 14, True), (4.9, -14, True), (5.1, 0, False), (4.9, 16, False)]
)
def test_success_is_within_five_metres_and_fifteen_degrees(away, degrees, success):
    world = Simulation(episode())
    world.drone.place(world.scene.centres[0] - (away, 0, 0), math.radians(degrees))
    assert world.at_target == success


def test_a_collision_before_the_target_fails_the_episode():
    world = Simulation(episode())
    world.fly(Action(climb=-1.0), seconds=5)
    assert world.collided
    centre = world.scene.centres[0]
    world.drone.place(
        np.array([*centre[:2] * (1 + 4 / np.linalg.norm(centre[:2])), 2]), math.atan2(-centre[1], -centre[0])
    )
    world.fly(HOVER)
    assert world.at_target
    assert not world.score(declared_arrival=True).success


def test_the_world_is_hard_but_can_be_flown():
    def summary(baseline, count):
        return figures.summarise(list(benchmark.run(benchmark.Trial(episodes=count, baseline=baseline), workers=1)))

    expert = summary("expert", 10)
    assert expert["stop_sr"] >= 90
    assert expert["obstacle_encounters"] >= 10
    assert summary("straight", 40)["sr"] <= 10
    assert summary("hover", 2)["sr"] == 0


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasium_accepts_the_environment():
    env = gymnasium.make("autofly.world.env:AutoFly-v0")
    check_env(env.unwrapped)
    env.reset(seed=1)
    steps = [env.step(np.float32([0, 0, -1]))]
    while not steps[-1][2]:
        steps.append(env.step(np.float32([0, 0, -1])))
    assert steps[-1][4]["collision"]
    assert steps[-1][1] < -9


@pytest.mark.parametrize("index", range(4))
def test_flying_round_the_outside_is_no_success(index):
    world = Simulation(episode(index))
    side = np.eye(3)[world.scene.side_axis]
    assert abs(world.scene.start[1 - world.scene.side_axis]) == pytest.approx(33)
    world.drone.place(36 * side + (0, 0, 2) + 40 * side[[1, 0, 2]], 0.0)
    world.fly(HOVER)
    centre = world.scene.centres[0]
    world.drone.place(
        np.array([*centre[:2] * (1 + 4 / np.linalg.norm(centre[:2])), 2]), math.atan2(-centre[1], -centre[0])
    )
    world.fly(HOVER)
    assert (world.at_target, world.collided, world.score(True).success) == (True, False, False)
