"""What the gateway is asked to serve. Cheap to import, unlike the gateway itself."""

from typing import Protocol

from msgspec import Struct

from orchestrata.domain.events import ModelCall
from orchestrata.domain.usage import Api


class Route(Struct, frozen=True):
    """A provider, and the real key to it. `network` has the user's proxies and certificates."""

    provider: str
    api: Api
    base_url: str
    key: str | None
    network: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"Route({self.provider!r}, {self.api!r})"


class Budget(Protocol):
    def refusal(self) -> str | None:
        """Why no further call may be made. Asked before every metered call."""

    async def charge(self, call: ModelCall) -> None:
        """Called once for each call that cost anything, before its reply ends."""


class Grant(Struct, frozen=True):
    """Calls go to the first route. With a `token`, their paths must start with it."""

    owner: str
    routes: tuple[Route, ...]
    budget: Budget
    token: str = ""


def local_url(api: Api, port: int, token: str = "") -> str:
    """What stands in for a provider's `base_url` inside the sandbox."""
    return f"http://127.0.0.1:{port}{base_path(api, token)}"


def base_path(api: Api, token: str = "") -> str:
    """OpenAI's clients expect the version in the base URL; the others add it themselves."""
    return (token and f"/{token}") + ("/v1" if api == "openai" else "")
