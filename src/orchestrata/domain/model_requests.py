"""The parameters and results of the methods on roles and spending."""

from msgspec import Struct

from orchestrata.domain.requests import Params
from orchestrata.domain.usage import Strategy


class Assign(Params, frozen=True):
    """`models` has the main one first. What is left out stays as it is; `clear` drops it all."""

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
    """`file` is the last to set the role, and None for one that has its defaults."""

    role: str
    models: list[ModelView]
    strategy: Strategy
    free_only: bool
    file: str | None
    problem: str | None = None
