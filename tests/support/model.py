"""A model that follows a script, served over HTTP on loopback.

    with ScriptedModel([Shell("echo hi > a.txt"), Say("Done.")], key="the-real-key") as model:
        ...  # The base URL is `model.url`, or for OpenAI's API `model.url + "/v1"`.

Each call of a harness's main loop takes the next step. Once the steps run out, it says "Done.".
"""

import contextlib
import json
import re
import selectors
import socket
import threading
from dataclasses import dataclass, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler

from support.model_apis import ROUTES, Answer
from support.model_steps import Ask, Call, Fail, Hang, Say, Shell, Use, offered_tools, resolve

__all__ = ["Ask", "Call", "Fail", "Hang", "Request", "Say", "ScriptedModel", "Shell", "Use"]

CHARACTERS_PER_TOKEN = 4
CACHED_SHARE = 0.25
MODEL_IN_PATH = re.compile(r"(?<=/models/)[^:]+")


@dataclass(frozen=True)
class Request:
    """`path` includes the query. `headers` ignores the case of names."""

    path: str
    headers: Message
    body: dict
    text: str

    @property
    def model(self):
        in_path = MODEL_IN_PATH.search(self.path)
        return in_path[0] if in_path else self.body.get("model", "scripted")

    @property
    def streamed(self):
        return self.body.get("stream") or self.path.endswith(":streamGenerateContent?alt=sse")


class ScriptedModel:
    """`requests` holds every inference request, refused ones too. With no `key`, any will do.

    `hanging` is true once a call has met a `Hang`.
    The token counts are totals of what was reported; `input_tokens` leaves out `cached_tokens`.
    """

    def __init__(self, steps=(), key=None):
        self.key = key
        self.requests = []
        self.input_tokens = self.cached_tokens = self.output_tokens = 0
        self.hanging = False
        self.closed = threading.Event()
        self._steps = iter(steps)
        self._failing = None
        self._lock = threading.Lock()
        self._acceptors = []

    def __enter__(self):
        self._stopper, self._stop_signal = socket.socketpair()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            self.serve(listener)
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self._stopper.close()
        for acceptor in self._acceptors:
            acceptor.join()
        self._stop_signal.close()

    def serve(self, listener):
        """Also answer on this listening socket. The caller still owns it, and may close it."""
        acceptor = threading.Thread(target=self._accept, args=(listener.dup(),), daemon=True)
        self._acceptors.append(acceptor)
        acceptor.start()

    def answer(self, request):
        """Record a request, and give its `Answer`, or the `Fail` or `Hang` that it has met."""
        with self._lock:
            self.requests.append(request)
            if not self.accepts(request.headers):
                return Fail(401, "The API key is not valid.")
            offered = offered_tools(request.body)
            step = _side_answer(request, offered) or self._next_step(request)
            step = resolve(step, offered)
            return step if isinstance(step, Fail | Hang) else self._meter(request, step, offered)

    def accepts(self, headers):
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        keys = (headers.get("x-api-key"), headers.get("x-goog-api-key"), bearer)
        return self.key is None or self.key in keys

    def _next_step(self, request):
        position = _position(request.body)
        failure, failed_at = self._failing or (None, None)
        retried = failure and failed_at == position and failure.times != 0
        step = failure if retried else next(self._steps, Say("Done."))
        self._failing = None
        if isinstance(step, Fail):
            self._failing = replace(step, times=step.times and step.times - 1), position
        return step

    def _meter(self, request, step, offered):
        all_input = _tokens(request.text)
        cached = int(all_input * CACHED_SHARE)
        answer = Answer(
            number=len(self.requests),
            model=request.model,
            step=step,
            namespace=offered.get(step.tool) if isinstance(step, Call) else None,
            input_tokens=all_input - cached,
            cached_tokens=cached,
            output_tokens=_tokens(repr(step)),
        )
        self.input_tokens += answer.input_tokens
        self.cached_tokens += answer.cached_tokens
        self.output_tokens += answer.output_tokens
        return answer

    def _accept(self, listener):
        with listener, selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            selector.register(self._stop_signal, selectors.EVENT_READ)
            while selector.select() and not self.closed.is_set():
                threading.Thread(target=self._talk, args=listener.accept(), daemon=True).start()

    def _talk(self, connection, address):
        with connection, contextlib.suppress(ConnectionError):
            _Handler(connection, address, self)


def _tokens(text):
    return len(text) // CHARACTERS_PER_TOKEN + 1


def _side_answer(request, offered):
    """The answer to a call from outside a harness's main loop, which takes no step."""
    if not offered and "complexity_score" in request.text:
        # Gemini CLI has a small model choose the model for the turn.
        return Say(json.dumps({"complexity_reasoning": "It is hard.", "complexity_score": 90}))
    return Say("OK") if _is_side_call(request, offered) else None


def _is_side_call(request, offered):
    """Whether a harness wants a title or the like. Codex says so; the others offer no tools."""
    if from_codex := request.body.get("client_metadata", {}).get("x-codex-turn-metadata"):
        return json.loads(from_codex)["request_kind"] != "turn"
    marks = ("cc_entrypoint", "You are a title generator")
    return not offered and any(mark in request.text for mark in marks)


def _position(body):
    """How far a conversation has got. A retry keeps this, though it may change the rest."""
    items = body.get("messages") or body.get("input") or body.get("contents")
    if not isinstance(items, list):
        return items
    items = [item for item in items if item.get("role") not in ("system", "developer")]
    content = items[-1].get("content", items[-1].get("parts")) if items else None
    return len(items), content[-1].get("text") if isinstance(content, list) else content


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        """Keep the tests' output free of a line for each request."""

    def do_POST(self):
        model, text = self.server, self._read_body().decode()
        route = MODEL_IN_PATH.sub("*", self.path.partition("?")[0])
        if model.closed.is_set():
            self.close_connection = True
        elif route not in ROUTES:
            self._send_json(404, {"error": {"message": f"No route {route}."}})
        elif route.endswith("/count_tokens") and model.accepts(self.headers):
            self._send_json(200, {"input_tokens": _tokens(text)})
        elif route.endswith(":countTokens") and model.accepts(self.headers):
            self._send_json(200, {"totalTokens": _tokens(text)})
        else:
            self._infer(ROUTES[route], Request(self.path, self.headers, json.loads(text), text))

    def _infer(self, api, request):
        try:
            answer = self.server.answer(request)
        except LookupError as error:
            self._send_json(400, api.error(400, str(error)))
            raise
        match answer:
            case Hang():
                self.server.hanging = True
                self.server.closed.wait()
                self.close_connection = True
            case Fail(status, message):
                body = api.error(status, message)
                # Google repeats the status in the body, and answers a bad key with a 400.
                code = body["error"].get("code")
                body["error"] |= answer.fields
                headers = {"Retry-After": answer.retry_after} | answer.headers
                self._send_json(code if isinstance(code, int) else status, body, headers)
            case _ if request.streamed:
                self._send(200, "text/event-stream", api.stream(answer, request.body))
            case _:
                self._send_json(200, api.whole(answer))

    def _read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def _send_json(self, status, body, headers=None):
        self._send(status, "application/json", [json.dumps(body)], headers)

    def _send(self, status, content_type, pieces, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            if value is not None:
                self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in [*pieces, ""]:
            data = piece.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
