"""Asking a person to approve one action of a live run. The first answer is final."""

import asyncio
from typing import Any

from msgspec.structs import replace

from orchestrata.domain.events import ApprovalRequested, ApprovalResolved
from orchestrata.domain.records import Approval, ApprovalStatus, Task
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.permissions.policies import local_user
from orchestrata.kernel.running.waiting import Waits
from orchestrata.kernel.services import Services
from orchestrata.ledger.stamps import new_id, now

_QUOTED_CHARS = 300


class Pending:
    """An approval that a run waits for. It is in `services.approvals` until it is resolved.

    A person is shown this copy, since the ledger's is redacted and could hide part of a command.
    """

    def __init__(
        self, services: Services, journal: Journal, waits: Waits, approval: Approval
    ) -> None:
        self.approval = replace(approval, detail=services.redactor.without_held(approval.detail))
        self._stored = services.redactor.redact(approval.detail)
        self._services = services
        self._journal = journal
        self._waits = waits
        self._outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def wait(self) -> Approval:
        """Ask, and return the approval once it is resolved."""
        asked = replace(self.approval, detail=self._stored)
        self._services.approvals[asked.id] = self
        self._journal.record(asked)
        self._waits.tell(
            ApprovalRequested(
                asked.id, asked.action, asked.detail, asked.reasons, asked.second_factor
            )
        )
        try:
            await self._waits.for_person("approval", self._reason(), self._outcome, self._time_out)
        finally:
            self.expire()
        return self.approval

    def resolve(self, status: ApprovalStatus, by: str | None = None, note: str = "") -> bool:
        """False if it was resolved before. Nothing is awaited, so two callers cannot both win."""
        if self._services.approvals.pop(self.approval.id, None) is None:
            return False
        self.approval = replace(self.approval, status=status, by=by, note=note, resolved=now())
        self._journal.record(replace(self.approval, detail=self._stored))
        self._waits.tell(_resolved(self.approval))
        self._waits.withdraw(self._outcome)
        self._outcome.set_result(None)
        return True

    def expire(self) -> None:
        self.resolve("expired", note="The call ended first.")

    def _time_out(self) -> None:
        self.resolve("denied", note="Nobody answered in time.")

    def _reason(self) -> str:
        """Why the task waits. It quotes all of the command or none, as a part could mislead."""
        asked = self.approval
        text, lead = asked.detail, f"It needs approval {asked.id} for `{asked.action}`"
        fits = len(text) <= _QUOTED_CHARS and text.isprintable()
        if fits and self._stored == text:
            return f"{lead}: {text}"
        return f"{lead}. See what it asks with `orchestrata approval show {asked.id}`."


def given_approval(task: Task, action: str, **more: Any) -> Approval:
    """The record of an approval that the user gives by a command, such as `approve`."""
    return Approval(
        id=new_id("apr"),
        task_id=task.id,
        project_root=task.project_root,
        action=action,
        status="approved",
        reasons=task.reasons,
        requested=task.updated,
        resolved=now(),
        by=local_user(),
        **more,
    )


async def expire_leftovers(services: Services) -> None:
    """Expire the approvals that were pending when the last daemon died."""
    ledger = services.ledger
    for approval in ledger.approvals(status="pending"):
        expired = replace(approval, status="expired", note="The daemon ended.", resolved=now())
        for task in ledger.lineage(approval.task_id):
            own = [expired] if task.id == approval.task_id else []
            Journal(ledger, task).record(*own, _resolved(expired))
        await ledger.writer.write()


def _resolved(approval: Approval) -> ApprovalResolved:
    return ApprovalResolved(approval.id, approval.action, approval.status, approval.note)
