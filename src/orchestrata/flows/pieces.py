"""What a team asks of one child, and what comes back."""

from collections.abc import Iterable

from msgspec import Struct

from orchestrata.domain.requests import Intent
from orchestrata.domain.subagents import Duty, Pattern


def with_criteria(text: str, criteria: Iterable[str]) -> str:
    listed = "".join(f"\n- {each}" for each in criteria)
    return f"{text}\n\nIts acceptance criteria:{listed}" if listed else text


class Piece(Struct, frozen=True):
    """`key` names it within its team, and is its child's `step`.

    With no `agent`, a routing rule or the team's coder takes it. A review is never handed over to
    a fallback that is among the `authors` of the change.
    """

    key: str
    text: str
    agent: str | None = None
    allow: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    read_only: bool = False
    background: str = ""
    pattern: Pattern = "subagent"
    duty: Duty = "work"
    attempts: int | None = None
    authors: frozenset[str] = frozenset()

    def advice(self, name: str, agent: str, text: str) -> "Piece":
        """A question about this piece, such as how to divide it. It changes nothing."""
        key = f"{self.key}/{name}"
        return Piece(key, text, agent, read_only=True, pattern=self.pattern, duty="advice")

    @property
    def intent(self) -> Intent:
        limits = {"attempts": str(self.attempts)} if self.attempts else {}
        return Intent(
            self.text, allow=self.allow, accept=self.accept, limits=limits, read_only=self.read_only
        )


class Outcome(Struct, frozen=True):
    """`answer` is the child's whole last message, and `summary` what others are told of it."""

    agent: str
    answer: str = ""
    summary: str = ""
    failure: str | None = None

    @property
    def failures(self) -> list[str]:
        return [self.failure] if self.failure else []
