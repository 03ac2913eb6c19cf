"""The parameters and results of the methods on roles and spending."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from orchestrata.domain.requests import Params
from orchestrata.domain.usage import Strategy

MAX_DAYS = 10_000


class Assign(Params, frozen=True):
    """`models` has the main one first. A field left out stays as it is. `clear` drops them all."""

    role: str
    models: tuple[str, ...] = ()
    strategy: Strategy | None = None
    free_only: bool | None = None
    clear: bool = False


class ModelView(Struct, frozen=True):
    """`problem` says why it cannot be called now."""

    model: str
    api: str
    free: bool
    problem: str | None


class RoleView(Struct, frozen=True):
    """`file` is the last to set the role, and None for one that has its defaults.

    `agents` are those that have the role.
    """

    role: str
    models: list[ModelView]
    strategy: Strategy
    free_only: bool
    file: str | None
    agents: list[str]
    problem: str | None = None


Grouping = Literal["day", "project", "agent", "model"]


class AskUsage(Params, frozen=True):
    """The last `days` days on this machine's clock, today included."""

    by: tuple[Grouping, ...] = ("day", "project", "agent", "model")
    days: Annotated[int, Meta(ge=1, le=MAX_DAYS)] = 30


class Spent(Struct, frozen=True, kw_only=True):
    """`usd` is None if any price is unknown. `charged_usd` is what limits count."""

    day: str | None = None
    project: str | None = None
    agent: str | None = None
    model: str | None = None
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    usd: float | None
    charged_usd: float


class UsageReport(Struct, frozen=True):
    rows: list[Spent]
    total: Spent
    today_usd: float
    usd_per_day: float
