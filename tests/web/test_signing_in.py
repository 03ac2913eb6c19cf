"""`orchestrata web`, and the ticket that its address carries."""

import http.client
import json
import socket
import time
from urllib.parse import urlsplit

import pytest

from orchestrata.domain.errors import Forbidden
from orchestrata.domain.page import TICKET_SECONDS
from orchestrata.server.web.tickets import Tickets
from support.browser import invitation
from support.terminal import Terminal


def request(url, method="GET", path="/", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers=headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode(), reply.headers


def redeem(url, held="", **headers):
    headers |= {"Ticket": url.partition("#ticket=")[2], "Authorization": f"Bearer {held}"}
    status, body, _ = request(url, "POST", "/session", **headers)
    return json.loads(body)["token"] if status == 200 else status


def test_a_ticket_buys_one_token_and_its_second_use_ends_that(user):
    def tokens():
        return len(user.json("token", "list"))

    url = user.run("web", "--port", "0").stdout.strip()
    assert redeem(url, Origin="http://elsewhere.example") == redeem(url + "0") == 403
    token = redeem(url)
    assert token.startswith("orc_") and token not in url
    assert redeem(url, token) == redeem(spare := invitation(user), token) == token
    assert (redeem(spare), tokens()) == (403, 1)
    assert (redeem(url), tokens()) == (403, 0)

    status, _, headers = request(url)
    assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]
    assert request(url, path="/static/../pages.py")[0] == 404
    assert request(url, Host="elsewhere.example")[0] == 403


def test_what_a_browser_would_send_to_the_next_holder_of_the_port_is_of_no_use(user):
    for stop in (lambda: user.run("rpc", "stop"), user.kill_daemon):
        token, spare = redeem(invitation(user)), invitation(user)
        user.run("token", "create", f"own-{token[-6:]}")
        stop()
        url = invitation(user)
        stale = f"{url.partition('#')[0]}#{spare.partition('#')[2]}"
        assert redeem(stale, token) == 403
    assert [each["name"][:3] for each in user.json("token", "list")] == ["own", "own"]


async def test_a_ticket_expires(monkeypatch):
    class NoTokens:
        def holder_of(self, secret):
            return None

    tickets = Tickets(NoTokens())
    ticket, later = tickets.issue(None), time.time() + TICKET_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(Forbidden, match="too old"):
        await tickets.redeem(ticket, "")


def test_a_terminal_opens_the_browser_and_a_busy_port_is_named(user):
    opener = user.bin / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {user.folder}/opened\n')
    opener.chmod(0o755)
    user.env["BROWSER"] = str(opener)
    terminal = Terminal(user, "web", "--port", "0")
    terminal.expect("in your browser")
    assert redeem((user.folder / "opened").read_text().strip()).startswith("orc_")

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"cannot listen on port {port}" in user.error("web", "--port", port)
