"""The console in a real browser, on a real gateway, with a real pilot in the simulator."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from autofly import Client, keys, link, wire
from autofly.flight.airsim_rpc import Connection, fields
from autofly.processes import Child
from support.commands import AUTOFLY, QUIET_BROWSER, fetch, in_own_network, needs, running, until
from support.stand_ins import Model, Relay, card

GATEWAY = "autofly_services.gateway.server:serve"
MARKUP = '<img src=x onerror="document.title=1"> fly to the <b>red</b> car'


def speed(simulator):
    with closing(Connection(simulator)) as connection:
        kinematics = fields("State", connection.call("getMultirotorState", ""))[1]
    return np.linalg.norm(fields("Vector", fields("Kinematics", kinematics)[2]))


@needs("chromium")
def test_an_operator_watches_instructs_and_stops_a_drone(page, simulator):
    (address, _), requested = simulator, set()
    page.on("request", lambda request: requested.add(request.url.split("/")[2]))
    with Child("autofly_services.solo:serve", checkpoint="nano", http_port=0) as server:
        ports = server.ready(60)
        page.goto(f"http://127.0.0.1:{ports['http']}")
        expect(page.get_by_text("No drone is connected")).to_be_visible()
        options = ["--standby", "--tour", "--airsim", address, "--server", f"tcp://127.0.0.1:{ports['drones']}"]
        with running(AUTOFLY, "fly", *options, stderr=subprocess.DEVNULL) as pilot:

            def part(name):
                return page.locator(f"[data-is={name}]")

            def instruct(text):
                page.get_by_label("Instruction").fill(text)
                page.get_by_role("button", name="Fly").click()

            expect(part("mode")).to_have_text("commanding")
            expect(part("latency")).to_contain_text("command age")
            expect(part("camera")).to_have_js_property("naturalWidth", 256)
            expect(part("depth")).to_have_js_property("naturalWidth", 64)
            if folder := os.environ.get("AUTOFLY_TEST_SCREENSHOTS"):
                page.wait_for_timeout(22_000)
                page.screenshot(path=f"{folder}/console.png")

            instruct("zzz")
            expect(part("answer")).to_contain_text("Refused: this checkpoint knows no word")
            expect(part("mode")).to_have_text("commanding")
            instruct(MARKUP)
            expect(part("instruction")).to_have_text(MARKUP)
            assert (page.title(), page.locator("article b").count()) == ("AutoFly console", 0)

            until(lambda: speed(address) > 1, 30)
            page.get_by_role("button", name="Stop").click()
            expect(part("answer")).to_contain_text("stopped: the mission is over")
            until(lambda: speed(address) < 0.3)
            expect(part("mode")).to_have_text("standby")
            page.wait_for_timeout(1500)
            assert (part("mode").text_content(), speed(address) < 0.4) == ("standby", True)  # the tour has ended too

            instruct("go to the blue boat")
            expect(part("instruction")).to_have_text("go to the blue boat")
            assert (
                'autofly_missions_total{outcome="stopped"} 1' in fetch(f"http://127.0.0.1:{ports['http']}/metrics")[1]
            )
            pilot.terminate()
            assert pilot.wait(20) == 0
    expect(page.locator("#link")).to_have_text("no gateway")
    assert requested == {f"127.0.0.1:{ports['http']}"}


class StandInPilot:
    def __init__(self, port):
        self.socket = link.connect(f"tcp://127.0.0.1:{port}")

    def report(self, **more):
        self.socket.send_multipart(wire.encode(wire.Telemetry(client="hawk", name=MARKUP, mode="shadow", **more)))

    def order(self, seconds):
        return wire.decode(self.socket.recv_multipart())[0] if link.readable(self.socket, seconds) else None


@needs("chromium")
def test_another_sites_page_cannot_give_orders(page):
    with Child(GATEWAY) as gateway, Child(GATEWAY) as other:
        ports = gateway.ready(30)
        api, pilot = f"http://127.0.0.1:{ports['http']}/api", StandInPilot(ports["drones"])
        pilot.report()
        until(lambda: "hawk" in fetch(f"{api}/fleet")[1])
        page.route("**/elsewhere", lambda route: route.fulfill(content_type="text/html", body="<p>another site"))
        page.goto(f"http://127.0.0.1:{other.ready(30)['http']}/elsewhere")
        with page.expect_request("**/stop"):
            page.evaluate(
                "url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", f"{api}/drones/hawk/stop"
            )
        assert pilot.order(0.5) is None
        assert fetch(f"{api}/drones/hawk/stop", method="POST", Origin="null")[0] == 403
        assert fetch(f"{api}/fleet", Host=f"rebound.example:{ports['http']}")[0] == 403
        assert fetch(f"{api}/drones/hawk/instruction", {"text": "x" * 20_000})[0] == 413
        assert fetch(f"{api}/drones/hawk/instruction", {"text": " "})[0] == 400
        assert pilot.order(0.2) is None
        pilot.socket.close()


def test_a_stop_is_sent_until_it_is_acknowledged_and_nothing_takes_its_place():
    with Child(GATEWAY) as gateway:
        ports = gateway.ready(30)
        with closing(Relay(ports["drones"])) as relay:
            drone, pilot = f"http://127.0.0.1:{ports['http']}/api/drones/hawk", StandInPilot(relay.port)
            pilot.report()
            until(lambda: "hawk" in fetch(f"http://127.0.0.1:{ports['http']}/api/fleet")[1])
            status, answer = fetch(f"{drone}/stop", method="POST")
            assert (status, "still being sent" in answer) == (504, True)
            assert fetch(f"{drone}/instruction", {"text": "go"})[0] == 409
            orders = [pilot.order(2) for _ in range(16)]
            assert {order.what for order in orders} == {"stop"}
            pilot.report(acknowledgement=wire.Acknowledgement(order=orders[0].id, done=True, detail=""))
            until(lambda: pilot.order(0.6) is None)
            pilot.socket.close()


def test_stop_command_sent_as_an_instruction_becomes_a_stop_order():
    with Child(GATEWAY) as gateway, ThreadPoolExecutor(1) as executor:
        ports = gateway.ready(30)
        api, pilot = f"http://127.0.0.1:{ports['http']}/api", StandInPilot(ports["drones"])
        with pilot.socket:
            pilot.report()
            until(lambda: "hawk" in fetch(f"{api}/fleet")[1])
            response = executor.submit(fetch, f"{api}/drones/hawk/instruction", {"text": "Hold position!"})
            order = pilot.order(5)
            pilot.report(acknowledgement=wire.Acknowledgement(order=order.id, done=True, detail=""))
            assert (order.what, response.result()[0]) == ("stop", 200)


@pytest.mark.parametrize("what", ["instruction", "destination"])
def test_half_an_emoji_reaches_the_pilot_as_a_question_mark(what):
    place, text = {"latitude": 1, "longitude": 2, "side": 3}, "red car \ud83d"
    with Child(GATEWAY) as gateway, ThreadPoolExecutor(1) as beside:
        ports = gateway.ready(30)
        api, pilot = f"http://127.0.0.1:{ports['http']}/api", StandInPilot(ports["drones"])
        pilot.report()
        until(lambda: "hawk" in fetch(f"{api}/fleet")[1])
        assert fetch(f"{api}/drones/hawk/destination", place | {"latitude": 91})[0] == 422
        answer = beside.submit(fetch, f"{api}/drones/hawk/{what}", place | {"text": text, "description": text})
        order = pilot.order(5)
        assert (order.text or order.destination.description) == "red car ?"
        pilot.report(acknowledgement=wire.Acknowledgement(order=order.id, done=True, detail=""))
        assert json.loads(answer.result()[1])["done"]
        pilot.socket.close()


def test_a_program_with_its_own_loop_is_shown_and_pictures_are_made_only_on_request(solo, client, frames):
    def shown(pictures=""):
        drones = json.loads(fetch(f"http://127.0.0.1:{solo['http']}/api/fleet?pictures={pictures}")[1])["drones"]
        return next((drone for drone in drones if drone["id"] == client.id), None)

    client.check("the red car")
    assert shown() is None
    action = [client.act(frame, "the red car") for frame in frames][-1]
    until(lambda: shown() and shown()["frame"]["action"] == vars(action))
    assert (shown()["frame"]["camera"], shown(client.id)["frame"]["camera"][:10]) == (None, "data:image")
    assert fetch(f"http://127.0.0.1:{solo['http']}/api/drones/{client.id}/stop", method="POST")[0] == 404


@needs("chromium")
@in_own_network
def test_off_loopback_the_console_wants_its_token_and_a_drones_key_makes_no_replica(tmp_path):
    subprocess.run(["ip", "address", "add", "192.0.2.1/32", "dev", "lo"], check=True)
    hawk = keys.make_drone(tmp_path, "hawk")
    keys.make_services(tmp_path)
    with running(AUTOFLY, "gateway", "--host", "192.0.2.1", "--keys", tmp_path), sync_playwright() as playwright:
        until(lambda: fetch("http://192.0.2.1:8800/healthz")[0] == 200, 30)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER).new_page()
        page.goto("http://192.0.2.1:8800/#token=wrong")
        expect(page.locator("#link")).to_have_text("locked")
        page.get_by_label("Token").fill(keys.read_token(tmp_path / keys.CONSOLE_TOKEN))
        page.get_by_role("button", name="Open").click()
        expect(page.locator("#link")).to_have_text("waiting for the stages")
        assert "token" not in page.url

        with (
            Model().replicas("192.0.2.1:5556", key=tmp_path / keys.STAGES),
            Model((0.1, 0, 0, 0)).replicas("192.0.2.1:5556", card("impostor"), key=hawk),
            Client("tcp://192.0.2.1:5555", key=hawk) as drone,
        ):
            expect(page.locator("#link")).to_have_text("live")
            assert drone.act(np.zeros((9, 9, 3), np.uint8), "go").forward == 1.5
            metrics = fetch("http://192.0.2.1:8800/metrics", token=keys.read_token(tmp_path / keys.METRICS_TOKEN))[1]
            assert 'autofly_replicas{stage="decoder"} 1.0' in metrics
