import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

from autofly import folders
from autofly.data import writer
from autofly.data.dataset import DataSet
from autofly.data.flight import ACTION, STATE
from autofly.errors import InputError
from support.commands import ROOT, refusal, result
from support.flights import arc, picture, write

TEXTS = ["fly to the red car", '找到 <b>the</b> "blue" tent', "fly to the red car"]


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "my data", [arc(text, 20 + 3 * index) for index, text in enumerate(TEXTS)])


def rewrite(file, change):
    table = parquet.read_table(file)
    actions = pyarrow.array(change(np.array(table[ACTION].to_pylist())).tolist(), table.schema.field(ACTION).type)
    parquet.write_table(table.set_column(table.schema.get_field_index(ACTION), ACTION, actions), file)


def test_what_is_written_is_read(folder):
    for index, flight in enumerate(DataSet(folder)):
        original = arc(TEXTS[index], 20 + 3 * index)
        assert (flight.instruction, flight.fov, flight.fps) == (original.instruction, original.fov, 5)
        for key in (ACTION, STATE):
            np.testing.assert_allclose(flight.columns[key], original.columns[key], atol=1e-6)
        error = np.array(list(flight.pictures()), int) - list(original.pictures())
        assert abs(error).mean((1, 2, 3)).max() < 3
    assert index == 2


def test_adding_later_gives_the_same_data_set_with_true_statistics(folder, tmp_path):
    for index, text in enumerate(TEXTS):
        later = write(tmp_path / "later", [arc(text, 20 + 3 * index)])
    files = [path.relative_to(folder) for path in folder.rglob("*.*") if path.is_file()]
    assert all((later / file).read_bytes() == (folder / file).read_bytes() for file in files)
    stated = json.loads((later / "meta/stats.json").read_bytes())[STATE]
    states = np.concatenate([flight.columns[STATE] for flight in DataSet(later)])
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(stated[name], getattr(states, name)(0), atol=1e-5)


@pytest.mark.parametrize("writes", range(6))
def test_an_interruption_between_any_two_files_loses_only_that_episode(folder, monkeypatch, writes):
    real, left = folders.write, iter(range(writes))

    def failing(path, content):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(folders, "write", failing)
        write(folder, [arc("the lost one", 9)])
    assert [flight.instruction for flight in DataSet(folder)] == TEXTS
    assert DataSet(folder).tasks == sorted(set(TEXTS))
    assert [flight.instruction for flight in DataSet(write(folder, [arc("the dog")]))] == [*TEXTS, "the dog"]


def nan_at_7(actions):
    actions[7, 1] = np.nan
    return actions


DATA, CLIP = "data/chunk-000/file-001.parquet", "videos/observation.images.front/chunk-000/file-001.mp4"
DAMAGE = {
    "file-001.mp4 is missing": lambda folder: (folder / CLIP).unlink(),
    "file-001.parquet is missing": lambda folder: (folder / DATA).unlink(),
    "meta/episodes is missing": lambda folder: (folder / "meta/episodes/chunk-000/file-001.parquet").unlink(),
    "cannot be read": lambda folder: (folder / DATA).write_bytes(b"PAR1"),
    "yaw_rate is nan at frame 7": lambda folder: rewrite(folder / DATA, nan_at_7),
    "cannot be rad/s": lambda folder: rewrite(folder / DATA, lambda actions: actions * (1, 57.3, 1)),
    "cannot be m/s": lambda folder: rewrite(folder / DATA, lambda actions: actions * (100, 1, 100)),
    "times the forward": lambda folder: rewrite(folder / DATA, lambda actions: actions * (0.2, 1, 1)),
    "yaw_rate has the wrong sign": lambda folder: rewrite(folder / DATA, lambda actions: actions * (1, -1, 1)),
    "climb has the wrong sign": lambda folder: rewrite(folder / DATA, lambda actions: actions * (1, 1, -1)),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_refused_with_the_episode_and_the_cause(folder, cause):
    DAMAGE[cause](folder)
    with pytest.raises(InputError, match=f"episode 1: .*{cause}"):
        DataSet(folder).checked()


def test_training_refuses_before_it_writes_and_check_reads_every_picture(folder, tmp_path):
    assert result("data", "check", folder) == {"episodes": 3, "frames": 69}
    shutil.copy(folder / CLIP.replace("001", "000"), folder / CLIP)
    assert "episode 1" in (line := refusal("data", "check", folder, progress=True))
    assert "only 20 of its 23 frames" in line
    rewrite(folder / DATA, nan_at_7)
    assert "episode 1: action yaw_rate is nan" in refusal("train", "--out", tmp_path / "run", "--data", folder)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("other", [arc(size=(32, 32)), arc(state=False)])
def test_an_episode_of_another_kind_is_refused_and_harms_nothing(folder, other):
    with pytest.raises(InputError, match="new data set"):
        write(folder, [other])
    assert len(DataSet(folder).checked()) == 3


def test_two_writers_and_other_peoples_folders_are_refused(folder):
    with writer.writing(folder), pytest.raises(InputError, match="another command"):
        write(folder, [arc()])
    (folder / "meta/autofly.json").unlink()
    with pytest.raises(InputError, match="holds other things"):
        write(folder, [arc()])


def test_the_report_has_the_statistics_and_keeps_text_as_text(tmp_path):
    folder = write(tmp_path / "<img src=x>", [arc(text, 21) for text in TEXTS])
    summary = result("data", "report", folder)
    assert (summary["episodes"], summary["vocabulary"], summary["phases"]) == (3, 9, None)
    assert summary["path_metres"] == pytest.approx(4 * np.hypot(1.5, 0.3), abs=0.02)
    assert "&lt;img src=x&gt;" in Path(summary["report"]).read_text()


@pytest.mark.parametrize("sample", ["data-set-1", "lerobot-video", "lerobot-images"])
def test_stored_data_sets_open(sample):
    """The first is of our format 1. LeRobot wrote the others, with several episodes in each file."""
    flights = list(DataSet(ROOT / "tests/samples" / sample))
    assert [(flight.instruction, len(flight)) for flight in flights] == [("the red car", 6), ("the dog", 8)]
    for flight, first in zip(flights, (0, 20), strict=True):
        np.testing.assert_allclose(flight.columns[ACTION][3], (1.5, 0.4, 0.3), atol=1e-6)
        wanted = [picture(first + step) for step in range(len(flight))]
        assert abs(np.array(list(flight.pictures()), int) - wanted).mean((1, 2, 3)).max() < 5


def test_a_later_format_asks_for_an_upgrade(folder):
    (folder / "meta/autofly.json").write_text('{"format": 9}')
    with pytest.raises(InputError, match=r"format 9.*upgrade"):
        DataSet(folder)


@pytest.mark.skipif(not Path(os.environ.get("AUTOFLY_LEROBOT_PYTHON", "")).is_file(), reason="needs `make lerobot`")
def test_lerobot_itself_loads_ours(tmp_path):
    result("collect", tmp_path / "ours", "--episodes", 2, "--resolution", "128x96", "--workers", 1)
    first, second = DataSet(tmp_path / "ours")
    command = [os.environ["AUTOFLY_LEROBOT_PYTHON"], Path(__file__).with_name("in_lerobot.py"), tmp_path / "ours"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    theirs = json.loads(subprocess.check_output([*command, str(len(first) + 5)], env=offline).splitlines()[-1])
    assert (theirs["frames"], theirs["task"]) == (len(first) + len(second), second.instruction)
    np.testing.assert_allclose(theirs["actions"], second.columns[ACTION][5:7])
    assert abs(np.array(theirs["picture"]) * 255 - list(second.pictures())[5]).mean() < 1.5
