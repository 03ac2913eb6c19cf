"""The user's own proxy and certificates, as their environment names them."""

import contextlib
import functools
import ipaddress
import ssl
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from orchestrata.config.hosts import HostRule, as_address, is_loopback
from orchestrata.domain.errors import UsageError

if TYPE_CHECKING:
    from yarl import URL

# A company's certificate authority may be named in any of these.
_BUNDLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE")
AUTHORITY_VARIABLES = (*_BUNDLES, "SSL_CERT_DIR")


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
    return {
        "allow_redirects": False,
        "proxy": proxy[1] if proxy else None,
        "ssl": (secure and users_authorities(env)) or True,
    }


def users_authorities(env: Mapping[str, str]) -> ssl.SSLContext | None:
    """A context that trusts the user's certificate authorities too. None if they name none."""
    named = [env.get(name, "") for name in ("SSL_CERT_DIR", *_BUNDLES)]
    return _trusting(*named) if any(named) else None


def trusting_only(ca_file: str | None, key: str) -> ssl.SSLContext:
    """For a server with an authority of its own, which the setting `key` names. It blocks."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UsageError(
            f"{ca_file} gives no certificate: {error.strerror}.", f"Name a PEM file in `{key}`."
        ) from None


def proxy_to(env: Mapping[str, str], url: urllib.parse.SplitResult) -> tuple[str, str] | None:
    secure = url.scheme == "https"
    return proxy_for(env, url.hostname or "", url.port or (443 if secure else 80), secure=secure)


def require_usable_proxy(env: Mapping[str, str], url: str) -> None:
    """Refuse a SOCKS proxy. The error does not repeat its URL, which may hold a password."""
    parts = urllib.parse.urlsplit(url)
    proxy = proxy_to(env, parts)
    if proxy and not proxy[1].lower().startswith(("http://", "https://")):
        raise UsageError(
            f"{proxy[0]} names no HTTP proxy, and {parts.hostname} cannot be reached by SOCKS.",
            f"Set {parts.scheme.upper()}_PROXY to http://HOST:PORT, or add the host to NO_PROXY.",
        )


@functools.lru_cache(maxsize=8)
def _trusting(folder: str, *files: str) -> ssl.SSLContext:
    """The system's certificate authorities, and the user's."""
    context = ssl.create_default_context()
    if folder:
        context.load_verify_locations(capath=folder)
    for file in filter(None, files):
        with contextlib.suppress(OSError):
            context.load_verify_locations(file)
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
