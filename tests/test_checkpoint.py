import json
import shutil
from pathlib import Path

import pytest

from autofly import Guidance, Policy
from autofly.checkpoint import FORMAT, PRESETS, Checkpoint
from autofly.errors import CheckpointError
from support.flights import picture

FILES = sorted(path.name for path in (PRESETS / "nano").iterdir())


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(PRESETS / "nano", tmp_path / "my checkpoint")


def test_a_moved_checkpoint_is_the_same_checkpoint(copy, policy, frames):
    moved = Policy.load(copy)
    assert moved.card == policy.card
    assert moved.act(frames[0], "the red car") == policy.act(frames[0], "the red car")


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_file_is_named(copy, file, damage):
    if damage == "cut":
        (copy / file).write_bytes((copy / file).read_bytes()[:200])
    else:
        (copy / file).unlink()
    with pytest.raises(CheckpointError, match=file):
        Checkpoint.open(copy)


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": FORMAT + 1}, "upgrade"), ({"modle": {}}, "modle.*did you mean model")]
)
def test_a_config_that_cannot_be_understood_is_refused(copy, change, cause):
    (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | change))
    with pytest.raises(CheckpointError, match=cause):
        Checkpoint.open(copy)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_format_flies_as_it_did(tmp_path, version):
    """Releases 0.2.0 and 0.4.0 wrote the samples, with tiny untrained networks, and the actions that they gave.
    Format 1 has the files of format 2, and two keys fewer."""
    old = shutil.copytree(Path(__file__).parent / f"samples/checkpoint-{max(version, 2)}", tmp_path / "old")
    if version == 1:
        stated = json.loads((old / "config.json").read_text())
        del stated["model"]["switches"]["search"], stated["model"]["depth_fusion"]
        (old / "config.json").write_text(json.dumps(stated | {"format": 1}))
    assert Checkpoint.open(old).config.switches.search == (version > 1)
    for text, action in json.loads((old / "actions.json").read_text()).items():
        assert vars(Policy.load(old).act(picture(3), text, Guidance(0.3, 20.0))) == pytest.approx(action)


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_format_4_with_pretrained_parts_flies_as_it_did(engine):
    """Release 0.5.0 wrote it, from tiny untrained backbones."""
    folder = Path(__file__).parent / "samples/checkpoint-4"
    policy = Policy.load(folder, engine=engine)
    for text, action in json.loads((folder / "actions.json").read_text()).items():
        assert vars(policy.act(picture(3), text, Guidance(0.3, 20.0))) == pytest.approx(action)


def test_a_config_saved_by_a_windows_editor_is_the_same(copy, policy):
    (copy / "config.json").write_text((copy / "config.json").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Checkpoint.open(copy).card() == policy.card


def test_the_depth_generator_decides_whether_depth_is_real(copy, policy):
    (copy / "config.json").write_text((copy / "config.json").read_text().replace("embedded simulator", "real"))
    assert not policy.card.real_depth
    assert Policy.load("nano", depth=copy).card.real_depth
    assert not Policy.load(copy, depth="nano").card.real_depth
    assert Policy.load("nano", depth=copy).card.checkpoint != policy.card.checkpoint


def test_shipped_files_are_small_and_name_no_machine():
    contents = [path.read_bytes() for path in PRESETS.glob("*/*")]
    assert 1e6 < sum(map(len, contents)) < 40e6
    assert not any(b"site-packages" in content for content in contents)


@pytest.mark.parametrize(("old", "new"), [('"width": 256', '"width": 320'), ('"one_pass": true', '"one_pass": false')])
def test_a_config_that_does_not_fit_its_graphs_is_refused(copy, old, new):
    (copy / "config.json").write_text((copy / "config.json").read_text().replace(old, new))
    with pytest.raises(CheckpointError, match="does not run"):
        Policy.load(copy)
