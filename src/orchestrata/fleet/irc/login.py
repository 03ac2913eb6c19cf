"""From a new connection to a registered one: capabilities, the account, and the nick."""

import asyncio
import base64
from collections.abc import Mapping
from typing import NamedTuple

from irctokens.line import Line

from orchestrata.config.settings import IrcSettings
from orchestrata.config.variables import variable_of
from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import UsageError
from orchestrata.fleet.irc.link import Link, Lost

WHOIS_ACCOUNT, WHOIS_END = "330", "318"

# `batch` and `server-time` tell a channel's replayed history from what is said now.
_WANTED = ("account-tag", "batch", "server-time")
_SASL_CHUNK = 400
_WELCOME, _SASL_DONE = "001", "903"
_NO_SERVICE = ("401", "408", "421")
_CHECK_LOGIN = "Check `irc.account` and `irc.password`."
_CURES = {
    **dict.fromkeys(("432", "433", "437"), "Choose another `irc.nick`."),
    "464": "Check `irc.server_password`.",
    "465": "Ask the server's operator.",
    **dict.fromkeys(("902", "904", "905", "906"), _CHECK_LOGIN),
}


class Passwords(NamedTuple):
    password: str | None
    server_password: str | None
    channel_key: str | None


def variables_of(settings: IrcSettings) -> dict[str, str]:
    """For each password that the environment holds, its variable."""
    given = {field: getattr(settings, field) or "" for field in Passwords._fields}
    return {field: name for field, text in given.items() if (name := variable_of(text))}


def passwords_of(settings: IrcSettings, env: Mapping[str, str]) -> Passwords:
    found = {field: getattr(settings, field) for field in Passwords._fields}
    for field, name in variables_of(settings).items():
        found[field] = env.get(name, "").strip()
        if not (found[field] and found[field].isprintable()):
            raise UsageError(
                f"`irc.{field}` needs ${name}, which is not set to one line of text.",
                f"Run `export {name}=...` and try again.",
            )
    return Passwords(**found)


async def register(link: Link, nick: str, account: str, passwords: Passwords) -> set[str]:
    """Returns the capabilities in force. With a password, it never goes on unauthenticated."""
    link.send_now("CAP", "LS", "302")
    if passwords.server_password:
        link.send_now("PASS", passwords.server_password)
    link.send_now("NICK", nick)
    link.send_now("USER", "orchestra", "0", "*", "Orchestrata")
    offered: set[str] = set()
    # A server that knows no capabilities goes straight to its welcome.
    while (line := await _expect(link, "CAP", _WELCOME)).command == "CAP":
        offered |= {each.partition("=")[0] for each in " ".join(line.params[2:]).split()}
        if line.params[2:3] != ["*"]:
            break
    wanted = offered & {*_WANTED, *(["sasl"] if passwords.password else [])}
    if wanted:
        link.send_now("CAP", "REQ", " ".join(sorted(wanted)))
        if "ACK" not in (await _expect(link, "CAP")).params:
            raise Lost("The server refused capabilities that it had offered.")
    if passwords.password and "sasl" in wanted:
        await _sasl(link, account, passwords.password)
    if line.command != _WELCOME:
        link.send_now("CAP", "END")
        await _expect(link, _WELCOME)
    if passwords.password and "sasl" not in wanted:
        await _identify(link, nick, account, passwords.password)
    return wanted


async def _sasl(link: Link, account: str, password: str) -> None:
    link.send_now("AUTHENTICATE", "PLAIN")
    await _expect(link, "AUTHENTICATE")
    response = base64.b64encode(f"\0{account}\0{password}".encode()).decode()
    for start in range(0, len(response) + 1, _SASL_CHUNK):
        link.send_now("AUTHENTICATE", response[start : start + _SASL_CHUNK] or "+")
    await _expect(link, _SASL_DONE)


async def _identify(link: Link, nick: str, account: str, password: str) -> None:
    """`SQUERY` reaches only a service, and so never someone who has taken the nick NickServ."""
    link.send_now("SQUERY", "NickServ", f"IDENTIFY {account} {password}")
    for tries in range(1, 7):
        await asyncio.sleep(backoff(tries, 0.05, 4))
        await link.send("WHOIS", nick)
        line = await _expect(link, WHOIS_ACCOUNT, WHOIS_END, *_NO_SERVICE)
        if line.command == WHOIS_ACCOUNT:
            await _expect(link, WHOIS_END)
            return
        if line.command != WHOIS_END:
            raise Lost(
                "The server offers no SASL, and NickServ is not among its services.",
                "Link services to it, or remove `irc.password`.",
            )
    raise Lost(f"NickServ did not log in the account {account}.", _CHECK_LOGIN)


async def _expect(link: Link, *commands: str) -> Line:
    while (line := await link.receive()).command not in commands:
        if cure := _CURES.get(line.command):
            raise Lost(f"The server says: {' '.join(line.params[1:]).rstrip('.')}.", cure)
    return line
