import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from autofly import Guidance
from autofly.errors import InputError
from autofly.evaluation import benchmark, figures
from autofly.images import Camera
from autofly.world import scenes, targets
from autofly.world.look import random_look
from autofly.world.renderer import Renderer
from autofly.world.seeds import Stream
from autofly.world.solids import Body, assemble, rotation
from autofly.world.targets import Target
from autofly_services import sketch
from support.commands import refusal, result


def pair(left, right, ahead=8.0):
    rng = np.random.default_rng(3)
    bodies = [
        Body(targets.build(rng, Target(*name.split())), ahead, side, 2.2) for name, side in ((left, -3.5), (right, 3.5))
    ]
    renderer = Renderer(random_look(rng, scenes.GRASS, False), rng)
    return renderer.render(assemble(bodies), np.array([0, 0, 2.0]), rotation(0.0, -0.05, 0.0), Camera(640, 480)).rgb


@pytest.mark.parametrize(
    ("text", "wanted", "other"),
    [
        ("fly to the red car", "red car", "blue car"),
        ("FLY TO THE RED CAR!", "red car", "red sofa"),
        ("avoid the trees and go to the grey chair", "grey chair", "yellow chair"),
        ("Could you head over to that crimson automobile, please?", "red car", "green car"),
        ("find the purple couch", "purple sofa", "purple duck"),
        ("dodge the blue pillars and reach the yellow bus", "yellow bus", "blue bus"),
        ("go to the blue truck, not the white one", "blue truck", "white truck"),
        ("the elephant", "pink elephant", "pink tent"),
        ("approach the tent that is orange", "orange tent", "green tent"),
    ],
)
def test_it_turns_to_what_is_named(policy, text, wanted, other):
    for picture, side in ((pair(wanted, other), -1), (pair(other, wanted), 1)):
        policy.reset()
        action = policy.act(picture, text, Guidance(0.0, 15.0))
        assert action.status == "target_seen"
        assert action.yaw_rate * side > 0


def test_what_is_not_there_is_not_seen(policy):
    for text in ("fly to the yellow duck", "fly to the red piano"):
        assert policy.act(pair("red car", "blue bus"), text, Guidance(0.0, 15.0)).status == "searching"


@pytest.mark.parametrize("bearing", [-2.0, -0.7, 0.7, 2.0])
@pytest.mark.parametrize("distance", [None, 40.0])
def test_guidance_is_clockwise(policy, bearing, distance):
    open_field = pair("red car", "blue bus", ahead=-20)
    assert policy.act(open_field, "the dog", Guidance(bearing, distance)).yaw_rate * np.sign(bearing) > 0.3


def test_a_mission_has_a_memory_that_a_reset_or_a_new_instruction_clears(policy, frames):
    def actions(text):
        return [policy.act(frame, text, Guidance(0.4, 14.0)) for frame in frames]

    fresh = actions("the red car")
    assert actions("the red car") != fresh
    policy.reset()
    assert actions("the red car") == fresh
    actions("the green tent")
    assert actions("the red car") == fresh


@pytest.mark.parametrize("text", ["", " \n", "?!", None, "car " * 65, "x" * 1001, "飞向红色汽车"])
def test_an_unusable_instruction_is_refused(policy, frames, text):
    with pytest.raises(InputError):
        policy.act(frames[0], text)


def test_the_shipped_checkpoint_flies_and_reads():
    def summary(**options):
        trial = benchmark.Trial(episodes=12, stream=Stream.VALIDATION, seed=1, **options)
        return figures.summarise(list(benchmark.run(trial, workers=2)))

    assert summary()["stop_sr"] >= 70
    swapped = summary(swap_instruction=True)
    assert swapped["stop_sr"] <= 10
    assert swapped["sr"] <= 20  # on its way along the row it may face the unnamed object too


def test_it_needs_neither_torch_nor_ray_nor_the_simulator():
    code = "import sys, autofly; autofly.Policy.load(); print(*{'torch', 'ray', 'numba', 'zmq'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_act_draws_where_it_sees_the_target(tmp_path):
    Image.fromarray(pair("red car", "blue bus")).save(frame := tmp_path / "frame.png")
    action = result("act", frame, "the blue bus", "--checkpoint", "nano", "--picture", tmp_path / "why.png")
    assert action["status"] == "target_seen"
    marked = np.flatnonzero((np.array(Image.open(tmp_path / "why.png"))[0] == sketch.MARK).all(1))
    assert marked.mean() == pytest.approx(256 + 256 * 3.5 / 8, abs=30)
    assert "a new .png" in refusal("act", frame, "the blue bus", "--picture", frame)
