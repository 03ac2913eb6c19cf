"""What the workflow's tasks have been doing, as the ledger's events tell it."""

from collections.abc import Callable

from orchestrata.domain.events import (
    Event,
    ModelCall,
    Payload,
    StageEnter,
    StageExit,
    StatusChange,
    ToolCall,
    ToolResult,
)
from orchestrata.domain.issues import Workflow
from orchestrata.domain.usage import Usage
from orchestrata.kernel.kernel import Kernel
from orchestrata.ledger.rows import Record
from orchestrata.trackers.service.case import Case
from orchestrata.trackers.service.cases import Cases

STALLED = "It was stopped: its agent had been silent for too long."


class Activity:
    """`usage` and `seconds` are the totals of all runs since the service started."""

    def __init__(self, kernel: Kernel, cases: Cases, on_settled: Callable[[Case], None]) -> None:
        self.usage = Usage()
        self.seconds = 0.0
        self._kernel, self._services = kernel, kernel.services
        self._cases = cases
        self._on_settled = on_settled
        self._last_event_at: dict[str, float] = {}
        # Only a task whose agent is at work has an entry. A worker is live during `setup` too.
        self._open_calls: dict[str, int] = {}
        kernel.services.ledger.writer.followers.append(self._committed)

    def close(self) -> None:
        """A daemon that is stopping goes on writing events after its ledger can be read."""
        self._services.ledger.writer.followers.remove(self._committed)

    async def stop_stalled(self, workflow: Workflow) -> None:
        for task_id in self._cases.by_task():
            if workflow.stall_seconds and self._silence(task_id) > workflow.stall_seconds:
                async with self._kernel.holding(task_id) as journal:
                    await self._kernel.stop(journal, (STALLED,))

    def forget(self, task_id: str) -> None:
        self._last_event_at.pop(task_id, None)
        self._open_calls.pop(task_id, None)

    def _silence(self, task_id: str) -> float:
        """For how long its harness has said nothing. A wait, or a tool at work, does not count."""
        live = self._services.live.get(task_id)
        if live is None or self._open_calls.get(task_id) != 0:
            return 0
        return live.waits.time() - self._last_event_at.setdefault(task_id, live.waits.time())

    def _committed(self, batch: list[Record]) -> None:
        cases = self._cases.by_task()
        for record in batch:
            if isinstance(record, Event) and record.task_id in cases:
                self._take(record, cases[record.task_id])

    def _take(self, event: Event[Payload], case: Case) -> None:
        task_id, live = event.task_id, self._services.live.get(event.task_id)
        self._last_event_at.pop(task_id, None)
        if live:
            self._last_event_at[task_id] = live.waits.time()
        match event.payload:
            case StageEnter() if event.stage == "execute":
                self._open_calls[task_id] = 0
            case ToolCall() if task_id in self._open_calls:
                self._open_calls[task_id] += 1
            case ToolResult() if self._open_calls.get(task_id):
                self._open_calls[task_id] -= 1
            case ModelCall(usage=usage):
                self.usage += usage
            case StageExit(seconds) if event.stage == "execute":
                self.seconds += seconds
                self.forget(task_id)
            case StatusChange() if not self._services.ledger.is_active(task_id):
                self._on_settled(case)
