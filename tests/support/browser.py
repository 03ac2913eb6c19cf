"""The real Chromium on PATH, which can reach nothing but loopback."""

import contextlib
import select
import shutil
import socket
import socketserver
import threading
from urllib.parse import urlsplit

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


class Tunnel(socketserver.ThreadingTCPServer):
    """Forwards a free port to the page, as ssh does. `url` is the address through it."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self._far, self._is_cut = urlsplit(url), False
        self.url = url.replace(self._far.netloc, f"127.0.0.1:{self.server_address[1]}")
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def cut(self):
        self._is_cut = True

    def mend(self):
        self._is_cut = False

    def finish_request(self, near, _):
        far = socket.create_connection((self._far.hostname, self._far.port))
        with far, contextlib.suppress(OSError):
            while not self._is_cut:
                for source in select.select([near, far], [], [], 0.05)[0]:
                    if not (data := source.recv(2**16)):
                        return
                    (far if source is near else near).sendall(data)

    def server_close(self):
        self.cut()
        self.shutdown()
        super().server_close()
