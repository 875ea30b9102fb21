"""The shipped `small`, with the real SigLIP."""

import csv
import os
import subprocess
import sys
from dataclasses import replace
from itertools import chain

import numpy as np
import onnx
import pytest
import torch
import transformers as hf
from PIL import Image

from autofly import Client, Guidance, Odometry, Policy, images, loading, pulled
from autofly.checkpoint import Checkpoint
from autofly.control import HOVER, Action
from autofly.errors import CheckpointError, InputError
from autofly.model import seeking
from autofly.model.action_tokens import Prediction
from autofly.model.backbones import Preprocessing
from autofly.model.grounder import RIVALS
from autofly.model.memory import Situation
from autofly.model.sources import Source
from autofly.processes import Child
from autofly.world import episodes, language, open_objects, targets
from autofly.world.seeds import Stream
from support import backbones, photographs
from support.commands import refusal, result

SMALL = Checkpoint.open("small")


@pytest.fixture(scope="module")
def small():
    assert len(result("pull", "small", timeout=900)["backbones"]) == 3
    return Policy.load("small")


def test_it_turns_to_what_is_named_in_photographs(small, data):
    rates = np.array([list(photographs.turns(small, *case)) for case in photographs.cases(data)])
    assert len(rates) >= 30
    assert (rates > 0).all(1).mean() >= 0.85
    assert (rates > 0.05).mean() >= 0.85
    assert (rates > 0.05).all(1).mean() >= 0.8


@pytest.mark.parametrize("text", ["лети к машине", "找到红色的车", "fly to the \u03b4\u03ad\u03bd\u03c4\u03c1\u03bf"])
def test_a_name_in_another_script_is_refused(small, text):
    with pytest.raises(InputError, match="reads English"):
        small.check(text)
    small.check("FLY TO THE CAF\u00c9 \U0001f681")


def test_once_pulled_it_runs_offline_and_without_torch(small):
    code = (
        "import sys, numpy, autofly; sys.modules['torch'] = sys.modules['huggingface_hub'] = None;"
        "print(autofly.Policy.load('small').act(numpy.zeros((9, 16, 3), 'u1'), 'the fountain').status)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "searching\n"


def test_served_it_acts_as_it_does_here(small, frames):
    with (
        Child("autofly_services.solo:serve", checkpoint="small", lease=30) as child,
        Client(f"tcp://127.0.0.1:{child.ready(120)['drones']}", timeout=30) as client,
    ):
        assert (client.card.open_vocabulary, client.card.real_depth) == (True, True)
        for policy in (small, client):
            policy.check("the tree")
        here, served = ([one.act(rgb, "the tree", Guidance(0.2, 9.0)) for rgb in frames] for one in (small, client))
    assert here == served


def test_siglip_gets_the_ids_and_the_pixels_that_its_own_processor_gives(frames):
    source, seen = Source.of(SMALL.config.grounding.siglip), {}
    seeker = seeking.Seeker(lambda _: lambda **inputs: seen.update(inputs) or [None], SMALL.config, SMALL.tokenizer())
    theirs = hf.AutoTokenizer.from_pretrained(source.name, revision=source.revision)
    for phrase in ("fire hydrant", "man with camera", "caf\u00e9 42", "very " * 80):
        seeker.embed(phrase)
        wanted = theirs(seeking.CAPTION.format(phrase), padding="max_length", truncation=True).input_ids
        assert seen["ids"].tolist() == wanted
    image, camera = images.fit(frames[0], SMALL.config.camera), SMALL.config.camera
    processor = hf.AutoImageProcessor.from_pretrained(source.name, revision=source.revision)
    ours = Preprocessing(camera, source.input(image.shape[:2]))(torch.from_numpy(image)[None])
    torch.testing.assert_close(ours, processor(image, do_resize=False, return_tensors="pt").pixel_values)


def test_far_from_the_goal_it_looks_once_a_second():
    def looks(distance):
        memory, count = np.zeros(0), 0
        for step in range(20):
            situation = Situation.recall(
                SMALL.config, memory, Guidance(0, distance), Odometry(0.1 + step / 5, 0, 0, 2, 0)
            )
            count, (_, memory) = count + situation.looks, situation.conclude(Prediction(HOVER))
        return count

    assert [looks(40.0), looks(10.0), looks(None)] == [4, 20, 20]


def test_depth_anything_is_pulled_and_held_to_its_reference(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    opened = Checkpoint.open(backbones.small_with(backbones.write(tmp_path / "parts") / "depth", tmp_path / "small"))
    assert not opened.card().real_depth  # it is not a published model
    loading.load(opened, names=["depth"])
    file = pulled.fetch(opened.config, "depth") / "reference.npz"
    operators = [node.op_type for node in onnx.load(file.with_name("depth.int8.onnx")).graph.node]
    places = [place for place, name in enumerate(operators) if name == "Conv"]
    assert "QuantizeLinear" in operators
    assert "QuantizeLinear" not in operators[: places[0]] + operators[places[-1] :]  # pixels and depths stay exact
    stored = dict(np.load(file))
    np.savez(file, **stored | {"depth": stored["depth"][:, ::-1]})
    with pytest.raises(CheckpointError, match="refused"):
        loading.load(opened, names=["depth"])


def test_a_download_that_fails_is_an_error_and_nothing_stands_in(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    line = refusal("pull", "small", "--depth", "depth-anything", env=offline, progress=True)
    assert "Depth-Anything-V2-Small-hf could not be loaded" in line
    assert "--depth small" in line
    assert not list(tmp_path.glob("autofly/backbones/*"))


def test_no_training_shows_or_names_what_the_open_suite_holds():
    names = set(open_objects.SHAPES)
    known = {*RIVALS, *Checkpoint.open("nano").tokenizer().get_vocab(), *chain(*language.CATEGORY_WORDS.values())}
    assert len(names) >= 10
    assert not names & (known | set(targets.CATEGORIES))
    assert not {one.category for one in (*episodes.TRAINING.targets, *episodes.TRAINING.distractors)} & names
    for index in range(4):
        objects = episodes.draw(episodes.SUITES["open"], Stream.VALIDATION, 0, index).scene.objects
        assert {one.category for one in objects} <= names
        assert (objects[1].colour, objects[2].category) == (objects[0].colour, objects[0].category)


@pytest.mark.parametrize(("speed", "confidence", "faces"), [(0, 0, True), (1, 0, False), (0, 0.9, False)])
def test_only_a_standing_drone_that_is_unsure_turns_to_face_a_sighting(speed, confidence, faces):
    now = Situation.recall(SMALL.config, np.zeros(0), None, None)
    now = replace(now, memory=now.memory._replace(forward=speed, confidence=confidence))
    around = Action(1.0, -0.4, 0.0, "target_seen")
    judged = now.judged(Prediction(around, Guidance(0.6, 9.0))).action
    assert judged == (replace(around, forward=0.0, yaw_rate=1.0) if faces else around)


def test_act_defaults_to_small(small, frames, tmp_path):
    Image.fromarray(frames[0]).save(tmp_path / "frame.png")
    small.reset()
    assert result("act", tmp_path / "frame.png", "the fountain") == vars(small.act(frames[0], "the fountain"))


def test_it_slows_or_turns_before_real_obstacles(small, data):
    """The labels are those of the Zurich Bicycle data set's authors. Every second frame is used."""
    with (data / "collision/labels.csv").open() as file:
        rows = list(csv.DictReader(file))[::2]
    actions = []
    for row in rows:
        small.reset()
        actions.append(small.act(images.read(data / "collision" / row["file"]), "fly forward", Guidance(0.0, 40.0)))
    is_collision = np.array([row["collision"] == "1" for row in rows])
    speeds = np.array([action.forward for action in actions])
    scores = np.abs([action.yaw_rate for action in actions]) - speeds
    assert speeds[~is_collision].mean() >= 1.5
    assert np.mean(np.sign(scores[is_collision, None] - scores[~is_collision]) + 1) / 2 >= 0.78  # the AUC
