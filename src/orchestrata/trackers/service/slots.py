"""How many of a workflow's issues may be at work, in all and in each state.

This starts nothing: the kernel's scheduler runs the tasks. But an issue without a slot gets no
task and no folder, so that the next free one goes by the tracker's priorities as they then stand.
Work that has begun gets it before new work does.
"""

from collections.abc import Callable

from orchestrata.domain.issues import Issue, Workflow
from orchestrata.trackers.service import rules


class Slots:
    """`at_work` gives the state of each issue, by its id, whose task is queued or running."""

    def __init__(self, at_work: Callable[[], dict[str, str]]) -> None:
        self._at_work = at_work
        # Each of these two gives an issue's state by its id.
        self._taken: dict[str, str] = {}
        self._waiting: dict[str, str] = {}
        # An issue keeps its place in line only for as long as each of its steps asks again.
        self._refused: set[str] = set()

    def take(self, issue: Issue, workflow: Workflow) -> bool:
        """It holds until the issue's step ends. One that is refused is kept the next free slot."""
        if issue.id in self._taken or rules.has_slot(issue.state, self._used().values(), workflow):
            self._taken[issue.id] = issue.state
            return True
        self._waiting[issue.id] = issue.state
        self._refused.add(issue.id)
        return False

    def end_step(self, issue_id: str) -> None:
        self._taken.pop(issue_id, None)
        if issue_id not in self._refused:
            self._waiting.pop(issue_id, None)
        self._refused.discard(issue_id)

    def spoken_for(self, workflow: Workflow) -> list[str]:
        """The state for each slot that new work cannot have."""
        used = self._used()
        for issue_id, state in self._waiting.items():
            if rules.has_slot(state, used.values(), workflow):
                used[issue_id] = state
        return [*used.values()]

    def _used(self) -> dict[str, str]:
        return self._at_work() | self._taken
