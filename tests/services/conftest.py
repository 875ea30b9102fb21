import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.commands import QUIET_BROWSER

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        opened, faults = browser.new_page(viewport={"width": 1400, "height": 720}), []
        opened.on("pageerror", lambda error: faults.append(error))
        yield opened
        assert not faults
