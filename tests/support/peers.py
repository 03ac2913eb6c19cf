"""Callers on each transport, which share no code with our own clients."""

import contextlib
import itertools
import json
import os
import socket

from websockets.sync.client import connect

CODES = {-32601: "unknown", -32602: "arguments", -32001: "forbidden", -32000: "failed"}
STATUSES = {
    "UNIMPLEMENTED": "unknown",
    "INVALID_ARGUMENT": "arguments",
    "PERMISSION_DENIED": "forbidden",
    "FAILED_PRECONDITION": "failed",
}
SECONDS = 60


class Failed(Exception):
    def __init__(self, code, message, kind):
        super().__init__(message)
        self.code, self.kind = code, kind


class Peer:
    def error(self, method, **params):
        try:
            result = self.call(method, **params)
        except Failed as failed:
            return failed
        raise AssertionError(f"{method} gave {result}")


class JsonRpc(Peer):
    def __init__(self):
        self.ids = itertools.count(1)
        self.unread = []

    def ask(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        self.send(json.dumps(request))
        return request["id"]

    def next_with(self, fits):
        while not (found := next(filter(fits, self.unread), None)):
            self.unread.append(json.loads(self.receive()))
        self.unread.remove(found)
        return found

    def call(self, method, **params):
        number = self.ask(method, **params)
        reply = self.next_with(lambda message: message.get("id") == number)
        if error := reply.get("error"):
            code = CODES.get(error["code"], error["code"])
            raise Failed(code, error["message"], error["data"]["kind"])
        return reply["result"]

    def subscribe(self, **params):
        number = self.call("events.subscribe", **params)["subscription"]

        def is_ours(message):
            return message.get("method") == "events" and message["params"]["subscription"] == number

        assert not any(map(is_ours, self.unread)), "events came before the reply"
        return (e for _ in itertools.count() for e in self.next_with(is_ours)["params"]["events"])

    def watch(self, **params):
        result = self.call("events.watch", **params)
        return [each["params"] for each in self.unread if each.get("method") == "event"], result


class Unix(JsonRpc):
    """Its session is open in no project, as a network caller is in none."""

    def __init__(self, user):
        super().__init__()
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(SECONDS)
        with contextlib.chdir(user.state):
            self.socket.connect("daemon.sock")
        self.lines = self.socket.makefile()
        self.receive = self.lines.readline
        self.call("session.open", cwd=str(user.home), env=user.env)

    def send(self, text):
        self.socket.sendall(f"{text}\n".encode())

    def close(self):
        self.lines.close()
        self.socket.close()


class WebSocket(JsonRpc):
    def __init__(self, url, token=None, **options):
        super().__init__()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.socket = connect(url, additional_headers=headers, proxy=None, legacy=True, **options)
        self.send, self.close = self.socket.send, self.socket.close

    def receive(self):
        return self.socket.recv(SECONDS)


class Grpc(Peer):
    def __init__(self, address, token=None, **metadata):
        os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
        import grpc

        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self.close = self.channel.close
        metadata |= {"authorization": f"Bearer {token}"} if token else {}
        self.options = {"metadata": tuple(metadata.items()), "timeout": SECONDS}

    def call(self, method, **params):
        return self.send(self.request(method, params))

    def send(self, data):
        with self.failing():
            call = self.channel.unary_unary("/orchestrata.v1.Orchestrata/Call")
            return self.decoded(call(data, **self.options))["result"]

    def stream(self, method, params):
        with self.failing():
            call = self.channel.unary_stream("/orchestrata.v1.Orchestrata/Stream")
            yield from map(self.decoded, call(self.request(method, params), **self.options))

    def subscribe(self, **params):
        replies = self.stream("events.subscribe", params)
        assert "result" in next(replies)
        return (event for reply in replies for event in reply["events"])

    def watch(self, **params):
        *before, last = self.stream("events.watch", params)
        return [event for reply in before for event in reply["events"]], last["result"]

    def request(self, method, params):
        from orchestrata.server.network.protobuf import Request

        return Request(method=method, params=params).SerializeToString()

    def decoded(self, data):
        from google.protobuf.json_format import MessageToDict

        from orchestrata.server.network.protobuf import Reply

        return MessageToDict(Reply.FromString(data))

    @contextlib.contextmanager
    def failing(self):
        import grpc

        try:
            yield
        except grpc.RpcError as error:
            kind = dict(error.trailing_metadata() or ()).get("orchestrata-kind")
            status = error.code().name
            raise Failed(STATUSES.get(status, status), error.details(), kind) from None


def until(events, kind):
    """The events up to the first of that kind, and with it."""
    taken = []
    while not taken or taken[-1]["kind"] != kind:
        taken.append(next(events))
    return taken
