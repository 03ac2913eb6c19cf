"""The user's own proxy, as their environment names it."""

import contextlib
import ipaddress
import urllib.request
from collections.abc import Mapping

from orchestrata.config.hosts import HostRule, as_address, is_loopback


def proxy_for(
    env: Mapping[str, str], host: str, port: int, *, secure: bool
) -> tuple[str, str] | None:
    """The variable that applies, and its URL. This machine is always reached directly."""
    for name in ("https_proxy" if secure else "http_proxy", "all_proxy"):
        if url := _variable(env, name):
            if is_loopback(host) or _excepted(_variable(env, "no_proxy"), host, port):
                return None
            return name.upper(), url if "://" in url else f"http://{url}"
    return None


def _variable(env: Mapping[str, str], name: str) -> str:
    return env.get(name, env.get(name.upper(), "")).strip()


def _excepted(no_proxy: str, host: str, port: int) -> bool:
    entries = [entry.removeprefix("*.") for entry in no_proxy.replace(",", " ").split()]
    if "*" in entries:
        return True
    if address := as_address(host):
        for entry in entries:
            with contextlib.suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
    bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
    return bool(bypass(str(HostRule(host, port)), {"no": ",".join(entries)}))
