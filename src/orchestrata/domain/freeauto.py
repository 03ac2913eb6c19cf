"""The parameters and results of the methods on FreeAuto."""

from typing import Annotated

from msgspec import Meta, Struct

from orchestrata.domain.requests import Params

DEFAULT_PORT = 7437


class StartFreeAuto(Params, frozen=True):
    """With no `port`, it keeps the one that it had."""

    port: Annotated[int, Meta(ge=1024, le=65535)] | None = None


class ServedRole(Struct, frozen=True):
    """`problem` says why a call to the role would fail, or why one of its models is left out."""

    role: str
    models: list[str]
    problem: str | None = None


class FreeAutoStatus(Struct, frozen=True, kw_only=True):
    """`keys_in_memory` are the variables that a daemon started with no terminal would lack."""

    on: bool
    url: str
    token_file: str
    problem: str | None
    roles: list[ServedRole]
    keys_in_memory: list[str]
