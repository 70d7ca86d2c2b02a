"""Headless Chromium from the machine's own packages."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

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
