"""The issues that a workflow has claimed."""

from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.service.case import Case


class Cases(dict[str, Case]):
    """By the issue's id."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def of_task(self, task_id: str) -> Case | None:
        return next((case for case in self.values() if case.claim.task_id == task_id), None)

    def by_task(self) -> dict[str, Case]:
        return {case.claim.task_id: case for case in self.values() if case.claim.task_id}

    def at_work(self) -> dict[str, str]:
        """The state of each issue, by its id, whose task is queued or running."""
        active, ledger = set(self._kernel.dispatcher.active), self._kernel.services.ledger
        return {
            case.claim.issue.id: case.state
            for task_id, case in self.by_task().items()
            if task_id in active and ledger.is_active(task_id)
        }
