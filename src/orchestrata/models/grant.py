"""What the gateway is asked to serve. Cheap to import, unlike the gateway itself."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import Any, Literal, Protocol

from msgspec import Struct

from orchestrata.config.providers import is_free
from orchestrata.config.settings import ModelFacts, Provider
from orchestrata.domain.events import Delayed, Fallback, ModelCall
from orchestrata.domain.usage import Api, Strategy

# How long one call waits for a route. Every harness waits longer than this for a reply.
PATIENCE_SECONDS = 120


class Route(Struct, frozen=True, dict=True):
    """One way to a model. `provider` is the name of the one whose `settings` these are.

    `network` has the user's proxies and certificates. A route with a `model` sends every request
    to that model, whatever the request names. Without one, `usual_model` is the agent's own, if
    that is known.
    """

    provider: str
    settings: Provider
    key: str | None
    network: dict[str, str] = {}
    model: str | None = None
    usual_model: str = ""

    @property
    def api(self) -> Api:
        return self.settings.api

    @property
    def base_url(self) -> str:
        return self.settings.base_url

    @property
    def facts(self) -> ModelFacts:
        return self.settings.models.get(self.model or "", ModelFacts())

    @cached_property
    def free(self) -> bool:
        return is_free(self.settings, self.model or "")

    @cached_property
    def account(self) -> str:
        """Another key has its own quota, and free models go on when the credit has gone."""
        key = self.settings.api_key_command or self.key or self.provider
        return hashlib.sha256(f"{self.base_url} {key} {self.free}".encode()).hexdigest()[:16]

    @property
    def sanitise(self) -> bool:
        return self.free if self.settings.sanitise is None else self.settings.sanitise

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}" if self.model else self.provider

    def __repr__(self) -> str:
        return f"Route({str(self)!r}, {self.api!r})"


class Allowance(Struct, frozen=True):
    """What is `left` of one limit. Budgets that share the limit give it the same `scope`."""

    scope: str
    unit: Literal["tokens", "usd"]
    left: float
    refusal: str


class Budget(Protocol):
    def allowances(self) -> Sequence[Allowance]:
        """Asked before every metered call."""

    async def charge(self, call: ModelCall) -> None:
        """Called once for each call that cost anything, before its reply ends."""


def binding(allowances: Sequence[Allowance], *, free: bool) -> list[Allowance]:
    """A limit on money has no say over a call that is free."""
    return [each for each in allowances if not (free and each.unit == "usd")]


def refusal(allowances: Sequence[Allowance]) -> str | None:
    """Why no further call may be made."""
    return next((each.refusal for each in allowances if each.left <= 0), None)


class Grant(Struct, frozen=True):
    """The routes share one API. With a `token`, the paths of calls must start with it.

    A `lasting` grant is no run's: a refusal ends one call, and the next is judged afresh.
    `fit` changes a request's body to suit the route that is about to get it.
    """

    owner: str
    routes: tuple[Route, ...]
    budget: Budget
    token: str = ""
    strategy: Strategy = "priority"
    free_only: bool = False
    lasting: bool = False
    tell: Callable[[Fallback | Delayed], object] = lambda event: None
    patience_seconds: float = PATIENCE_SECONDS
    fit: Callable[[Route, dict[str, Any]], Awaitable[dict[str, Any]]] | None = None


def local_url(api: Api, port: int, token: str = "") -> str:
    """What stands in for a provider's `base_url` inside the sandbox."""
    return f"http://127.0.0.1:{port}{base_path(api, token)}"


def base_path(api: Api, token: str = "") -> str:
    """OpenAI's clients expect the version in the base URL; the others add it themselves."""
    return (token and f"/{token}") + ("/v1" if api == "openai" else "")
