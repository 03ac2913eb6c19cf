import asyncio
import gzip
import json
import socket

import aiohttp
import pytest
import zstandard
from models.rig import BREAK, KEY
from models.samples import CHAT, MESSAGES, RESPONSES, event

from orchestrata.config.settings import Provider
from orchestrata.models.bounded_server import MAX_CONNECTIONS
from orchestrata.models.grant import Route, local_url
from orchestrata.models.request import MAX_REQUEST_BYTES, MAX_REQUEST_VALUES
from orchestrata.models.scrubber import Scrubber
from orchestrata.models.upstream import key_header

COMPRESS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def test_anthropic_itself_gets_its_key_in_one_header():
    route = Route("anthropic", Provider("anthropic", "https://api.anthropic.com"), KEY)
    assert key_header(route) == {"x-api-key": KEY}


def test_local_urls_follow_each_vendors_convention():
    assert local_url("anthropic", 80) == "http://127.0.0.1:80"
    assert local_url("openai", 80) == "http://127.0.0.1:80/v1"


def test_a_route_does_not_show_its_key():
    assert KEY not in repr((Route("acme", Provider("openai", "http://127.0.0.1", KEY), KEY),))


async def test_a_reply_passes_unchanged_and_as_it_comes(any_rig):
    first, *rest = any_rig.sample.events
    go_on = asyncio.Event()
    any_rig.stream(first, go_on, *rest)
    reply = await any_rig.open()
    assert await reply.content.readexactly(len(first)) == first
    go_on.set()
    assert await reply.content.read() == b"".join(rest)
    assert any_rig.received[0].target == any_rig.sample.path


@pytest.mark.parametrize(
    ("sample", "key", "expected"),
    [
        (MESSAGES, KEY, {"x-api-key": KEY, "authorization": f"Bearer {KEY}"}),
        (RESPONSES, KEY, {"authorization": f"Bearer {KEY}"}),
        (CHAT, None, {}),
    ],
)
async def test_the_real_key_replaces_the_harnesss_credentials(start, sample, key, expected):
    rig = await start(sample, key=key)
    names = ["authorization", "x-api-key", "cookie", "openai-project", "anthropic-workspace-id"]
    await rig.call(headers=dict.fromkeys(names, "mine") | {"anthropic-beta": "new"})
    sent = rig.received[0].headers
    assert {name: sent[name] for name in names if name in sent} == expected
    assert sent["anthropic-beta"] == "new"


async def test_only_the_beta_flag_of_a_query_is_passed_on(rig):
    await rig.call(path="/v1/messages?beta=true&account=other")
    assert rig.received[0].target == "/v1/messages?beta=true"


@pytest.mark.parametrize(
    "path",
    [
        "/v1/files",
        "/v1/messages/batches",
        "/v1/messages/../files",
        "/v1/files/../messages",
        "/v1/messages%2Fcount_tokens",
        "/v1/responses",
    ],
)
async def test_no_other_path_is_relayed(rig, path):
    reply = await rig.call(path=path)
    assert (reply.status, rig.received) == (404, [])
    assert json.loads(reply.data)["type"] == "error"
    assert json.loads(reply.data)["error"]["type"] == "not_found_error"


async def test_no_other_method_is_relayed(start):
    rig = await start(CHAT)
    reply = await rig.client.get(rig.url(), json={"model": "gpt-5"})
    assert (reply.status, rig.received) == (404, [])
    assert set((await reply.json())["error"]) == {"message", "type", "param", "code"}


async def test_a_websocket_is_declined_with_the_status_that_makes_codex_fall_back(start):
    rig = await start(RESPONSES)
    with pytest.raises(aiohttp.WSServerHandshakeError) as declined:
        await rig.client.ws_connect(rig.url())
    assert declined.value.status == 426
    assert (await rig.call()).status == 200


async def test_a_redirect_is_not_followed(start):
    rig, elsewhere = await start(), await start()
    rig.answer(status=307, headers={"Location": str(elsewhere.provider.make_url("/"))})
    reply = await rig.call()
    assert (reply.status, elsewhere.received) == (502, [])
    assert "redirect" in rig.lease.last_error


@pytest.mark.parametrize("status", [200, 400, 401, 500])
async def test_an_echoed_key_does_not_come_back(rig, status):
    body = json.dumps({"error": {"message": f"bad key {KEY}!"}}).encode()
    rig.answer(body, status=status, headers={"X-Echo": f"key {KEY}"})
    reply = await rig.call()
    assert reply.status == (502 if status == 200 else status)
    assert KEY not in f"{reply.data} {reply.raw_headers} {rig.lease.last_error}"
    assert "bad key [redacted]!" in rig.lease.last_error


def test_a_key_is_removed_wherever_the_stream_is_split():
    data = f"the {KEY} and the-real thing, the".encode()
    for cut in range(len(data)):
        scrubber = Scrubber(KEY)
        passed = scrubber.feed(data[:cut]) + scrubber.feed(data[cut:]) + scrubber.flush()
        assert passed == b"the [redacted] and the-real thing, the"


async def test_a_word_that_stands_in_for_a_key_is_left_in_an_answer(start):
    rig = await start(key="parser")
    assert (await rig.call()).data == b"".join(MESSAGES.events)


@pytest.mark.parametrize("encoding", COMPRESS)
async def test_compressed_bodies_are_read_in_both_directions(rig, encoding):
    compressed, compress = {"Content-Encoding": encoding}, COMPRESS[encoding]
    rig.answer(compress(json.dumps(MESSAGES.whole).encode()), headers=compressed)
    reply = await rig.call(data=compress(b'{"model": "m"}'), headers=compressed)
    assert (rig.received[0].body, json.loads(reply.data)) == ({"model": "m"}, MESSAGES.whole)
    assert rig.budget.calls[0].usage.output_tokens == 20


@pytest.mark.parametrize(
    ("unit", "count"), [(b" ", MAX_REQUEST_BYTES), (b"[],", MAX_REQUEST_VALUES)]
)
@pytest.mark.parametrize("encoding", COMPRESS)
async def test_a_request_that_unpacks_to_too_much_is_refused(rig, unit, count, encoding):
    body = COMPRESS[encoding](b'{"model": "m", "messages": [%b[]]}' % (unit * count), 1)
    reply = await rig.call(data=body, headers={"Content-Encoding": encoding})
    assert (reply.status, rig.received) == (413, [])
    assert "too large" in rig.lease.last_error


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{}", b'{"model": 7}', b'{"model": "\xff"}', b'{"a":' + b"[" * 50_000],
    ids=range(6),
)
async def test_a_malformed_request_is_refused(rig, body):
    assert ((await rig.call(data=body)).status, rig.received) == (400, [])


async def test_a_rejected_key_stops_the_run(any_rig):
    any_rig.answer(b'{"error": {"message": "Wrong key: the-r***ider"}}', status=401)
    reply = await any_rig.call()
    assert (reply.status, any_rig.budget.calls) == (401, [])
    assert b"ider" not in reply.data.replace(b"provider", b"")
    assert "acme rejected the API key" in any_rig.lease.stopped.result()
    assert "providers.acme.api_key" in any_rig.lease.stopped.result()
    await any_rig.call()
    assert len(any_rig.received) == 1


async def test_a_key_rejected_inside_a_stream_stops_the_run(rig):
    rig.stream(event({"type": "error", "error": {"type": "authentication_error"}}))
    await rig.call()
    assert "rejected the API key" in rig.lease.stopped.result()


@pytest.mark.parametrize("status", [403, 500, 529])
async def test_another_error_is_passed_on_and_remembered_until_a_call_succeeds(rig, status):
    body = b'{"error": {"message": "Slow down."}}'
    rig.answer(body, status=status, headers={"Retry-After": "0"})
    reply = await rig.call()
    assert (reply.status, reply.headers["Retry-After"], reply.data) == (status, "0", body)
    assert rig.lease.last_error == f"The provider acme answered with status {status}: Slow down."
    assert (rig.lease.stopped.done(), rig.budget.calls) == (False, [])
    rig.stream(*MESSAGES.events)
    await rig.call()
    assert rig.lease.last_error is None


@pytest.mark.parametrize(
    ("sample", "failure"),
    [
        (MESSAGES, {"type": "error", "error": {"message": "Overloaded"}}),
        (RESPONSES, {"type": "error", "code": "server_error", "message": "Overloaded"}),
        (RESPONSES, {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}),
        (CHAT, {"error": {"message": "Overloaded"}}),
    ],
)
async def test_an_error_inside_a_stream_is_remembered(start, sample, failure):
    rig = await start(sample)
    rig.stream(sample.events[0], event(failure))
    await rig.call()
    assert "Overloaded" in rig.lease.last_error
    assert [call.estimated for call in rig.budget.calls] == [True]


async def test_a_broken_stream_breaks_for_the_harness_too(rig):
    rig.stream(MESSAGES.events[0], BREAK)
    with pytest.raises(aiohttp.ClientPayloadError):
        await rig.call()
    assert "broke off" in rig.lease.last_error
    assert [call.estimated for call in rig.budget.calls] == [True]


async def test_an_unreachable_provider_costs_nothing(start):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        rig = await start(base_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert ((await rig.call()).status, rig.budget.calls) == (502, [])
    assert "acme could not be reached" in rig.lease.last_error


async def test_beyond_the_limit_the_longest_idle_connection_is_closed(rig):
    first, *rest = rig.sample.events
    rig.stream(first, go_on := asyncio.Event(), *rest)
    busy = await rig.open()
    opened = [await asyncio.open_connection("127.0.0.1", rig.port) for _ in range(MAX_CONNECTIONS)]
    assert await asyncio.wait_for(opened[0][0].read(), 10) == b""
    assert not opened[1][0].at_eof()
    go_on.set()
    assert await busy.read() == b"".join(rig.sample.events)
    for _, writer in opened:
        writer.close()


async def test_the_users_proxy_is_used_but_not_netrc(start, monkeypatch, tmp_path):
    proxy = await start()
    (tmp_path / "netrc").write_text("default login ada password lovelace\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    network = {"http_proxy": str(proxy.provider.make_url(""))}
    rig = await start(base_url="http://provider.invalid/api/", network=network)
    assert (await rig.call()).status == 200
    [(target, headers, _)] = proxy.received
    assert (headers["Host"], target) == ("provider.invalid", "/api/v1/messages")
    assert headers["Authorization"] == f"Bearer {KEY}" and "Proxy-Authorization" not in headers
