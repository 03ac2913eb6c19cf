"""A task's pull request, and what comes back from it."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from orchestrata.domain.errors import OrchestrataError

PullState = Literal["open", "merged", "closed"]
TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")


class PullRequest(Struct, frozen=True, kw_only=True):
    """`commit` is the task's commit that was last pushed, and `base` its base at that time.

    `head` is the commit of `branch` that has the same tree. `handled` holds the ids of the feedback
    that the agent has had, and `ci_rounds` counts its runs for CI since a person last spoke.
    `is_set_back` means that the reviewers have heard of a delay, and not yet how it ended.
    `problem` is why it cannot be followed just now.
    """

    number: int
    url: str
    branch: str
    commit: str
    state: PullState = "open"
    base: str
    head: str
    closes: str | None = None
    handled: tuple[str, ...] = ()
    ci_rounds: int = 0
    owes_reply: bool = False
    is_set_back: bool = False
    problem: str | None = None


class Feedback(Struct, frozen=True):
    """`author` is a person's login or a CI job's name, and `place` a file with its lines."""

    id: str
    kind: Literal["comment", "review", "ci"]
    author: str
    text: str
    place: str = ""


class News(Struct, frozen=True):
    state: PullState
    feedback: tuple[Feedback, ...] = ()


class Held(OrchestrataError):
    """The change passed, but is not pushed until a person accepts its `holds`."""

    def __init__(self, task_id: str, holds: tuple[str, ...]) -> None:
        super().__init__(
            f"The change waits for a person. {' '.join(holds)}",
            f"See it with `orchestrata review {task_id}`, "
            f"and push it with `orchestrata approve {task_id} --pr`.",
        )
        self.holds = holds


def token_in(env: Mapping[str, str]) -> str | None:
    return next(filter(None, (env.get(name, "").strip() for name in TOKEN_VARIABLES)), None)
