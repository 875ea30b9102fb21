"""The client against a mock that really looks at the pictures, and against a real server where one is named."""

import base64
import io
import json
import math
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from autofly.dialog.geo import View
from autofly.dialog.setup import Setup
from autofly.errors import InputError, ServiceError
from support import maps

TEXT = "the red roof at 3 o'clock"


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        request, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.requests.append(request | {"key": self.headers["Authorization"]})
        fault = server.faults.pop(0) if server.faults else None
        text = fault if isinstance(fault, str) else f"```json\n{json.dumps(self.look(request))}\n```"
        choice = {"message": {"content": text}, "finish_reason": "length" if text.endswith("...") else "stop"}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}).encode()
        if isinstance(fault, float):
            time.sleep(fault)
            return
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(fault if isinstance(fault, bytes) else body)

    def look(self, request):
        url = next(part for part in request["messages"][1]["content"] if "image_url" in part)["image_url"]["url"]
        boxes = maps.boxes(picture := Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), "red")
        extent = {"Qwen2.5-VL-7B": 756, "mine": picture.width}.get(request["model"], 1000)
        order = [1, 0, 3, 2] if request["model"] == "gemini" else [0, 1, 2, 3]
        places = [{"box": [round(extent * side) for side in box[order]], "confidence": 90} for box in boxes]
        return {"reasoning": "", "grid": [["field"] * 5] * 5, "places": places}

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        mock.requests, mock.faults, mock.url = [], [], f"http://127.0.0.1:{mock.server_port}/v1"
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def follow(server, tmp_path):
    file = maps.write(tmp_path / "map.tif", [("red", 270, 100)])

    def followed(text=TEXT, **options):
        setup = Setup(**{"map": file, "perceiver": "openai", "url": server.url, "model": "Qwen3-VL-8B"} | options)
        return setup.navigator(setup.open_map()).follow(View(0j, 40), text), setup.tokens

    return followed


@pytest.mark.parametrize("model", ["Qwen3-VL-8B", "Qwen2.5-VL-7B", "gemini", "mine"])
def test_each_models_boxes_lead_to_the_place(server, follow, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for someone else")
    outcome, tokens = follow(model=model, boxes="pixels" if model == "mine" else None)
    assert abs(outcome.path[-1].centre - maps.point(270, 100)) < 2
    assert tokens == {"prompt": 300, "completion": 30}  # two looks, and the confirmation
    parts = server.requests[1]["messages"][1]["content"]
    assert [part["type"] for part in parts] == ["text", "image_url"] * 4 + ["text"]
    assert [row[0] for row in json.loads(parts[-1]["text"])["remembered"]] == [
        "unknown",
        "field",
        "field",
        "field",
        "field",
    ]
    assert server.requests[0]["key"] == "Bearer none"


def test_passing_faults_are_outlasted_and_replies_are_kept(server, follow, tmp_path):
    server.faults += [429, 503, '{"reasoning": "The...', '{"places": [{"box": [0, 0, 4000, 9]}]}']
    outcome, _ = follow(cache=tmp_path / "cache")
    assert (outcome.status, server.requests[3]["max_tokens"]) == ("found", 2048)
    again, tokens = follow(cache=tmp_path / "cache")
    assert (again.path, tokens["prompt"]) == (outcome.path, 0)


@pytest.mark.parametrize(
    ("fault", "cause", "calls"),
    [
        (429, "429", 3),
        (500, "500", 3),
        (401, "401", 1),
        ("no", "no usable", 3),
        ("{...", "cut off", 3),
        (b"<html>", "/v1", 1),
        (b"{}", "/v1", 1),
        (0.6, "timed out", 3),
    ],
)
def test_a_lasting_fault_is_an_error_and_never_nothing_found(server, follow, fault, cause, calls):
    server.faults += [fault] * 9
    with pytest.raises(ServiceError, match=cause):
        follow(timeout=0.3 if fault == 0.6 else 60)
    assert len(server.requests) == calls


def test_an_unknown_models_boxes_are_not_guessed(follow):
    with pytest.raises(InputError, match="--boxes"):
        follow(model="mine")


def test_the_llm_parser_reads_and_the_sums_are_ours(server, follow):
    turns = [{"kind": "compass", "value": 180}, {"kind": "clock", "value": 1.5}]
    server.faults.append(
        json.dumps({"turns": turns, "landmark": None, "destination": "a barn", "metres": 80, "nearness": "unknown"})
    )
    outcome, _ = follow('say "}" {and} go', parser="llm", perceiver="none")
    assert outcome.path[-1].centre == pytest.approx(maps.point(80, 225))
    assert json.loads(server.requests[0]["messages"][1]["content"][0]["text"])["now"] == 'say "}" {and} go'


@pytest.mark.skipif("AUTOFLY_TEST_VLM" not in os.environ, reason="AUTOFLY_TEST_VLM does not give a server's URL")
def test_an_episode_against_a_real_server(follow):
    outcome, tokens = follow(
        url=os.environ["AUTOFLY_TEST_VLM"], boxes="thousandths", timeout=900, settings={"pixels": 448, "steps": 2}
    )
    assert (outcome.looks[0].heading, min(tokens.values()) > 0) == (math.pi / 2, True)
