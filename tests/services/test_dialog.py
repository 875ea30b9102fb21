"""From a dialog to a flight, through the console and Ray Serve."""

import json
import os
import re
import subprocess

from playwright.sync_api import expect

from support.commands import AUTOFLY, fetch, free_port, needs, running, until

MARKUP = "<b>shed</b>"


@needs("chromium")
def test_an_operator_finds_a_place_in_the_console_and_sends_a_drone_there(page, tmp_path):
    sim_port, quiet = free_port(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    options = ["--port", sim_port, "--episode", 2, "--resolution", "320x240", "--overhead", tmp_path / "world.tif"]
    with running(AUTOFLY, "sim", *options, **quiet) as sim:
        start = sim.stdout.readline().split()[-1]
        options = ["--map", tmp_path / "world.tif", "--view", 72, "--perceiver", "none", "--port", 0, "--http-port", 0]
        with running(AUTOFLY, "up", *options, **quiet) as up:
            drones, http = re.findall(r"\w+://\S+", up.stdout.readline())
            with running(AUTOFLY, "fly", "--standby", "--airsim", f"127.0.0.1:{sim_port}", "--server", drones, **quiet):
                until(lambda: json.loads(fetch(f"{http}/api/fleet")[1])["drones"], 60)
                page.goto(http)
                page.get_by_role("link", name="Dialog").click()
                page.get_by_alt_text("The map").click()
                expect(page.get_by_label("Start")).to_have_value(re.compile(r"47\.64\d+, -122\.1[34]\d+"))

                def say(text, answer):
                    page.get_by_label("Turn").fill(text)
                    page.get_by_role("button", name="Say").click()
                    expect(page.locator("#talk li").last).to_contain_text(answer)

                page.get_by_label("Heading").fill("0")
                page.get_by_label("Start").fill("40, 8")
                say("go north", "off the map")
                page.get_by_label("Start").fill(start)
                say(f"go 18 m south. The destination is the {MARKUP}", "18 m away at 180 degrees")
                page.get_by_role("button", name="Yes").click()
                expect(page.locator("#talk li").last).to_contain_text(f"Confirmed: the {MARKUP}")
                page.get_by_role("button", name=re.compile("Fly .* there")).click()
                expect(page.locator("#talk li").last).to_have_text("Acknowledged: place taken")
                if folder := os.environ.get("AUTOFLY_TEST_SCREENSHOTS"):
                    page.screenshot(path=f"{folder}/dialog.png")
                until(lambda: 'missions_total{outcome="position_reached"} 1' in fetch(f"{http}/metrics")[1], 60)
                assert 'dialog_stage_seconds_count{stage="parse"} 1' in fetch(f"{http}/metrics")[1]
                assert fetch(f"{http}/api/dialog", {}, Origin="http://example.org")[0] == 403
