import pytest

from nextlabel.demo.services import USER


@pytest.fixture
def page(browser, studio):
    page = browser.new_page(base_url=studio.url, viewport={"width": 1400, "height": 950})
    page.set_default_timeout(60_000)
    page.route(lambda url: url.startswith("https:"), lambda route: route.abort())
    page.goto("/user/login")
    page.fill("#email", USER)
    page.fill("#password", studio.password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(lambda url: "login" not in url)
    return page
