"""Headless Chromium from the machine's own packages."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.processes import ADMIN_KEY

IMAGE_HOST = "http://127.0.0.1:9"  # a test answers its requests inside the browser
HOW_TO_GET = "no Chromium: install it (apt-get install chromium) or set CROSSREC_TEST_CHROMIUM"


def find_chromium():
    return os.environ.get("CROSSREC_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def settled(page):
    """Waits until nothing on the page is loading."""
    page.evaluate("""async () => {
        const deadline = Date.now() + 60_000;
        while (!document.querySelector("main h1") || document.querySelector("[aria-busy=true]")) {
            if (Date.now() > deadline) throw new Error("the page is still loading");
            await new Promise(requestAnimationFrame);
        }
    }""")
    return page


def signed_in(page, http, address="explore"):
    """Opens a view as a tab that has the key, and does not wait for it."""
    page.goto(f"{http.base_url}/healthz")
    page.evaluate("key => sessionStorage.setItem('crossrec-admin-key', key)", ADMIN_KEY)
    page.goto(f"{http.base_url}/console#{address}")
    return page


def opened(page, api, address="explore"):
    return settled(signed_in(page, api.http, address))


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def recommended(page, name):
    return region(page, name).locator("ol a")
