"""Readers for the settings of a graph server. No error repeats a password."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.config.node import Node
from orchestrata.config.settings import GraphServer, Settings
from orchestrata.config.values import Readers, read_fields
from orchestrata.config.variables import variable_of
from orchestrata.domain.errors import UsageError

_URL = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?/?")
_URL_CURE = (
    "Write bolt://HOST:PORT, or bolt+s://HOST:PORT for TLS. `user` and `password` are keys of"
    " their own."
)


def graph(node: Node) -> GraphServer:
    readers: Readers = {"url": _url, **dict.fromkeys(("user", "password", "database"), Node.filled)}
    given = read_fields(node, readers)
    if "url" not in given:
        raise node.error("has no `url`", _URL_CURE)
    if "password" in given and "user" not in given:
        raise node.error("has a `password` and no `user`", "Add the user.")
    return GraphServer(**given)


def server_in(settings: Settings, env: Mapping[str, str]) -> GraphServer | None:
    """The server, with its password's variable looked up. None means the embedded store."""
    server = settings.graph
    if not (server and (name := variable_of(server.password))):
        return server
    if not env.get(name):
        raise UsageError(f"`graph.password` names ${name}, which is not set.", "Export it.")
    return replace(server, password=env[name])


def _url(node: Node) -> str:
    if not _URL.fullmatch(node.filled()):
        raise node.error("is not a Bolt URL", _URL_CURE)
    return node.filled().removesuffix("/")
