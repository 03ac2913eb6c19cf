"""A web server of the test's own, on loopback."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def site(pages):
    """Serves `pages`, by the end of each request's target. It also does as an HTTP proxy."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            body = next((page for path, page in pages.items() if self.path.endswith(path)), None)
            self.send_response(404 if body is None else 200)
            self.send_header("content-type", "text/html")
            self.send_header("content-length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def fetch(url):
    """A shell command that prints a page, or the body of an error."""
    program = (
        "import sys, urllib.request as u\n"
        "try: print(u.urlopen(sys.argv[1]).read().decode())\n"
        "except OSError as e: sys.exit(e.read().decode() if hasattr(e, 'read') else str(e))"
    )
    return f'python3 -c "{program}" {url}'
