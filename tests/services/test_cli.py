import shutil
import socket

import pytest
from PIL import Image

from autofly.checkpoint import PRESETS
from autofly_services.cli import app
from support.commands import free_port, refusal, result, run

COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]
COMMANDS += ["data", "data import", "data check", "data phases", "data report", "depth", "depth eval", "depth tune"]


@pytest.fixture
def folder(tmp_path, frames):
    Image.fromarray(frames[0]).save(tmp_path / "a frame.png")
    (tmp_path / "notes.jpg").write_text("not a picture")
    shutil.copytree(PRESETS / "nano", tmp_path / "broken")
    (tmp_path / "broken/vision.onnx").write_bytes(b"oops")
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"Example: autofly {command}" in run(*command.split(), "--help").stdout


def test_act_gives_the_librarys_action(folder, policy, frames):
    action = result("act", "a frame.png", "the red car", "--checkpoint", "nano", cwd=folder)
    assert action == vars(policy.act(frames[0], "the red car"))


def test_eval_repeats_with_any_number_of_workers():
    first, second = (result("eval", "--suite", "paper", "--episodes", 3, "--workers", n) for n in (1, 2))
    assert first == second
    assert first.keys() >= {"episodes", "sr", "cr", "per", "stop_sr", "obstacle_encounters"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["act", "notes.jpg", "the car"], "notes.jpg is not an image"),
        (["act", "absent.jpg", "the car"], "No such file"),
        (["act", "broken", "the car"], "Is a directory"),
        (["act", "a frame.png", " "], "instruction is empty"),
        (["act", "a frame.png", "the car", "--bearing", "nan"], "finite"),
        (["act", "a frame.png", "the car", "--checkpoint", "nanno"], "no checkpoint 'nanno'"),
        (["act", "a frame.png"], "TEXT"),
        (["fly", ""], "instruction is empty"),
        (["fly", "the car", "--checkpoint", "broken"], "vision.onnx"),
        (["fly", "the car", "--vehicle", "mavlink", "--checkpoint", "broken"], "vision.onnx"),
        (["fly", "the car", "--camera", "video"], "--recording"),
        (["fly", "the car", "--camera", "video", "--recording", "absent.mp4"], "No such file"),
        (["fly", "the car", "--camera", "realsense", "--recording", "notes.jpg"], "notes.jpg"),
        (["fly", "the car", "--camera", "realsense", "--simulated"], "--simulated"),
        (["fly", "the car", "--checkpoint", "nano", "--vehicle", "mavlink", "--mavlink", "notes.jpg"], "udpin:"),
        (["fly", "the car", "--server", "5555"], "not an address"),
        (["fly", "the car", "--server", "tcp://127.0.0.1:5555", "--checkpoint", "nano"], "the server chooses"),
        (["fly", "the car", "--server", "tcp://[::1:5555"], "not an address"),
        (["fly", "the car", "--bearing", "inf"], "finite"),
        (["fly", "the car", "--goal", "north"], "latitude"),
        (["fly", "the car", "--checkpoint=nano", "--vehicle=mavlink", "--mavlink=udpin:127.0.0.1:145400"], "udpin:"),
        (["act", "a frame.png", "the car", "--checkpoint", "~nobody-here/nano"], "no checkpoint"),
        (["fly", "the car", "--floor", "9"], "below the ceiling"),
        (["demo", "--checkpoint", "broken"], "vision.onnx"),
        (["demo", "--episodes", "0"], "--episodes"),
        (["up", "--checkpoint", "."], "not a checkpoint"),
        (["eval", "--checkpoint", "broken"], "vision.onnx"),
        (["eval", "--suite", "papre"], "paper"),
        (["replay", "notes.jpg"], "not an AutoFly flight log"),
        (["train", "--out", "run", "--without", "depth"], "one_pass"),
        (["train", "--out", "run", "--config", "nanno"], "no recipe 'nanno'"),
        (["train", "--out", "run", "--data", "broken:2"], "share"),
        (["eval", "--airsim", "127.0.0.1:9"], "--scene"),
        (["eval", "--scene", "notes.jpg"], "keys and their values"),
        (["data", "check", "broken"], "not a data set"),
        (["data", "import", "data", "broken"], "no .mcap or .tfrecord"),
        (["flyy"], "flyy"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(folder, arguments, cause):
    assert cause in refusal(*arguments, cwd=folder)


@pytest.mark.parametrize(
    "arguments", [["up", "--http-port", 0, "--port"], ["up", "--port", 0, "--http-port"], ["sim", "--port"]]
)
def test_a_port_in_use_is_named(arguments):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: address already in use" in refusal(*arguments, port)


def test_a_simulator_that_is_not_running_is_named():
    assert "autofly sim" in refusal("fly", "the car", "--airsim", f"127.0.0.1:{free_port()}")
