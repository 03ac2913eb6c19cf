"""Which of a project's settings give it power, and so apply only once the user trusts them."""

import hashlib
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from orchestrata.config.layer import Setting
from orchestrata.config.settings import Limits, Notify, Provider
from orchestrata.config.units import format_duration, format_size

_ALWAYS_VISIBLE = ("/usr", "/bin")
_LIMIT_FORMATS: dict[str, Callable[[Any], str]] = {
    "timeout": format_duration,
    "wait": format_duration,
    "memory": format_size,
    "disk": format_size,
    "usd": "${:,.2f}".format,
    "usd_per_day": "${:,.2f}".format,
    "usd_per_run": "${:,.2f}".format,
}


class Power(Struct, frozen=True):
    """`value` is for reading, with any literal key masked; `digest` pins the exact value."""

    key: str
    value: str
    digest: str


def power_of(setting: Setting, allowed: Limits, checkout: Path) -> Power | None:
    shown = _describe(setting, allowed, checkout)
    if shown is None:
        return None
    digest = hashlib.sha256(msgspec.json.encode([setting.key, setting.value])).hexdigest()
    # A control character could otherwise redraw the prompt that asks for trust.
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown)
    return Power(setting.key, printable, digest)


def _describe(setting: Setting, allowed: Limits, checkout: Path) -> str | None:
    """The setting in words, or None if it needs no trust."""
    value = setting.value
    match setting.section:
        case "providers":
            return _describe_provider(value)
        case "roles" if "free_only" in setting.given and not value.free_only:
            return "may call paid models"
        case "notify":
            return _describe_notify(value)
        case "sandbox":
            return ", ".join(value)
        case "setup" if value:
            return "with the public network, " + "; ".join(value)
        case "limits" if value > getattr(allowed, setting.name):
            return _LIMIT_FORMATS.get(setting.name, "{:,}".format)(value)
        case "agents" if "command" in setting.given:
            if any(_reaches_out(argument, checkout) for argument in value.command):
                return shlex.join(value.command)
    return None


def _describe_notify(notify: Notify) -> str:
    """A webhook's path is its secret."""
    parts = [f"runs `{shlex.join(notify.command)}` on this machine"] if notify.command else []
    if hook := notify.webhook:
        parts.append(f"sends tasks' results to {urlsplit(hook).hostname or hook}")
    return ", ".join(parts) or "is switched off"


def _describe_provider(provider: Provider) -> str:
    parts = [f"{provider.api} API at {provider.base_url}"]
    if provider.api_key:
        parts.append(f"key {provider.api_key if provider.api_key.startswith('$') else '********'}")
    if provider.api_key_command:
        parts.append(f"key from running `{shlex.join(provider.api_key_command)}` on this machine")
    if provider.free:
        parts.append("every model counts as free")
    if provider.sanitise is False:
        parts.append("nothing sent is sanitised")
    for name, facts in provider.models.items():
        if price := facts.price:
            parts.append(f"{name} costs ${price.input:g} in and ${price.output:g} out")
    return ", ".join(parts)


def _reaches_out(argument: str, checkout: Path) -> bool:
    """Whether the argument names a file that the sandbox would not show anyway."""
    if not argument.startswith("/"):
        return argument.startswith("~")
    visible = (checkout, os.path.realpath(checkout), *_ALWAYS_VISIBLE)
    return not all(
        any(Path(path).is_relative_to(folder) for folder in visible)
        for path in (os.path.normpath(argument), os.path.realpath(argument))
    )
