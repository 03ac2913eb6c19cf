"""Changing a task's limits: by its flags, or by another's caps."""

from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.config.settings import Limits
from orchestrata.config.units import parse_flag
from orchestrata.config.values import LIMIT_PARSERS
from orchestrata.domain.errors import UsageError

# The limits that one task may set. The others guard the machine, or span tasks.
_FLAGS = {
    "attempts": "--attempts",
    "timeout": "--timeout",
    "tokens": "--max-tokens",
    "usd": "--max-usd",
    "concurrency": "--concurrency",
}


def lowered(limits: Limits, caps: Mapping[str, float]) -> Limits:
    return replace(limits, **{name: min(cap, getattr(limits, name)) for name, cap in caps.items()})


def with_limits(limits: Limits, flags: Mapping[str, str]) -> Limits:
    """`flags` holds what was typed, keyed by the field of `Limits`."""
    for name, text in flags.items():
        if name not in _FLAGS:
            raise UsageError(f"A task has no limit `{name}`.", f"It may set {', '.join(_FLAGS)}.")
        limits = replace(limits, **{name: parse_flag(_FLAGS[name], text, LIMIT_PARSERS[name])})
    return limits
