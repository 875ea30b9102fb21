"""`autofly depth eval`, `autofly depth tune` and the recipe `depth`, with the real DINOv2."""

import shutil
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from autofly.checkpoint import PRESETS, Checkpoint
from autofly.data.depth_reader import read_depth_frames
from autofly.depth_correlation import MIN_CORRELATION
from autofly.engines import Runtime
from autofly.evaluation.depth import evaluate_frames, summarize_results
from autofly.images import Camera
from support.commands import refusal, result, run
from support.depth_data import render_views, write_assets, write_pairs
from support.realsense import record_realsense


def measure_correlation(name, frames):
    results = list(evaluate_frames(Checkpoint.open(name), Runtime(), frames))
    return summarize_results(results, "test").correlation


@pytest.fixture(scope="module")
def views():
    return render_views(24)


@pytest.mark.parametrize(("name", "fov_degrees"), [("indoor", None), ("indoor", 60), ("street", None), ("street", 50)])
def test_small_passes_on_real_images_and_nano_fails(data, name, fov_degrees):
    all_frames = read_depth_frames(data / "depth" / name, fov_degrees and np.radians(fov_degrees))
    frames = list(islice(all_frames, 0, None, 3 if name == "indoor" else 1))
    assert measure_correlation("small", frames) >= 0.65
    assert measure_correlation("nano", frames) < MIN_CORRELATION - 0.1


def test_recorded_validation_of_small_is_reproduced(data):
    recorded = Checkpoint.open("small").config.depth_validation
    measured = measure_correlation("small", read_depth_frames(data / "depth" / recorded.data))
    assert measured == pytest.approx(recorded.correlation, abs=0.01)


def test_measurement_grants_and_revokes_validation_and_keeps_the_hash(tmp_path, views):
    directory = shutil.copytree(PRESETS / "nano", tmp_path / "checkpoint")
    pairs, original = write_pairs(tmp_path / "pairs", views), Checkpoint.open(directory).card()
    summary = result("depth", "eval", pairs, "--checkpoint", directory, cwd=tmp_path)
    assert (summary["frames"], summary["recorded"], summary["validated"]) == (24, True, True)
    assert Image.open(tmp_path / summary["sheet"]).width == 1536
    validated = Checkpoint.open(directory).card()
    assert (original.real_depth, validated.real_depth, validated.checkpoint) == (False, True, original.checkpoint)
    assert Checkpoint.open("small", depth=directory).card().real_depth

    for path in (pairs / "depth").iterdir():
        Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path)
    summary = result("depth", "eval", pairs, "--depth", directory, cwd=tmp_path)
    assert (summary["validated"], summary["sheet"]) == (False, "depth-sheet-2.png")
    assert not Checkpoint.open(directory).card().real_depth


def test_presets_and_short_sequences_are_measured_but_not_recorded(tmp_path, views):
    directory = shutil.copytree(PRESETS / "nano", tmp_path / "checkpoint")
    cases = [("nano", views, "built in"), (directory, views[:3] * 8, "3 different frames")]
    for index, (checkpoint, case_views, reason) in enumerate(cases):
        pairs = write_pairs(tmp_path / str(index), case_views)
        process = run("depth", "eval", pairs, "--checkpoint", checkpoint, cwd=tmp_path)
        assert (process.returncode, reason in process.stderr) == (0, True)
        assert not Checkpoint.open(checkpoint).card().real_depth


def test_realsense_recording_is_measured_whole(tmp_path):
    (view,) = render_views(1, Camera(640, 480, 2 * np.arctan(320 / 385)))
    recording = record_realsense(tmp_path / "site.db3", [view.rgb] * 12, np.where(view.depth < 60, view.depth, 0))
    summary = result("depth", "eval", recording, cwd=tmp_path)
    assert summary["ranked_frames"] >= 10
    assert summary["correlation"] > 0.65
    colors_only = record_realsense(tmp_path / "colors.db3", [view.rgb] * 3)
    assert "no color frame with depth" in refusal("depth", "eval", colors_only, progress=True)


def test_tuning_rejects_a_checkpoint_without_a_head_and_an_occupied_directory(tmp_path, views):
    pairs = write_pairs(tmp_path / "pairs", views[:1])
    arguments = "depth", "tune", pairs, "--out"
    assert "no depth head" in refusal(*arguments, tmp_path / "new", "--checkpoint", "nano")
    assert "holds other things" in refusal(*arguments, pairs)


@pytest.mark.long
def test_tuning_improves_held_out_scenes_and_needs_a_new_validation(data, tmp_path):
    halves = [tmp_path / "first", tmp_path / "second"]
    for kind in ("rgb", "depth"):
        paths = sorted((data / "depth/indoor" / kind).iterdir())
        for index, path in enumerate(paths):
            (directory := halves[2 * index // len(paths)] / kind).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, directory)
    tuned = result("depth", "tune", halves[0], "--out", tmp_path / "tuned", timeout=1200)["checkpoint"]
    on_training_data = result("depth", "eval", halves[0], "--checkpoint", tuned, cwd=tmp_path)
    assert (on_training_data["recorded"], on_training_data["validated"]) == (False, False)
    held_out = result("depth", "eval", halves[1], "--checkpoint", tuned, cwd=tmp_path)
    assert held_out["validated"]
    assert held_out["correlation"] >= max(0.75, measure_correlation("small", read_depth_frames(halves[1])) + 0.01)


def test_recipe_trains_a_new_unvalidated_head(tmp_path, views):
    options = "--config", "depth", "--budget", 0.008, "--workers", 1, "--out", tmp_path / "run"
    assert "needs --assets" in refusal("train", *options)
    trained = result("train", *options, "--assets", write_assets(tmp_path / "assets"), timeout=900)["checkpoint"]
    assert not Checkpoint.open(trained).card().real_depth
    assert measure_correlation(trained, read_depth_frames(write_pairs(tmp_path / "pairs", views[:6]))) > 0.25
