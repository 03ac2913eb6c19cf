"""The seam for a tracker. Whatever goes wrong with one is a `TrackerError`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct, field

from orchestrata.domain.issues import Issue, Reply, TrackerSettings


class ToolScope(Protocol):
    """All that one task's agent may write to."""

    @property
    def issue(self) -> Issue: ...

    @property
    def pull_request(self) -> int | None:
        """The number of the task's own, once it has one."""

    async def move(self, state: str) -> str:
        """Move the issue now, or once the gate has passed the work. The result says which."""


class Tracker(Protocol):
    """Making one checks its settings, and uses no network.

    The states are the workflow's, or else the adapter's defaults. An issue whose work has passed
    goes to `review_state`, if there is one. `secrets` maps the name of each variable or key that
    holds a token to its value. `tool` names the agent tool that `use_tool` serves.
    """

    active_states: tuple[str, ...]
    terminal_states: tuple[str, ...]
    review_state: str | None
    secrets: dict[str, str]
    tool: str | None

    async def by_states(self, states: Sequence[str]) -> list[Issue]:
        """Every page, or a failure. A malformed record is logged and left out."""

    async def by_ids(self, ids: Sequence[str]) -> list[Issue]:
        """One that is left out is gone, so a malformed record fails the call."""

    async def find(self, identifier: str) -> Issue | None:
        """By the name that a person would type, in any state."""

    async def ordered(self, issue: Issue) -> Issue | None:
        """The issue with only the text and labels that someone with write access stands behind.

        None if nobody does. It is then no order, and is not worked on.
        """

    async def replies(self, issues: Sequence[Issue], since: str) -> list[Reply]:
        """The oldest first. It may repeat earlier ones, and has none that we or an agent wrote."""

    async def post(self, issue: Issue, key: str, text: str) -> None:
        """Add a comment, unless the issue has ours with that key already."""

    async def move(self, issue: Issue, state: str) -> None: ...

    async def use_tool(self, arguments: dict[str, object], scope: ToolScope) -> object:
        """Raises an `OrchestrataError`, with the cause, for whatever is not allowed or fails."""

    async def close(self) -> None: ...


class Kind(Struct, frozen=True):
    """`adapter` is called with the resolved settings, the secrets and the environment.

    `fallbacks` names the variable for a provider key that is left out. `secret` is the token's key.
    `source` names, from the resolved provider keys, the place within which an issue's id is unique.
    """

    adapter: Callable[[TrackerSettings, dict[str, str], Mapping[str, str]], Tracker]
    fallbacks: dict[str, str] = field(default_factory=dict)
    secret: str | None = None
    source: Callable[[Mapping[str, object]], str] | None = None
