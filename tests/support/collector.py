"""An OTLP/HTTP collector on loopback, which parses with the official protobuf definitions."""

import gzip
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

PROTOBUF = {"Content-Type": "application/x-protobuf"}
HANG_UP = (None, {}, b"")


class Collector:
    """Each request takes the next of `replies`, a status, headers and a body, and then `usual`."""

    def __init__(self):
        self.replies, self.usual = [], (200, PROTOBUF, b"")
        self.requests, self.spans = [], []
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
                [group] = ExportTraceServiceRequest.FromString(body).resource_spans
                [scope] = group.scope_spans
                collector.requests.append((time.monotonic(), self.path, self.headers, group))
                replies = collector.replies
                status, headers, reply = replies.pop(0) if replies else collector.usual
                if status is None:
                    return
                if status == 200:
                    collector.spans += scope.spans
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(reply)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def ids(self):
        return sorted(span.span_id.hex() for span in self.spans)
