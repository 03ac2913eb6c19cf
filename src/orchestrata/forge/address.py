"""Which repository is meant, at which API, and with which token."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from orchestrata.config.hosts import is_loopback
from orchestrata.domain.errors import UsageError
from orchestrata.domain.pulls import token_in

PUBLIC_API = "https://api.github.com"
_PUBLIC_HOSTS = ("github.com", "www.github.com", "ssh.github.com")
_REPOSITORY = re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII)
_REMOTE = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/"
    r"|(?:[^/@:]+@)?(?P<scp>[^/:]+):(?!//)/?)(?P<path>.+?)(?:\.git)?/?"
)


class Address(Struct, frozen=True):
    """`repository` is `owner/name`."""

    api_url: str
    repository: str
    token: str

    def __post_init__(self) -> None:
        if not is_plain_api(self.api_url) or re.search(r"[?#]", self.api_url):
            raise UsageError(
                "GitHub's API must be at an https URL, or at an http one on loopback.",
                f"Give one like {PUBLIC_API} or https://HOST/api/v3.",
            )
        if not _REPOSITORY.fullmatch(self.repository):
            raise UsageError(f"{self.repository!r} names no repository.", "Write it as owner/name.")
        if not (self.token.isascii() and self.token.isprintable()):
            raise UsageError(
                "The GitHub token holds a line break or an unusual character.", "Copy it again."
            )

    def __repr__(self) -> str:
        return f"{self.repository} at {self.api_url}"

    def serves(self, remote_url: str) -> bool:
        """Whether git may show the token to this remote."""
        host = urlsplit(remote_url).hostname if is_private_way(remote_url) else None
        return bool(host) and urlsplit(self.api_url).hostname in (host, f"api.{host}")


def is_private_way(url: str) -> bool:
    """Whether nobody on the way can read what is sent to it."""
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.port != 0 else None
    except ValueError:
        return False
    return bool(
        host and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host)))
    )


def is_plain_api(url: str) -> bool:
    """Whether a token may be sent there. An `@` or a backslash can disguise a URL's host."""
    return is_private_way(url) and not re.search(r"[@\\\s]", url)


def address_of(remote_url: str, env: Mapping[str, str]) -> Address:
    """No API is guessed from an unknown host, which would then be sent the token."""
    found = _REMOTE.fullmatch(remote_url)
    is_public = found and (found["host"] or found["scp"]).lower() in _PUBLIC_HOSTS
    api_url = env.get("GITHUB_API_URL", "").strip().rstrip("/") or (is_public and PUBLIC_API)
    if not api_url:
        raise UsageError(
            "The remote `origin` is not on github.com.",
            f"If its host is your SSH alias for that, run `export GITHUB_API_URL={PUBLIC_API}`."
            " For a GitHub server, give https://HOST/api/v3.",
        )
    named = found["path"] if found and _REPOSITORY.fullmatch(found["path"]) else None
    if not (repository := named or env.get("GITHUB_REPOSITORY", "").strip()):
        raise UsageError(
            "The URL of the remote `origin` names no repository on GitHub.",
            "Run `export GITHUB_REPOSITORY=owner/name`.",
        )
    if not (token := token_in(env)):
        raise UsageError(
            "A pull request needs $GITHUB_TOKEN or $GH_TOKEN, and neither is set.",
            "Run `export GITHUB_TOKEN=$(gh auth token)`, or make a token in GitHub's settings.",
        )
    return Address(api_url, repository, token)
