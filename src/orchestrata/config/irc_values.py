"""Readers for the `irc` settings. No error repeats a password."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from orchestrata.config import values
from orchestrata.config.node import Node
from orchestrata.config.settings import IrcSettings
from orchestrata.config.values import Readers, read_fields
from orchestrata.config.variables import without_braces

NICK = re.compile(r"[A-Za-z\[\]\\`_^{|}][\w\[\]\\`^{|}-]{0,29}", re.ASCII)

_CHANNEL = re.compile(r"[#&][^\s,:]+")
_CHANNEL_BYTES = 50
_PROJECT = re.compile(r"\w[\w.-]{0,39}")
_QUOTE_IT = 'Write it in quotes, as "#agents": YAML takes a bare # for a comment.'


def irc(node: Node) -> IrcSettings:
    # Left to the default, `channel: #private` would post to another channel.
    if (channel := node.entries().get("channel")) and channel.null:
        raise channel.error("is empty", _QUOTE_IT)
    given = read_fields(node, _IRC)
    if "server" not in given:
        raise node.error("has no `server`", "Add one, such as `server: irc.example.org`.")
    host, port = given.pop("server")
    return IrcSettings(
        server=host, port=port or (6697 if given.get("tls", True) else 6667), **given
    )


def check_agent(name: str, node: Node, fields: Mapping[str, Any]) -> None:
    if fields["kind"] != "irc":
        if fields.get("account"):
            raise node.error("has an `account`, which only an `irc` agent takes", "Remove it.")
        return
    if not NICK.fullmatch(fields.get("target") or name):
        raise node.error("names no nick", "Give the member's nick as `target`.")
    for field in ("command", "model", "provider", "degrade_to"):
        if fields.get(field):
            raise node.error(f"is a member of a channel, so it takes no `{field}`", "Remove that.")


def account(node: Node) -> str:
    if not re.fullmatch(r"[^\s*?!@,:]+", name := node.filled()) or not name.isprintable():
        raise node.error(
            "has something that is not an account's name",
            "Give the name that its owner logs in with. A mask proves nothing.",
        )
    return name


def _server(node: Node) -> tuple[str, int | None]:
    text = node.filled()
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port != 0 and re.fullmatch(r"[\w.:\[\]-]+", text):
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise node.error("is not HOST or HOST:PORT", "Write one such as irc.example.org:6697.")


def _nick(node: Node) -> str:
    if not NICK.fullmatch(node.filled()):
        raise node.error(
            "is not a nick", "Use up to 30 letters and digits, and begin with a letter."
        )
    return node.filled()


def _channel(node: Node) -> str:
    name = node.filled()
    if not (_CHANNEL.fullmatch(name) and name.isprintable()) or len(name.encode()) > _CHANNEL_BYTES:
        raise node.error("is not one channel's name", _QUOTE_IT)
    return name


def _password(node: Node) -> str:
    if not node.filled().isprintable():
        raise node.error(
            "holds a line break or a control code", "Write it, or `$NAME`, on one line."
        )
    return without_braces(node.filled())


def _projects(node: Node) -> dict[str, str]:
    """A list names each project after its folder."""
    if isinstance(node.value, dict):
        named = list(node.value.items())
    else:
        named = [(os.path.basename(values.readable_path(each)), each) for each in node.items()]
    projects: dict[str, str] = {}
    for name, entry in named:
        if not _PROJECT.fullmatch(name) or name.lower() in map(str.lower, projects):
            raise entry.error(
                "needs a name of its own, of one word", "Name each, as in `{auth: ~/code/auth}`."
            )
        projects[name] = values.readable_path(entry)
    return projects


def _accounts(node: Node) -> tuple[str, ...]:
    return tuple(map(account, node.items()))


_IRC: Readers = {
    "server": _server,
    "tls": values.switch,
    "ca_file": values.readable_path,
    "channel": _channel,
    "nick": _nick,
    "account": account,
    "password": _password,
    "server_password": _password,
    "channel_key": _password,
    "accounts": _accounts,
    "patches_for": _accounts,
    "projects": _projects,
    "pace": values.duration,
}
