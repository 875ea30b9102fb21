import json
from pathlib import Path

import pytest
from PIL import Image

from autofly.dialog import andh
from support.commands import refusal, result

LANDMARKS = Path(__file__).parents[1] / "samples" / "landmarks.geojson"


@pytest.fixture
def file(data):
    return data / "andh" / "val_seen_data.json"


def paths(file):
    return [row["path"] for row in map(json.loads, file.read_text().splitlines())]


def test_standing_still_scores_as_published(file):
    rounds = andh.read(file)
    score = andh.score(rounds, [[entry.task.start] for entry in rounds])
    assert [round(score[key], 1) for key in ("spl", "sr", "gp")] == [2.8, 3.0, 0.0]
    assert andh.score(rounds, [[entry.task.start, entry.goal] for entry in rounds])["sr"] == 100


def test_a_file_from_windows_is_read_or_its_encoding_is_named(file, tmp_path):
    text, saved = json.dumps(json.loads(file.read_text())[:2], indent=1), tmp_path / "my rounds.json"
    saved.write_text(text, "utf-8-sig", newline="\r\n")
    assert andh.read(saved) == andh.read(file)[:2]
    saved.write_text(text, "utf-16")
    assert "not UTF-8" in refusal("dialog", "eval", saved)


def test_words_alone_reach_their_figures_and_never_see_a_goal(file, tmp_path):
    score = result("dialog", "eval", file, "--perceiver", "none", "--predictions", tmp_path / "open.jsonl")
    assert (score["sr"] >= 14, score["gp"] >= 45) == (True, True)
    rounds = json.loads(file.read_text())
    for entry in rounds:
        del entry["destination"], entry["last_round_idx"], entry["gt_path_corners"][1:]
    (tmp_path / "masked.json").write_text(json.dumps(rounds), "utf-8-sig")
    masked = result("dialog", "eval", tmp_path / "masked.json", "--predictions", tmp_path / "masked.jsonl")
    assert (masked["sr"], masked["scored"]) == (None, 0)
    assert paths(tmp_path / "masked.jsonl") == paths(tmp_path / "open.jsonl")


def test_a_run_goes_on_where_it_was_cut_and_mixes_with_no_other(file, tmp_path):
    command = ["dialog", "eval", file, "--full", "--predictions", out := tmp_path / "out.jsonl"]
    score, whole, kept = result(*command), paths(out), out.read_bytes()[:20_000]
    out.write_bytes(kept)
    assert (result(*command)["gp"], score["rounds"], paths(out)) == (score["gp"], 197, whole)
    assert out.read_bytes().startswith(kept[: kept.rindex(b"\n")])
    assert "other rounds or settings" in refusal(*command, "--guess", "50,50", progress=True)
    out.write_text("notes")
    assert "other things" in refusal(*command, progress=True)
    assert "not an ANDH file" in refusal("dialog", "eval", out)
    assert "--maps" in refusal("dialog", "eval", file, "--perceiver", "siglip")


def test_a_perceiver_that_knows_the_truth_proves_the_geometry(data, tmp_path):
    maps, out = data / "overhead", tmp_path / "episodes.json"
    assert result("dialog", "episodes", LANDMARKS, *maps.glob("*.tif"), "--each", 1, "--out", out)["episodes"] == 24
    assert result("dialog", "eval", out, "--maps", maps, "--perceiver", "truth")["sr"] >= 95


def test_andhs_own_georeference_is_its_bounds(file, tmp_path):
    rounds = [entry for entry in json.loads(file.read_text()) if "southwest" in entry["instructions"].lower()][:4]
    for entry in rounds:
        Image.new("RGB", (900, 700)).save(tmp_path / f"{entry['map_name']}.tif")
        entry["instructions"] += " The destination is a barn."
    (tmp_path / "few.json").write_text(json.dumps(rounds))
    assert result("dialog", "eval", tmp_path / "few.json", "--maps", tmp_path, "--perceiver", "truth")["sr"] >= 75
