"""What we tell an issue of its task."""

import hashlib

from orchestrata.domain.pulls import PullRequest
from orchestrata.domain.records import WANTED, Task
from orchestrata.domain.text import head
from orchestrata.kernel.running.hooks import without_output

_SUMMARY_CHARS = 4_000
_REASON_CHARS = 1_000
_REPLY = "Reply here to send it back to work."


def key_of(text: str) -> str:
    """For the key of a comment that is to be posted once for each such text."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def outcome(task: Task, remark: str = "") -> str:
    lines = [f"Orchestrata: {task.id} {_standing(task)}."]
    lines += [f"- {head(reason, _REASON_CHARS)}" for reason in task.reasons]
    lines += [f"- Check {'passed' if c.passed else 'failed'}: {c.command}" for c in task.checks]
    cost = "an unknown price" if task.usage.usd is None else f"${task.usage.usd:.2f}"
    pull = _holder(task)
    commit = pull.head if pull else task.commit
    saved = f"Commit {commit[:12]}" if commit else "No change"
    lines.append(f"- {saved}, for {task.usage.tokens:,} tokens and {cost}.")
    summary = head(task.summary, _SUMMARY_CHARS)
    parts = ("\n".join(lines), summary, remark, _way_on(task))
    return "\n\n".join(filter(None, parts))


def need(task: Task) -> str:
    """For a task that waits for an answer or an approval."""
    cure = "Reply here to answer." if task.waiting_for == "answer" else ""
    return "\n\n".join(filter(None, (f"Orchestrata: {task.id} waits.", task.reasons[0], cure)))


def held(problem: str) -> str:
    """What a hook printed on the host stays there, as the issue may be public."""
    cause = without_output(problem)
    more = "" if cause == problem else " Its output is in the log of `orchestrata serve`."
    return f"Orchestrata cannot start on this issue. {head(cause, _REASON_CHARS)}{more}"


def _standing(task: Task) -> str:
    if task.status == "resolved":
        return f"is resolved, {'verified' if task.verified else 'unverified'}"
    if task.waiting_for:
        return f"waits for {WANTED[task.waiting_for]}"
    return "needs work" if task.status == "needs_work" else f"is {task.status}"


def _holder(task: Task) -> PullRequest | None:
    """The pull request, if it has the task's latest work."""
    pull = task.pull_request
    return pull if pull and pull.commit == task.commit else None


def _way_on(task: Task) -> str:
    if task.status == "resolved" and (pull := _holder(task)):
        return f"Its pull request is for a person to merge: {pull.url}"
    if task.status == "resolved" or task.waiting_for == "review":
        approve = f"orchestrata approve {task.id}"
        take = f"`{approve} --pr`" if task.needs_pr else f"`{approve}`, or with `--pr` added"
        return f"See it with `orchestrata review {task.id}`, and take it with {take}. {_REPLY}"
    return _REPLY
