"""Who gets in on the network, and what a bad caller can do to the others."""

import http.client
import json
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from orchestrata.domain.requests import MAX_REQUEST_BYTES
from orchestrata.egress import reserved
from orchestrata.egress.dial import dial
from support import team
from support.peers import Failed, until
from support.site import fetch
from support.user import ROOT

GRPCURL = ROOT / ".tools/grpcurl/bin/grpcurl"


def as_page(daemon, token, origin=None):
    origin = origin or f"http://{urlsplit(daemon.url).netloc}"
    offered = ["orchestrata.v1", f"orchestrata.token.{token}"]
    return daemon.peer("websocket", None, origin=origin, subprotocols=offered)


def status_of(connect):
    with pytest.raises(InvalidStatus) as refused:
        connect()
    return refused.value.response.status_code


def close_code_of(use):
    with pytest.raises(ConnectionClosed) as closed:
        use()
    return closed.value.rcvd.code


def test_approving_is_refused_with_no_token_a_wrong_one_or_from_another_site(daemon):
    task, full, wrong = daemon.settled()["id"], daemon.tokens["full"], "orc_" + "0" * 48

    for token in (None, wrong, "é"):
        assert status_of(lambda token=token: daemon.peer("websocket", token)) == 401
    assert close_code_of(lambda: as_page(daemon, wrong).call("task.approve", task=task)) == 4401
    for site in ("https://example.test", "http://127.0.0.1:1", "null"):
        assert status_of(lambda site=site: as_page(daemon, full, site)) == 403
    rebound = http.client.HTTPConnection(urlsplit(daemon.url).netloc)
    headers = {"Host": "example.test", "Origin": "http://example.test"}
    rebound.request("GET", "/rpc", headers=headers | {"Authorization": f"Bearer {full}"})
    assert rebound.getresponse().status == 403
    rebound.close()

    strangers = [daemon.peer("grpc", token) for token in (None, wrong)]
    for peer in (*strangers, daemon.peer("grpc", origin="https://example.test")):
        for method in daemon.admin.call("schema.get")["methods"]:
            assert peer.error(method, task=task).code == "UNAUTHENTICATED"
        with pytest.raises(Failed, match="token is missing"):
            peer.subscribe()
    assert daemon.admin.call("task.get", task=task)["status"] == "resolved"

    page = as_page(daemon, full)
    assert page.socket.subprotocol == "orchestrata.v1"
    assert page.call("task.approve", task=task)["status"] == "landed"


def test_revoking_a_token_ends_its_connections_and_no_others(daemon):
    user = daemon.user
    token = user.run("token", "create", "bot").stdout.strip()
    assert "already a token" in str(daemon.admin.error("token.create", name="bot"))
    assert "cannot name" in str(daemon.admin.error("token.create", name="a\x1bb"))
    assert "bot   read-only" in user.run("token", "list").stdout
    assert token not in (user.state / "tokens.json").read_text()
    on_socket, on_grpc = (daemon.peer(each, token).subscribe() for each in ("websocket", "grpc"))
    other = daemon.peer("websocket")

    user.run("token", "revoke", "bot")

    assert close_code_of(lambda: next(on_socket)) == 4401
    with pytest.raises(Failed, match="revoked"):
        next(on_grpc)
    assert status_of(lambda: daemon.peer("websocket", token)) == 401
    assert other.call("task.list", limit=0) == []


def test_malformed_and_oversized_frames_harm_only_their_sender(daemon):
    bystander = daemon.peer("websocket")
    live = bystander.subscribe()
    for peer in map(daemon.peer, ("unix", "websocket")):
        positional = '{"jsonrpc": "2.0", "id": 1, "method": "task.list", "params": [1]}'
        deep = '{"jsonrpc": "2.0", "method": "x", "params": ' + "[" * 100_000
        for text, code in ("{", -32700), ("[1]", -32600), (deep, -32700), (positional, -32602):
            peer.send(text)
            assert json.loads(peer.receive())["error"]["code"] == code
    assert close_code_of(lambda: peer.call("task.get", task="x" * MAX_REQUEST_BYTES)) == 1009
    peer = daemon.peer("websocket")
    peer.send(b"\xff", text=True)
    assert close_code_of(peer.receive) == 1007

    peer = daemon.peer("grpc")
    with pytest.raises(Failed, match="Not a Request"):
        peer.send(b"\xff\xff")
    assert peer.error("task.list", limit=float("nan")).code == "arguments"
    assert peer.error("task.get", task="x" * MAX_REQUEST_BYTES).code == "RESOURCE_EXHAUSTED"
    assert "Stream" in str(peer.error("events.subscribe"))
    for address in (urlsplit(daemon.url).netloc, daemon.address):
        with socket.create_connection(address.split(":")) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\nnot a header\r\n\r\n")
            stranger.recv(1)
    assert "Traceback" not in (daemon.user.state / "daemon.log").read_text()

    card = peer.call("board.create", text="Still here", place="project")
    assert next(live)["task_id"] == card["id"]


def test_a_call_that_waits_and_a_reader_that_stalls_hold_up_nobody(daemon):
    talk = "yes $(printf %015000d 0) | head -n 600; date +%N >> a.txt"
    daemon.user.agent(f"{talk}; {team.until(daemon.user, 'asked')}", "talker")
    daemon.user.configure(default_agent="shell")
    stalled = [daemon.peer(each).subscribe() for each in ("unix", "websocket", "grpc")]
    peer = daemon.peer("websocket")
    live = peer.subscribe(kinds=["resolved"])
    ended = peer.call("events.subscribe")["subscription"]
    assert peer.call("events.unsubscribe", subscription=ended) is True

    task = daemon.start(agent="talker")
    peer.ask("events.watch", task=task, start=2**53)
    assert peer.call("task.get", task=task)["status"] in ("queued", "running")
    team.release(daemon.user, "asked")

    assert next(live)["task_id"] == task
    assert all(each.get("method") is None for each in peer.unread)
    for events in stalled:
        numbers = [int(event["seq"]) for event in until(events, "resolved")]
        assert len(numbers) > 600 and numbers == [*range(numbers[0], numbers[-1] + 1)]


def test_no_sandbox_reaches_a_listener_even_if_its_port_is_allowed(daemon):
    user, addresses = daemon.user, [urlsplit(daemon.url).netloc, daemon.address]
    reach = "; ".join(
        f"{fetch(f'http://{each}/')}; no_proxy= NO_PROXY= {fetch(f'http://{each}/')}"
        for each in addresses
    )
    user.agent(f"({reach}) > a.txt 2>&1; true", "prober")
    user.configure(default_agent="shell", sandbox={"egress": addresses})
    task = daemon.settled(agent="prober")
    user.configure(sandbox={"egress": []})

    seen = user.file_in(task, "a.txt")
    assert seen.count("Connection refused") == 2, seen
    assert seen.count("where Orchestrata itself listens") == 2, seen
    refusals = [event["payload"] for event in user.events(task, "egress.refused")]
    assert [each["command"] for each in refusals] == [None, None]


async def test_a_port_that_a_run_already_had_is_closed_once_a_listener_takes_it():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with reserved.port(port), pytest.raises(PermissionError):
            await dial(["127.0.0.1"], port)
        (await dial(["127.0.0.1"], port)).close()


def test_grpcurl_works_by_reflection_and_by_the_published_proto(daemon, tmp_path):
    def grpcurl(*arguments, token=daemon.tokens["read"]):
        command = [GRPCURL, "-plaintext", "-H", f"authorization: Bearer {token}", *arguments]
        return subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)

    def compiled(*arguments):
        from google.protobuf.descriptor_pb2 import FileDescriptorSet

        assert grpcurl("-protoset-out", "set", *arguments, "describe", service).returncode == 0
        file = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file[-1]
        return file.package, [*file.message_type], [*file.service]

    service, address = "orchestrata.v1.Orchestrata", daemon.address
    (tmp_path / "our.proto").write_text(daemon.user.run("rpc", "proto").stdout)
    assert compiled("-proto", "our.proto") == compiled(address)

    assert "Unauthenticated" in grpcurl(address, "list", token="wrong").stderr

    task = daemon.admin.call("board.create", text="For grpcurl", place="project")
    request = json.dumps({"method": "task.list", "params": {"limit": 1}})
    for how in ([], ["-proto", "our.proto"]):
        call = (*how, "-d", request, address, f"{service}/Call")
        assert json.loads(grpcurl(*call).stdout)["result"] == [task]
        assert "Unauthenticated" in grpcurl(*call, token="wrong").stderr
    request = json.dumps({"method": "events.watch", "params": {"task": task["id"]}})
    assert '"kind": "waiting"' in grpcurl("-d", request, address, f"{service}/Stream").stdout
