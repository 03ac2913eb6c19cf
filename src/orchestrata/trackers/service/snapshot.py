"""The workflow's state, in the shapes of Symphony's HTTP API."""

import time
from datetime import datetime

from orchestrata.domain.events import PAYLOADS, Event, Payload, Progress, ToolCall
from orchestrata.domain.records import Task
from orchestrata.domain.text import one_line
from orchestrata.domain.usage import Usage
from orchestrata.ledger.stamps import now, stamp_of
from orchestrata.trackers.service.case import Case
from orchestrata.trackers.service.service import Service

Json = dict[str, object]

_RECENT = 20
_MESSAGE_CHARS = 300


def state(service: Service) -> Json:
    cases = service.cases.values()
    running, retrying = (list(filter(None, map(row, cases))) for row in (_running, _retry))
    live = sum(
        time.time() - datetime.fromisoformat(str(row["started_at"])).timestamp() for row in running
    )
    seconds = round(service.activity.seconds + live, 1)
    return {
        "generated_at": now(),
        "counts": {"running": len(running), "retrying": len(retrying)},
        "running": running,
        "retrying": retrying,
        "codex_totals": {**_tokens(service.activity.usage), "seconds_running": seconds},
        "rate_limits": None,
    }


def issue(service: Service, identifier: str) -> Json | None:
    for case in service.cases.values():
        if case.claim.issue.identifier == identifier:
            return _issue(case)
    return None


def _issue(case: Case) -> Json:
    claim, task, running, retry = case.claim, case.task, _running(case), _retry(case)
    idle = task.status if task else "held"
    return {
        "issue_identifier": claim.issue.identifier,
        "issue_id": claim.issue.id,
        "status": "running" if running else "retrying" if retry else idle,
        "workspace": {"path": task and task.checkout},
        "attempts": {
            "restart_count": max(claim.attempt - 1, 0),
            "current_retry_attempt": claim.attempt if retry else 0,
        },
        "running": running,
        "retry": retry,
        "logs": {"codex_session_logs": []},
        "recent_events": [
            {"at": event.ts, "event": event.kind, "message": _message(event)}
            for event in reversed(_events(case, task, _RECENT) if task else [])
        ],
        "last_error": case.trouble or claim.error,
        "tracked": {"task": task},
    }


def _running(case: Case) -> Json | None:
    task = case.task
    if task is None or not case.is_at_work(task):
        return None
    run = case.context.kernel.services.ledger.run(task.runs[-1]) if task.runs else None
    (last,) = _events(case, task, 1)
    return _about(case) | {
        "state": case.state,
        "session_id": f"{task.id}-{run.id}" if run else None,
        "turn_count": task.attempts,
        "last_event": last.kind,
        "last_message": _message(last),
        "started_at": run.started if run and not run.ended else task.updated,
        "last_event_at": last.ts,
        "tokens": _tokens(task.usage),
    }


def _retry(case: Case) -> Json | None:
    claim = case.claim
    if not claim.due:
        return None
    return _about(case) | {
        "attempt": claim.attempt,
        "due_at": stamp_of(claim.due),
        "error": claim.error,
    }


def _about(case: Case) -> Json:
    ref = case.claim.issue
    return {"issue_id": ref.id, "issue_identifier": ref.identifier, "issue_url": ref.url}


def _events(case: Case, task: Task, limit: int) -> list[Event[Payload]]:
    return case.context.kernel.services.ledger.latest_events(task.id, list(PAYLOADS), limit)


def _message(event: Event[Payload]) -> str | None:
    match event.payload:
        case Progress(text) | ToolCall(summary=text):
            return one_line(text, _MESSAGE_CHARS)
    return None


def _tokens(usage: Usage) -> Json:
    read = usage.input_tokens + usage.cache_read_tokens
    return {
        "input_tokens": read,
        "output_tokens": usage.output_tokens,
        "total_tokens": read + usage.output_tokens,
    }
