import pytest
from playwright.sync_api import expect

from tests.support import browser as browsers
from tests.support.processes import ADMIN_KEY

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not browsers.find_chromium():
        pytest.skip(browsers.HOW_TO_GET)
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails a test that leaves an error in `page.errors`, asks another host for anything, or puts the key in a URL."""
    with browser.new_context() as context:
        page, urls = context.new_page(), []
        page.errors = []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert page.errors == []
    assert [url for url in urls if not url.startswith(("http://127.0.0.1:", "data:")) or ADMIN_KEY in url] == []
