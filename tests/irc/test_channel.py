"""The connection, against a real ngIRCd."""

import asyncio
import time

import pytest

from orchestrata.config.settings import IrcSettings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.fleet.irc.channel import Channel
from support.irc import PASSWORD


def channel_on(network, heard=None, nick="orchestra", **changes):
    given = {"server": "127.0.0.1", "port": network.tls_port, "ca_file": str(network.ca_file)}
    settings = IrcSettings(**given | {"pace": 0.001} | changes)
    return Channel(settings, {}, nick, (heard or asyncio.Queue()).put_nowait, lambda _: None)


async def test_a_nick_that_changes_hands_does_not_lend_its_account(ngircd):
    heard = asyncio.Queue()
    alice, mallory = ngircd.person("al", "alice"), ngircd.person("alice")
    outsider = ngircd.person("out", "bob", channel=None)
    async with channel_on(ngircd, heard).joined(), asyncio.timeout(30):
        outsider.ask("PRIVMSG orchestra :cancel tsk_1\r\nPING sent", "sent")
        mallory.send("NOTICE #agents :orchestra: cancel tsk_2")
        mallory.say("orchestra: cancel tsk_3")
        forged = await heard.get()
        assert forged.text == "tsk_3"
        # These block the loop, so that the WHOIS is sent before the change is seen.
        mallory.ask("NICK mallory", "NICK")
        alice.ask("NICK alice", ":al!")
        assert await forged.account() is None
        alice.say("orchestra: cancel tsk_4")
        assert await (await heard.get()).account() == "alice"
        assert await forged.account() is None


async def test_lines_are_paced_after_a_short_burst(ngircd):
    async with (channel := channel_on(ngircd, pace=0.05)).joined():
        started = time.monotonic()
        await channel.say([f"line {number}" for number in range(15)])
        assert time.monotonic() - started >= 10 * 0.05
        with pytest.raises(ValueError, match="control code"):
            await channel.say(["hello\r\nQUIT"])


async def test_each_failure_to_get_in_is_named(ngircd):
    owner = ngircd.person("taken", channel="#locked")
    owner.ask("MODE #locked +k sesame", "+k")
    for changes, said in (
        ({"ca_file": None}, "not trusted.*irc.ca_file"),
        ({"server": "localhost"}, "not trusted"),
        ({"nick": "taken"}, "irc.nick"),
        ({"channel": "#locked"}, "irc.channel_key"),
        ({"password": "$UNSET"}, r"needs \$UNSET"),
        ({"password": "mistaken"}, "did not log in"),
    ):
        with pytest.raises(OrchestrataError, match=said):
            async with channel_on(ngircd, **changes).joined():
                pass
    keyed = {"channel": "#locked", "channel_key": "sesame", "password": PASSWORD}
    async with channel_on(ngircd, **keyed, tls=False, port=ngircd.port).joined():
        assert "orchestra" in owner.ask("WHOIS orchestra", " 330 ")
