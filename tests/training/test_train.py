import json
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from autofly import Guidance, Policy
from autofly.checkpoint import Checkpoint
from autofly.errors import InputError
from autofly.model.network import Network
from autofly.training import imitation, loop, recipe, store
from support.commands import AUTOFLY, isolated, refusal, result
from support.flights import arc, picture, write

CONFIG = Checkpoint.open("nano").config
TINY = ["--budget", "0.0004", "--workers", "1"]


@pytest.mark.long
@pytest.mark.parametrize("name", ["nano-whole", "paper-recipe"])
def test_a_recipe_gives_a_checkpoint_that_flies(name, tmp_path, frames):
    command = ["train", "--out", tmp_path / "a run", "--config", name, *TINY]
    folder = result(*command, timeout=900)["checkpoint"]
    assert set(Checkpoint.open(folder).config.switches.model_dump().values()) == {name == "nano-whole"}
    action = Policy.load(folder).act(frames[0], "the red car", Guidance(0.0, 30.0))
    assert 0 <= action.forward <= 2
    assert name == "nano-whole" or action.status == "searching"
    assert "other settings (seed;" in refusal(*command, "--seed", "1")


@pytest.mark.long
def test_two_processes_learn_from_pictures_words_and_actions_alone(tmp_path):
    told = {"circle the hydrant": (0.5, 0.8, 0.0), "circle the postbox": (0.5, -0.8, 0.0)}
    data = write(tmp_path / "data", [arc(text, 8, action, state=False) for text, action in [*told.items()] * 3])
    (tmp_path / "mine.yaml").write_text("extends: fine-tune\nbatch: 8\nvalidation_episodes: 0\n")
    with (tmp_path / "mine.yaml").open("a") as file:
        file.write("rounds: [{episodes: 0, steps: 150, rate: 0.003}]\n")
    launcher = [Path(AUTOFLY).with_name("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1", "--no-python"]
    command = ["train", "--out", tmp_path / "run", "--config", tmp_path / "mine.yaml", "--data", f"{data}:1", "--json"]
    output = subprocess.check_output(
        isolated("env", "GLOO_SOCKET_IFNAME=lo", *launcher, AUTOFLY, *command), timeout=900
    )
    policy = Policy.load(json.loads(output)["checkpoint"])
    for text, action in told.items():
        flown = policy.act(picture(2), text, Guidance(0.0))  # forward and climb never vary in the data
        assert (flown.forward, flown.yaw_rate, flown.climb) == pytest.approx(action, abs=0.3)
    board = EventAccumulator(str(tmp_path / "run/tensorboard/policy-1")).Reload()
    assert board.Scalars("validation/yaw_rate")[-1].step == 150


def test_a_folder_with_other_things_in_it_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert "choose a new folder" in refusal("train", "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("extends: nano\nrebalanse: 0", "did you mean rebalance"),
        ("extend: nano", "did you mean extends"),
        ("extends: nano\nrounds: [{episodes: 1, step: 1, rate: 1}]", r"rounds\.0: .* did you mean steps"),
        ("extends: nano\nseed: 1\nseed: 2", "'seed' stands twice"),
        ("extends: nano\nseed: 2024-13-01", "not valid YAML"),
        ("extends: nanno", "no recipe 'nanno'"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: fine-tune\ndata: [{path: a, share: 0.7}, {path: b, share: 0.7}]", "more than 1"),
        ("extends: fine-tune\ndepth_fusion: none", "keeps its own"),
        ("extends: nano\nperception: [{depth_steps: 1, vision_steps: 1, rate: 0.1}]", "nano-whole"),
        ("extends: base\ncamera: [256, 120]", "divide by 16"),
        ("rounds: [", "not valid YAML"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        recipe.load(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_as_windows_saves_it_is_read_or_the_cause_is_named(tmp_path, encoding):
    (file := tmp_path / "my recipe.yaml").write_text("extends: nano\nseed: 7  # café\n", encoding, newline="\r\n")
    if encoding == "cp1252":
        with pytest.raises(InputError, match="not UTF-8"):
            recipe.load(str(file))
    else:
        assert recipe.load(str(file)) == recipe.load("nano", seed=7)


def test_the_papers_recipe_has_nanos_steps():
    ours, theirs = (sum(plan.steps for plan in recipe.load(name).rounds) for name in ("nano", "paper-recipe"))
    assert ours == theirs


@pytest.mark.parametrize(
    "name", ["no-depth", "encoder-on-depth", "no-rebalancing", "separate-projectors", "direct-depth"]
)
def test_an_ablation_changes_one_thing_and_uses_depth_unless_it_says_not(name):
    base, plan = recipe.load("ablation"), recipe.load(name)
    assert sum(value != getattr(base, key) for key, value in plan) == 1
    projector = Network(CONFIG.model_copy(update={"depth_fusion": plan.depth_fusion})).projector.train()
    vision = torch.rand(1, CONFIG.columns, CONFIG.vision_width)
    near, far = (projector(torch.full((1, 36, 64), value), vision) for value in (0.9, 0.1))
    assert torch.equal(near, far) == (name == "no-depth")


def stored(folder, episodes, **values):
    rng = np.random.default_rng(0)
    for index in range(episodes):
        frames = [
            {"depth": rng.random((36, 64)), "named": -1, "shown": -1, "words": [0] * 63 + [1, 9], "seeking": step >= 30}
            | values
            for step in range(40)
        ]
        store.save(store.file_of(folder, index), CONFIG, frames)
    return sorted(folder.iterdir())


def test_batches_keep_the_shares_of_their_sources_and_of_the_phases(tmp_path, rng):
    sim, real = (stored(tmp_path / str(mark), 30, forward=mark) for mark in (0, 1))
    batch = store.mix([(store.Store(sim, CONFIG, 1.0), 0.8), (store.Store(real, CONFIG, 0.0), 0.2)], rng, 5000)
    is_real = batch["forward"] == 1
    shares = is_real.mean(), batch["seeking"][~is_real].mean(), batch["seeking"][is_real].mean()
    assert shares == pytest.approx((0.2, 0.25, 0.5), abs=0.04)


@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("phases", [{}, {"seeking": False}])
def test_rebalancing_leaves_no_episode_out(tmp_path, rng, alpha, phases):
    files = [stored(tmp_path / str(mark), 1, forward=mark, **phases)[0] for mark in range(8)]
    assert set(store.Store(files, CONFIG, alpha).draw(rng, 300)["forward"]) == set(range(8))


def test_memory_does_not_grow_with_the_frames(tmp_path, rng):
    def peak(files):
        tracemalloc.start()
        imitation.draw_batch([(store.Store(files, CONFIG, 0.0), 1.0)], None, CONFIG, 64, rng)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    files = stored(tmp_path, 200)
    assert peak(files) < 1.1 * peak(files[:20])


@pytest.mark.parametrize("muon", [True, False])
def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, monkeypatch, muon):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    frames = [(store.Store(stored(tmp_path / "frames", 3), CONFIG, 1.0), 1.0)]

    def train(name, stop=None, depth_rate=None):
        def batches_from(first, _rank):
            for step in range(first, 99):
                if step == stop:
                    raise KeyboardInterrupt
                yield imitation.draw_batch(frames, None, CONFIG, 4, np.random.default_rng(step))

        torch.manual_seed(0)
        learner = imitation.Learner(Network(CONFIG), auxiliary=True)
        loop.optimise(loop.engine(), learner, batches_from, loop.Schedule(5, 1e-3, depth_rate, muon), tmp_path / name)
        return learner.state_dict()

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", stop=3)
    whole = train("whole.pt")
    torch.testing.assert_close(train("broken.pt", stop=0), whole, rtol=0, atol=0)
    start, key = train("frozen.pt", depth_rate=1e-12), "projector.depth_projector.embed.weight"
    torch.manual_seed(0)
    torch.testing.assert_close(start[key], Network(CONFIG).projector.depth_projector.embed.weight, rtol=0, atol=1e-8)
    assert (whole[key] - start[key]).abs().max() > 1e-4
