"""The user's own proxy and certificates, as their environment names them."""

import contextlib
import functools
import ipaddress
import ssl
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from orchestrata.config.hosts import HostRule, as_address, is_loopback

if TYPE_CHECKING:
    from yarl import URL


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


def way_to(env: Mapping[str, str], url: "URL") -> dict[str, Any]:
    """A request's options: the user's proxy and certificates, and no redirect to carry the key."""
    secure = url.scheme == "https"
    proxy = proxy_for(env, url.raw_host or "", url.port or 0, secure=secure)
    authorities = (env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None)
    return {
        "allow_redirects": False,
        "proxy": proxy[1] if proxy else None,
        "ssl": _trusting(*authorities) if secure and any(authorities) else True,
    }


@functools.lru_cache(maxsize=8)
def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    """The system's certificate authorities, and the user's."""
    context = ssl.create_default_context()
    with contextlib.suppress(OSError):
        context.load_verify_locations(file, folder)
    return context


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
