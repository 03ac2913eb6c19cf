"""The kinds of tracker, and the making of one from a workflow's settings."""

import functools
import importlib
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.variables import variable_of
from orchestrata.domain.issues import TrackerError, TrackerSettings
from orchestrata.domain.text import visible
from orchestrata.trackers.base import Kind, Tracker

KINDS = sorted(file.stem for file in Path(__file__).with_name("kinds").glob("[a-z]*.py"))


@functools.cache
def kind_named(name: str) -> Kind:
    """The first call imports the adapter, so make it off the event loop."""
    if name not in KINDS:
        raise TrackerError(
            "unsupported_tracker_kind",
            f"`{visible(name)}` is not a kind of tracker.",
            f"Set `tracker.kind` to one of {', '.join(KINDS)}.",
        )
    kind: Kind = importlib.import_module(f"{__package__}.kinds.{name}").KIND
    return kind


def tracker_for(settings: TrackerSettings, env: Mapping[str, str]) -> Tracker:
    """It imports the adapter, so call it off the event loop."""
    kind = kind_named(settings.kind)
    written, provider = _written(settings), resolved_provider(settings, env)
    secrets = _secrets(kind, kind.secret, written, provider, env) if kind.secret else {}
    return kind.adapter(replace(settings, provider=provider), secrets, env)


def resolved_provider(settings: TrackerSettings, env: Mapping[str, str]) -> dict[str, object]:
    kind, written = kind_named(settings.kind), _written(settings)
    provider = {key: _resolved(key, value, kind, env) for key, value in written.items()}
    return {key: value for key, value in provider.items() if value is not None}


def _written(settings: TrackerSettings) -> dict[str, object]:
    fallbacks = {key: f"${name}" for key, name in kind_named(settings.kind).fallbacks.items()}
    return fallbacks | {
        k: value for k, value in settings.provider.items() if value not in (None, "")
    }


def _variable(value: object) -> str | None:
    return variable_of(value.strip()) if isinstance(value, str) else None


def _resolved(key: str, value: object, kind: Kind, env: Mapping[str, str]) -> object:
    if not (name := _variable(value)):
        return value
    if found := env.get(name, "").strip():
        return found
    if key == kind.secret or name == kind.fallbacks.get(key):
        return None
    # To go on without it would widen the scope, or send the token to the default endpoint.
    raise TrackerError(
        "invalid_tracker_config",
        f"`tracker.provider.{visible(key)}` is ${name}, which is not set.",
        f"Export {name}, or write the value in the file.",
    )


def _secrets(
    kind: Kind,
    key: str,
    written: Mapping[str, object],
    provider: Mapping[str, object],
    env: Mapping[str, str],
) -> dict[str, str]:
    name, token, usual = _variable(written[key]), provider.get(key), kind.fallbacks[key]
    if token is None:
        raise TrackerError(
            "missing_tracker_secret",
            f"The tracker needs a token, and {name} is not set.",
            f"Export {name}, or name another variable in `tracker.provider.{key}`.",
        )
    if not isinstance(token, str) or not (token.isascii() and token.isprintable()):
        raise TrackerError(
            "invalid_tracker_config",
            f"{name or f'`tracker.provider.{key}`'} does not hold a token.",
            "Paste it again, as one line of plain text.",
        )
    unused = {usual: value} if (value := env.get(usual, "").strip()) else {}
    return unused | {name or key: token}
