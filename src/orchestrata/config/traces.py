"""The collector that traces are sent to."""

import re
from collections.abc import Mapping

from msgspec import Struct

from orchestrata.config import values
from orchestrata.config.node import Node
from orchestrata.config.settings import Settings, Traces
from orchestrata.config.values import read_fields
from orchestrata.config.variables import VARIABLE, name_in
from orchestrata.domain.errors import UsageError

_PATH = "/v1/traces"
_HEADER_NAME = re.compile(r"[\w.-]+", re.ASCII)
_CREDENTIAL = re.compile("auth|key|token|secret|team")
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")


class Endpoint(Struct, frozen=True):
    """`network` is the part of the environment that names proxies and certificates."""

    url: str
    headers: dict[str, str]
    network: dict[str, str]

    @property
    def secrets(self) -> list[str]:
        """The last word of each header that may hold a credential."""
        words = {name.lower(): value.split()[-1] for name, value in self.headers.items()}
        return [word for name, word in words.items() if _CREDENTIAL.search(name)]


def read(node: Node) -> Traces:
    traces = Traces(**read_fields(node, {"otlp": values.base_url, "headers": _headers}))
    if traces.headers and not traces.otlp:
        raise node.error("has `headers` but no `otlp`", "Add the collector's URL.")
    return traces


def configured(settings: Settings, env: Mapping[str, str]) -> Endpoint | None:
    traces = settings.traces
    return endpoint(traces.otlp, traces.headers, env) if traces.otlp else None


def endpoint(url: str, headers: Mapping[str, str], env: Mapping[str, str]) -> Endpoint:
    """The collector's endpoint, with the variables in its headers looked up."""
    return Endpoint(
        url.removesuffix(_PATH) + _PATH,
        {name: _filled(name, value, env) for name, value in headers.items()},
        {name: value for name, value in env.items() if name.upper() in _NETWORK},
    )


def _headers(node: Node) -> dict[str, str]:
    for name, entry in node.entries().items():
        if not _HEADER_NAME.fullmatch(name):
            raise entry.error("is not the name of a header", "Use letters, digits and `-`.")
    return {name: entry.filled() for name, entry in node.entries().items()}


def _filled(name: str, value: str, env: Mapping[str, str]) -> str:
    def looked_up(found: re.Match[str]) -> str:
        variable = name_in(found)
        if not (text := env.get(variable, "").strip()):
            raise UsageError(
                f"The collector's header {name} needs ${variable}, which is not set.",
                f"Run `export {variable}=...` and try again.",
            )
        return text

    value = VARIABLE.sub(looked_up, value)
    if not (_HEADER_NAME.fullmatch(name) and value and value.isascii() and value.isprintable()):
        raise UsageError(
            "A header for the collector is not `Name: value`, in plain ASCII on one line.",
            "Write one such as 'Authorization: Bearer $TOKEN'.",
        )
    return value
