"""The entries that a task adds to the audit chain. `Journal.record` takes them."""

from typing import Any

from orchestrata.domain.audit import AuditEntry, AuditKind
from orchestrata.domain.events import Verdict
from orchestrata.domain.records import Approval, Task
from orchestrata.ledger.stamps import now


def entry(task: Task, kind: AuditKind, action: str, outcome: str, **more: Any) -> AuditEntry:
    return AuditEntry(
        ts=now(),
        kind=kind,
        action=action,
        outcome=outcome,
        agent=task.agent,
        project_root=task.project_root,
        task_id=task.id,
        run_id=task.runs[-1] if task.runs else None,
        **more,
    )


def of_admission(task: Task, refusals: tuple[str, ...]) -> AuditEntry:
    return entry(task, "gate", "may_execute", "refused" if refusals else "passed", reasons=refusals)


def of_verdict(task: Task, verdict: Verdict) -> AuditEntry:
    outcome = "refused" if not verdict.passed else "held" if verdict.holds else "passed"
    reasons = verdict.reasons or verdict.holds
    return entry(task, "gate", "may_complete", outcome, commit=verdict.commit, reasons=reasons)


def of_approval(task: Task, approval: Approval) -> AuditEntry:
    return entry(
        task,
        "approval",
        approval.action,
        approval.status,
        user=approval.by,
        approval_id=approval.id,
        commit=approval.commit,
        detail=approval.detail,
        reasons=(approval.note,) if approval.note else approval.reasons,
    )
