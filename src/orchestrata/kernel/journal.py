"""One task's record. Every change to it is committed together with the events that tell of it."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from orchestrata.domain.audit import AuditEntry
from orchestrata.domain.events import (
    AgentActivity,
    Event,
    ModelCall,
    Moved,
    Payload,
    Progress,
    Stage,
    StageEnter,
    StageExit,
    StatusChange,
    ToolCall,
)
from orchestrata.domain.issues import Claim
from orchestrata.domain.records import Approval, Run, RunStatus, Status, Task, WaitingFor
from orchestrata.domain.text import head
from orchestrata.domain.underway import Over, Underway
from orchestrata.kernel.permissions import auditing
from orchestrata.kernel.tasks.summaries import summary_of
from orchestrata.ledger.ledger import Ledger
from orchestrata.ledger.rows import Record
from orchestrata.ledger.stamps import new_id, now
from orchestrata.redaction.redactor import MARKER, Redactor
from orchestrata.redaction.remnants import KeyLines

_AsItIs = AuditEntry | Claim | Underway | Over
Told = Payload | Approval | _AsItIs

_TEXT_CHARS = 16_000
_NAME_CHARS = 200
_RUN_OUTPUT_BYTES = 64 * 2**20
_ENVELOPE_BYTES = 400
_BACKLOG = 500


class Journal:
    """What a task spends is also added to the journal of the `parent` that it works for."""

    def __init__(self, ledger: Ledger, task: Task, parent: "Journal | None" = None) -> None:
        self.task = task
        self.parent = parent
        self.run = ledger.run(task.runs[-1]) if task.runs else None
        self._writer = ledger.writer
        self._redactor = ledger.redactor
        self._key_lines = KeyLines()
        self._stored_run = self.run
        self._stage: Stage = "queue"
        self._open_stage: Stage | None = None
        self._room = _RUN_OUTPUT_BYTES

    @property
    def is_running(self) -> bool:
        """Whether its latest run has yet to end."""
        return self.run is not None and self.run.status == "running"

    @property
    def judged_attempts(self) -> int:
        """Its attempts, less a last one that has finished and has yet to be judged."""
        return self.task.attempts - (self.run is not None and self.run.awaits_verdict)

    def record(self, *told: Told, **changes: Any) -> asyncio.Future[None]:
        """Append events and change the task's fields. Await the result to know it is on disk."""
        records: list[Record] = []
        if changes.get("login") and self.parent and not self.parent.task.login:
            # The child could hide a token in the work or the words that it hands up.
            self.parent.record(login=changes["login"])
        if (column := changes.get("column")) and column != self.task.column:
            told = (Moved(column), *told)
        if changes:
            self.task = replace(self.task, updated=now(), **changes)
            records.append(self.task)
        if self.run and self.run is not self._stored_run:
            records.append(self.run)
            self._stored_run = self.run
            if self.run.ended:
                records.append(summary_of(self.task, self.run))
        for each in told:
            if isinstance(each, Approval):
                records += [each, auditing.of_approval(self.task, each)]
            else:
                records.append(each if isinstance(each, _AsItIs) else self._event(each))
        return self._writer.write(*records)

    def tell(self, payload: Payload) -> None:
        """Record an event here and in every task above, since the user follows the first."""
        self.record(payload)
        if self.parent:
            self.parent.tell(payload)

    def become(
        self,
        status: Status,
        *before: Told,
        reasons: tuple[str, ...] = (),
        waiting_for: WaitingFor | None = None,
        **changes: Any,
    ) -> asyncio.Future[None]:
        if status == "queued" and self._open_stage is None:
            self._stage = "queue"
        told = (*before, StatusChange(status, reasons, waiting_for, self.task.title))
        return self.record(
            *told, status=status, reasons=reasons, waiting_for=waiting_for, **changes
        )

    @contextlib.contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        """A stage within another gives way to that one again."""
        outer, self._stage, started = self._open_stage, stage, time.monotonic()
        self._open_stage = stage
        self.record(StageEnter())
        try:
            yield
        finally:
            self.record(StageExit(round(time.monotonic() - started, 3)))
            self._open_stage, self._stage = outer, outer or stage

    def begin_run(self) -> asyncio.Future[None]:
        task = self.task
        self.run = Run(
            id=new_id("run"),
            task_id=task.id,
            attempt=task.attempts + 1,
            agent=task.agent,
            driver=task.driver,
            started=now(),
        )
        self._room = _RUN_OUTPUT_BYTES
        runs = (*task.runs, self.run.id)
        return self.become("running", attempts=len(runs), runs=runs, verified=False, checks=())

    def amend_run(self, **changes: Any) -> None:
        """Change the latest run. It is stored with the next thing recorded."""
        if self.run:
            self.run = replace(self.run, **changes)

    def end_run(self, status: RunStatus, **changes: Any) -> None:
        if self.is_running:
            self.amend_run(status=status, ended=now(), **changes)

    async def charge(self, call: ModelCall) -> None:
        if self.run:
            self.amend_run(usage=self.run.usage + call.usage)
        above = self.parent
        while above:
            above.record(usage=above.task.usage + call.usage)
            above = above.parent
        await self.record(call, usage=self.task.usage + call.usage)

    async def emit(self, activity: AgentActivity) -> None:
        """Record what an agent did, within a bound on what one run can add to the ledger."""
        if self._room <= 0:
            return
        if isinstance(activity, Progress) and self._key_lines.is_of_a_key(activity.text):
            activity = Progress(MARKER)
        activity = _shortened(activity, self._redactor)
        self._room -= _ENVELOPE_BYTES + len(repr(activity))
        committed = self.record(activity)
        if self._room <= 0:
            self.record(Progress("[This run's further output is not recorded: there is too much.]"))
        if self._writer.backlog > _BACKLOG:
            await committed

    def _event(self, payload: Payload) -> Event[Payload]:
        return Event(
            ts=now(),
            project=self.task.project,
            session_id=self.task.session_id,
            task_id=self.task.id,
            run_id=self.run.id if self.run else None,
            volk=self.task.agent,
            driver=self.task.driver,
            stage=self._stage,
            kind=payload.kind,
            payload=payload,
        )


def _shortened(activity: AgentActivity, redactor: Redactor) -> AgentActivity:
    def cut(text: str) -> str:
        if len(text) > _TEXT_CHARS:
            redactor.note(text)
        return head(text, _TEXT_CHARS)

    if isinstance(activity, Progress):
        return Progress(cut(activity.text))
    call_id = head(activity.call_id, _NAME_CHARS)
    if isinstance(activity, ToolCall):
        return ToolCall(call_id, head(activity.tool, _NAME_CHARS), cut(activity.summary))
    return replace(activity, call_id=call_id, output=cut(activity.output))
