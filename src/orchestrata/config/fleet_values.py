"""Readers for the settings of Redis and the fleet. No error repeats a password."""

import re
from collections.abc import Mapping
from typing import Any

from orchestrata.config import values
from orchestrata.config.node import Node
from orchestrata.config.settings import FleetSettings, RedisSettings, Settings
from orchestrata.config.values import Readers, read_fields
from orchestrata.config.variables import VARIABLE, name_in, variable_of, without_braces
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import home_folder

REDIS_URL_CURE = "Write redis://HOST:PORT, or rediss://:$PASSWORD@HOST:PORT for TLS and a password."
SECRET_CURE = "Make one with `openssl rand -hex 32`, and give every machine the same."
NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
NAME_CURE = "Use up to 64 letters, digits, `_`, `-` and `.`."

_SHORTEST_LEASE_SECONDS = 0.5


def redis(node: Node) -> RedisSettings:
    readers: Readers = {"url": _url, "ca_file": values.readable_path}
    given = read_fields(node, {**readers, "max_events": values.count})
    if "url" not in given:
        raise node.error("has no `url`", REDIS_URL_CURE)
    return RedisSettings(**given)


def stream_target(
    settings: Settings, env: Mapping[str, str]
) -> tuple[RedisSettings, dict[str, str]] | None:
    """The settings of the event stream, with the variables that complete them."""
    if (url := settings.redis.url) is None:
        return None
    names = [name_in(found) for found in VARIABLE.finditer(url)]
    for name in names:
        if not env.get(name, "").strip():
            raise UsageError(f"`redis.url` needs ${name}, which is not set.", "Export it.")
    return settings.redis, {"HOME": home_folder(env), **{name: env[name] for name in names}}


def fleet(node: Node) -> FleetSettings:
    readers: Readers = {"secret": lambda each: without_braces(each.filled()), "lease": _lease}
    return FleetSettings(**read_fields(node, readers))


def check_agent(node: Node, fields: Mapping[str, Any]) -> None:
    if fields["kind"] != "fleet":
        if fields.get("agent"):
            raise node.error("has `agent`, which names a worker's own", "Use `kind: fleet`.")
        return
    for key in ("model", "provider", "command", "degrade_to"):
        if fields.get(key):
            raise node.error(f"runs on a worker, so it takes no `{key}`", "Set that on the worker.")
    for key in ("target", "agent"):
        if fields.get(key) and not NAME.fullmatch(fields[key]):
            raise node.error(f"has a `{key}` that is not a usable name", NAME_CURE)


def fleet_variables(settings: Settings) -> dict[str, str]:
    """The variables that a task needs to reach its worker. Like keys, they are never stored."""
    if not (secret := settings.fleet.secret):
        return {}
    found = [*VARIABLE.finditer(settings.redis.url or ""), VARIABLE.fullmatch(secret)]
    return {each[0]: name_in(each) for each in found if each}


def without_password(url: str) -> str:
    return re.sub(r"(?<=://).*@", "", url)


def _url(node: Node) -> str:
    text = node.filled()
    if not (variable_of(text) or text.startswith(("redis://", "rediss://", "unix://"))):
        raise node.error("is neither a Redis URL nor one variable", REDIS_URL_CURE)
    return text


def _lease(node: Node) -> float:
    if (seconds := values.duration(node)) < _SHORTEST_LEASE_SECONDS:
        raise node.error("is too short for a heartbeat to cross a network", "Give 1s or more.")
    return seconds
