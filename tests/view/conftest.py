import pytest
from playwright.sync_api import expect

from tests.view.browser import CHROMIUM, PATIENCE, chromium


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with chromium() as started:
        yield started


@pytest.fixture
def open_page(browser):
    """Open an address. The test fails if the page has a script error or asks any other server for anything."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.set_default_timeout(PATIENCE)

    def open_(address):
        page, home = context.new_page(), address.partition("?")[0]
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith((home, "data:")) or faults.append(request.url))
        page.goto(address)
        return page

    yield open_
    context.close()
    assert not faults
