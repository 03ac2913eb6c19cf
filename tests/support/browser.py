"""The real Chromium on PATH, which can reach nothing but loopback."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DESKTOP = {"viewport": {"width": 1360, "height": 850}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "run scripts/test, which installs Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


def invitation(user):
    """An address that signs one browser in, on a free port."""
    return user.json("web", "--port", "0")["url"]


def new_page(browser, **options):
    """Its `faults` are the scripts' errors, and whatever the page's own policy refused."""
    page = browser.new_page(**DESKTOP | options)
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(error.stack))
    page.on("console", lambda said: "Policy" in said.text and page.faults.append(said.text))
    return page
