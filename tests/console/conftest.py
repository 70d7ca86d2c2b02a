import pytest
from playwright.sync_api import expect

from crossrec.checkpoint.format import write_checkpoint
from tests.support import browser as browsers
from tests.support import shops
from tests.support.api import running_api
from tests.support.processes import ADMIN_KEY
from tests.support.shops import as_version

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    if not browsers.find_chromium():
        pytest.skip(browsers.HOW_TO_GET)
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails a test that leaves an error in `page.errors`, asks another host for anything, or puts the key in a URL.

    A refusal by the service is no such error.
    """
    with browser.new_context() as context:
        page, urls = context.new_page(), []
        page.errors = []
        page.on(
            "console",
            lambda each: each.type == "error" and "Failed to load" not in each.text and page.errors.append(each.text),
        )
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert page.errors == []
    assert [url for url in urls if not url.startswith(("http://127.0.0.1:", "data:")) or ADMIN_KEY in url] == []


@pytest.fixture(params=[pytest.param("sqlite", marks=pytest.mark.drill), "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def api(settings):
    with running_api(settings.model_copy(update={"image_hosts": [browsers.IMAGE_HOST]})) as api:
        yield api


@pytest.fixture(scope="session")
def first_folder(checkpoint, tmp_path_factory):
    write_checkpoint(as_version(checkpoint, "first"), folder := tmp_path_factory.mktemp("first"))
    return folder


@pytest.fixture
def add_version(api, checkpoint, tmp_path):
    def add(version, *, live=False, **changes):
        write_checkpoint(as_version(checkpoint, version, **changes), tmp_path / version)
        api.service.releases.add(tmp_path / version)
        if live:
            api.ok("POST", f"/v1/admin/models/{version}/activate")

    return add


@pytest.fixture
def shop(api, checkpoint, first_folder):
    """The checkerboard shop with prices, and the live version `first`."""
    api.put_items(*(each | {"attributes": {"price": n % 20 + 0.5}} for n, each in enumerate(shops.catalog())))
    api.send(*shops.checkerboard(30))
    api.go_live(as_version(checkpoint, "first"), first_folder)
    return api
