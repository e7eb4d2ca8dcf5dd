import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from nextlabel.demo.services import USER
from stage import need

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page(studio):
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    need(program, "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        page = browser.new_page(base_url=studio.url, viewport={"width": 1400, "height": 950})
        page.set_default_timeout(60_000)
        expect.set_options(timeout=30_000)
        page.route(lambda url: url.startswith("https:"), lambda route: route.abort())
        page.goto("/user/login")
        page.fill("#email", USER)
        page.fill("#password", studio.password)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url(lambda url: "login" not in url)
        yield page
        browser.close()
