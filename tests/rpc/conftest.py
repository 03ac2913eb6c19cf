import contextlib

import pytest

from support.peers import Grpc, Unix, WebSocket
from support.policies import ASK_FIRST, own_policy
from support.user import User


class Daemon:
    """One with both listeners on. Its default agent changes a file at once."""

    def __init__(self, user):
        self.user = user
        self.opened = contextlib.ExitStack()
        user.commit({"a.txt": "one\n"})
        own_policy(user, ASK_FIRST)
        user.agent_with_tools("tool ask_human question=Which? >> a.txt", "asker")
        user.agent_with_tools(
            'tool memory_upsert key=k value="$(grep -m1 ^say:)" >> a.txt; true', "storer"
        )
        user.agent("echo working; date +%N >> a.txt")
        self.url = user.json("rpc", "start", "--port", "0")["url"]
        self.admin = Unix(user)
        self.address = self.admin.call("listener.start", transport="grpc", port=0)["url"]
        self.tokens = {scope: self.mint(scope, scope) for scope in ("read", "full")}

    def mint(self, name, scope):
        return self.admin.call("token.create", name=name, scope=scope)["token"]

    def peer(self, transport, token="full", **options):
        token = self.tokens.get(token, token)
        if transport == "unix":
            peer = Unix(self.user)
        elif transport == "websocket":
            peer = WebSocket(self.url, token, **options)
        else:
            peer = Grpc(self.address, token, **options)
        self.opened.callback(peer.close)
        return peer

    def start(self, text="Do it", **more):
        more = {"checks": ["true"], "place": "project"} | more
        return self.admin.call("task.create", text=text, **more)["id"]

    def settled(self, text="Do it", **more):
        return self.admin.call("events.watch", task=self.start(text, **more), start=2**53)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("rpc"))
    try:
        yield Daemon(user)
    finally:
        log = user.leave()
    assert "Traceback" not in log


@pytest.fixture
def daemon(shared):
    with shared.opened:
        yield shared


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    yield user
    assert "Traceback" not in user.leave()
