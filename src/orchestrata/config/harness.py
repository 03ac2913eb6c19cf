"""All that is particular to one harness. Each file of `harnesses/` fills one in."""

import re
from collections.abc import Callable

from msgspec import Struct, field

from orchestrata.config.launch import Launch, Turn
from orchestrata.domain.usage import Api


class Vendor(Struct, frozen=True, kw_only=True):
    """How a harness signs in to a subscription. Paths start from its home folder.

    `credentials` is a pattern for the JSON files that hold the tokens. `hosts` has the vendor's
    hosts under the key that such a file has for a subscription. `before` are files that the login
    starts with, and `settings` those that it writes and a run needs.
    """

    arguments: tuple[str, ...]
    credentials: str
    hosts: dict[str, tuple[str, ...]]
    before: dict[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = ()
    advice: str = ""


class Permission(Struct, frozen=True):
    """A tool call that a harness asks leave for, over ACP. `texts` are the parts of its content."""

    kind: str
    title: str
    texts: list[str]


def title_if_executed(asked: Permission) -> str | None:
    return asked.title if asked.kind == "execute" else None


class Harness(Struct, frozen=True, kw_only=True):
    """`tested` is the version that the tests run, and `provider` is the default one.

    A harness with `models` has a default model only for the providers that are its keys. An empty
    name leaves the choice to the harness. With no agent named, the ready one of lowest `rank` runs.

    Its `own_variables` are the prefixes of those that it reads, and `folder_variable` moves its
    folder in the user's home. Unless it `saves_as_it_goes`, it gets time to save its
    conversation and exit. One with `mcp_in_settings` is not told of our tools again over ACP.

    ACP gives a command no place of its own, so `command_in` finds it in a request for permission,
    or gives None for any other tool. It is None itself if a plugin asks us about each command.
    On a login, one whose `model_is_an_option` takes its model only as an option of its session.
    """

    title: str
    package: str
    tested: str
    apis: tuple[Api, ...]
    provider: str
    models: dict[str, str] | None = None
    rank: int = 100
    launch: Callable[[Turn], Launch]
    own_variables: tuple[str, ...] = ()
    folder_variable: str | None = None
    saves_as_it_goes: bool = False
    mcp_in_settings: bool = False
    command_in: Callable[[Permission], str | None] | None = title_if_executed
    model_is_an_option: bool = False
    vendor: Vendor | None = None

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"

    def predates_tests(self, version: str) -> bool:
        versions = (version[:100], self.tested)
        given, tested = (list(map(int, re.findall(r"\d+", each)[:3])) for each in versions)
        return bool(given) and given < tested
