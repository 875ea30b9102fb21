import json
import shutil
from importlib import metadata

import pytest
from playwright.sync_api import sync_playwright

from autofly.errors import ServiceError
from autofly.evaluation import benchmark, figures, record
from autofly.evaluation.benchmark import Result, Trial
from autofly.images import Camera
from autofly.world.base import Score
from autofly.world.seeds import Stream
from autofly.world.venue import Venue
from support.commands import needs, refusal, result


def test_intervals_are_wilsons():
    assert figures.wilson(81, 263) == pytest.approx([25.53, 36.62], abs=0.01)  # Newcombe (1998), table I
    assert figures.wilson(0, 20) == pytest.approx([0, 16.11], abs=0.01)


def test_the_table_has_the_papers_columns():
    def flown(scene, target, success):
        return Result(0, "arrived", Score(success, success, False, 0.5 if success else None, 3, 9.0), scene, target)

    results = [flown("park", "red car", True), flown("park", "pink barrel", True), flown("desert", "red car", False)]
    groups = figures.groups([*results, Result(3, "a fault")], embedded=True)
    wanted = {
        "seen scenes": 100,
        "unseen scenes": 0,
        "seen targets": 50,
        "unseen targets": 100,
        "desert": 0,
        "park": 100,
    }
    assert {name: row["sr"] for name, row in groups.items()} == wanted
    overall = figures.summarise([*results, Result(3, "a fault")])
    assert (overall["episodes"], overall["faults"], overall["per"], overall["false_arrivals"]) == (3, 1, 50, 33.33)


@pytest.mark.parametrize(
    ("model", "rendered"),
    [(Camera(256, 144), (256, 144)), (Camera(256, 256), (256, 192)), (Camera(1280, 720), (320, 180))],
)
def test_no_checkpoint_is_shown_more_than_the_benchmarks_camera_sees(model, rendered):
    assert benchmark.camera_for(model) == Camera(*rendered, benchmark.CAMERA.fov)


def test_a_fault_costs_one_episode_and_a_second_run_flies_only_that(tmp_path, monkeypatch):
    trial, real, flown = Trial(episodes=4, baseline="straight"), benchmark.fly_in, []

    def flaky(world, trial, index, videos):
        flown.append(index)
        if flown == [0, 1]:
            raise ServiceError("the simulator did not answer")
        return real(world, trial, index, videos)

    monkeypatch.setattr(benchmark, "fly_in", flaky)
    assert figures.summarise(list(record.run(trial, 1, tmp_path)))["faults"] == 1
    lines = tmp_path / record.RESULTS
    lines.write_bytes(lines.read_bytes()[:-20])  # the power went during the last line
    resumed = figures.summarise(list(record.run(trial, 1, tmp_path)))
    assert resumed == figures.summarise(list(record.run(trial, 1, tmp_path)))
    assert flown == [0, 1, 2, 3, 1, 3]
    assert resumed == figures.summarise(list(benchmark.run(trial, 1)))


def test_the_world_moves_while_the_services_decide(solo):
    from time import sleep

    from autofly import Client

    class Slow(Client):
        def act(self, *arguments, **options):
            sleep(0.3)
            asked.append(options["odometry"].time)
            if len(asked) == 4:
                raise ServiceError("enough")
            return super().act(*arguments, **options)

    asked = []
    benchmark.fly(Trial(connect=lambda: Slow(f"tcp://127.0.0.1:{solo['drones']}")), None, 0)
    assert asked[-1] >= 0.9


@pytest.mark.parametrize(
    ("venue", "guidance", "key"),
    [
        (Venue(absent=True, nearby=True), "full", "not_found"),
        (Venue(), "bearing", "stop_sr"),
        (Venue(nearby=True), "none", "stop_sr"),
    ],
    ids=["absent", "a bearing only", "no guidance"],
)
def test_the_shipped_checkpoint_searches(venue, guidance, key):
    trial = Trial(venue, 6, guidance=guidance, stream=Stream.VALIDATION)
    assert figures.summarise(list(benchmark.run(trial, 1)))[key] >= 50


@needs("chromium")
def test_the_report_shows_baselines_paths_and_failures(tmp_path):
    command = ["eval", "--episodes", 2, "--nearby", "--swap-instruction", "--out", tmp_path / "a run", "--workers", 1]
    summary = result(*command)
    assert (summary["baselines"]["hover"]["sr"], summary["baselines"]["expert"]["sr"]) == (0, 100)
    assert json.loads((tmp_path / "a run/trial.json").read_bytes())["versions"] == summary["versions"]
    assert summary["versions"]["autofly"] == metadata.version("autofly")
    assert "other settings (seed;" in refusal(*command, "--seed", 1, progress=True)
    with sync_playwright() as browsers:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = browsers.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.goto((tmp_path / "a run/report.html").as_uri())
        assert "baseline: expert" in page.inner_text("#figures")
        assert "(34.2-100.0)" in page.inner_text("#figures")  # the expert's two of two
        assert metadata.version("numpy") in page.inner_text("body")
        assert page.locator("polyline").count() == 2
        video = page.locator("img").first
        video.scroll_into_view_if_needed()
        assert video.evaluate("image => image.decode().then(() => image.naturalWidth)") == 256
