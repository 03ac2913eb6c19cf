"""The parameters and results of the methods that set a project up."""

from msgspec import Struct

from orchestrata.domain.requests import Params


class AskedSettings(Params, frozen=True):
    """`workflow` is the absolute path of a file, to ask of it and not of the project."""

    workflow: str | None = None


class TrustSettings(Params, frozen=True):
    digests: tuple[str, ...]
    workflow: str | None = None


class Allow(Params, frozen=True):
    hosts: tuple[str, ...] = ()
    remove: bool = False
    with_login: bool = False


class Setting(Struct, frozen=True):
    """A setting of the project that applies only once it is trusted."""

    key: str
    value: str
    digest: str
    trusted: bool


class Initialised(Struct, frozen=True):
    """`written` is false if the project had a configuration file already.

    `agent` is the one that a task would get; `problem` says why there is none.
    """

    file: str
    written: bool
    harnesses: dict[str, str]
    agent: str | None
    setup: tuple[str, ...]
    checks: tuple[str, ...]
    problem: str | None


class Trial(Struct, frozen=True):
    """A check, run on the user's own commit. `causes` say how the sandbox may have failed it."""

    check: str
    passed: bool
    causes: tuple[str, ...] = ()
    output: str = ""
