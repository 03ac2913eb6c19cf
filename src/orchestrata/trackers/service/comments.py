"""What we tell an issue of its task."""

from orchestrata.domain.records import Task
from orchestrata.domain.text import head

_SUMMARY_CHARS = 4_000
_REASON_CHARS = 1_000
_REPLY = "Reply here to send it back to work."


def outcome(task: Task, remark: str = "") -> str:
    status = task.status.replace("_", " ")
    if task.status == "resolved":
        status += ", verified" if task.verified else ", unverified"
    lines = [f"Orchestrata: {task.id} is {status}.".replace("is needs", "needs")]
    lines += [f"- {head(reason, _REASON_CHARS)}" for reason in task.reasons]
    lines += [f"- Check {'passed' if c.passed else 'failed'}: {c.command}" for c in task.checks]
    cost = "an unknown price" if task.usage.usd is None else f"${task.usage.usd:.2f}"
    saved = f"Commit {task.commit[:12]}" if task.commit else "No change"
    lines.append(f"- {saved}, for {task.usage.tokens:,} tokens and {cost}.")
    parts = ("\n".join(lines), head(task.summary, _SUMMARY_CHARS), remark, _way_on(task))
    return "\n\n".join(filter(None, parts))


def need(task: Task) -> str:
    """For a task that waits for an answer or an approval."""
    cure = "Reply here to answer." if task.waiting_for == "answer" else ""
    return "\n\n".join(filter(None, (f"Orchestrata: {task.id} waits.", task.reasons[0], cure)))


def held(problem: str) -> str:
    return f"Orchestrata cannot start on this issue. {head(problem, _REASON_CHARS)}"


def _way_on(task: Task) -> str:
    if task.pull_request and task.pull_request.commit == task.commit:
        return f"Pull request: {task.pull_request.url}"
    if task.status == "resolved" or task.waiting_for == "review":
        return (
            f"See it with `orchestrata review {task.id}`, and take it with `orchestrata approve "
            f"{task.id}`, or with `--pr` added. {_REPLY}"
        )
    return _REPLY
