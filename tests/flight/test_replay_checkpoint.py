"""Which checkpoint `autofly replay` runs."""

import shutil
from contextlib import closing

import pytest

from autofly.checkpoint import PRESETS, Checkpoint
from autofly.checkpoint_index import find_checkpoint, record_location
from autofly.flight.log import FlightLog
from support.commands import refusal, result


def write_log(path, rgb, checkpoint_hashes):
    with closing(FlightLog(path, "the red car", "policy" if checkpoint_hashes else "person")) as log:
        log.add("/observation", 0, frame=1, mission=1, captured=0)
        log.add("/camera", 0, frame=1, rgb=rgb)
        for checkpoint_hash in checkpoint_hashes:
            action = {"forward": 1.0, "yaw_rate": 0.0, "climb": 0.0, "status": "searching"}
            log.add("/command/raw", 0, frame=1, checkpoint=checkpoint_hash, **action)
    return path


@pytest.mark.parametrize(("name", "depth"), [("nano", None), ("small", None), ("small", "nano")])
def test_replay_runs_and_names_the_logged_checkpoint(tmp_path, frames, name, depth):
    checkpoint_hash = Checkpoint.open(name, depth).card().checkpoint
    summary = result("replay", write_log(tmp_path / "log.mcap", frames[0], [checkpoint_hash]), timeout=900)
    assert (summary["checkpoint"], summary["depth"], summary["checkpoint_hash"]) == (name, depth, checkpoint_hash)


@pytest.mark.parametrize("hashes", [["0123456789abcdef"], ["../../elsewhere"], ["0" * 16, "1" * 16]])
def test_unknown_checkpoint_is_an_error_unless_one_is_named(tmp_path, frames, hashes):
    path = write_log(tmp_path / "log.mcap", frames[0], hashes)
    assert hashes[-1] in refusal("replay", path)
    assert result("replay", path, "--checkpoint", "nano")["checkpoint"] == "nano"


def test_directory_is_found_after_it_has_flown_and_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    config_path = shutil.copytree(PRESETS / "nano", tmp_path / "mine") / "config.json"
    config_path.write_text(config_path.read_text().replace('"period": 0.2', '"period": 0.1'))
    checkpoint = Checkpoint.open(config_path.parent)
    checkpoint_hash = checkpoint.card().checkpoint
    assert find_checkpoint(checkpoint_hash) is None
    record_location(checkpoint)
    assert find_checkpoint(checkpoint_hash) == checkpoint
    config_path.write_text(config_path.read_text().replace('"period": 0.1', '"period": 0.3'))
    assert find_checkpoint(checkpoint_hash) is None
