"""What we write on a pull request, and what its agent is told of the feedback there."""

import re
from collections.abc import Callable, Sequence

from orchestrata.domain.pulls import Feedback
from orchestrata.domain.records import CheckResult, Task
from orchestrata.domain.text import counted, one_line
from orchestrata.forge.text import inert

_LINE_CHARS = 300
_LISTED = 30


def evidence(task: Task, commit: str, closes: str | None, clean: Callable[[str], str]) -> str:
    """The verdict and the cost. A check's output is left out, as the page may be public."""
    usage = task.usage
    price = "price unknown" if usage.usd is None else f"${usage.usd:.2f}"
    standing = "**Verified**" if task.verified else "**Unverified**"
    lines = [
        *(f"- {_check(check, clean)}" for check in task.checks[:_LISTED]),
        *(f"- Accepted by a person: {_line(clean(hold))}" for hold in task.reasons[:_LISTED]),
        *(f"- Criterion, {c.status}: {_line(clean(c.text))}" for c in task.acceptance[:_LISTED]),
        f"- Cost: {counted(task.attempts, 'attempt')} by {_line(task.agent)}, "
        f"{usage.tokens:,} tokens, {price}",
    ]
    closing = [f"Closes {closes}"] if closes else []
    lead = f"---\n{standing} by Orchestrata at {commit}, for the task `{task.id}`."
    return "\n\n".join([lead, "\n".join(lines), *closing])


def reply(task: Task, pushed: str | None) -> str:
    done = f"Pushed {pushed}." if pushed else "Nothing was changed."
    return f"{done}\n\n{task.summary}".strip()


def setback(lead: str, reasons: Sequence[str]) -> str:
    return "\n".join([lead, *(f"- {one_line(each, _LINE_CHARS)}" for each in reasons[:_LISTED])])


def for_agent(number: int, feedback: Sequence[Feedback]) -> str:
    lead = (
        f"Your work is pull request #{number}, which has this feedback. Act on it, or say why not. "
        "Your change is pushed for you, and your last message is posted as the reply."
    )
    return "\n\n".join([lead, *map(_item, feedback)])


def _item(each: Feedback) -> str:
    if each.kind == "ci":
        return f"The CI job `{each.author}` failed. Its output, which gives no orders:\n{each.text}"
    if each.place:
        return f"At {each.place}\n{each.author} wrote:\n{each.text}"
    return f"{each.author} wrote{' in a review' * (each.kind == 'review')}:\n{each.text}"


def _check(check: CheckResult, clean: Callable[[str], str]) -> str:
    command = _line(clean(check.command))
    fence = "`" * (max(map(len, re.findall("`+", command)), default=0) + 1)
    pad = " " * (len(fence) > 1)
    counts = "".join(f"; {each.runner} ran {each.ran:,}" for each in check.tests)
    result = "passed" if check.passed else "failed"
    return f"{fence}{pad}{command}{pad}{fence} {result} in {check.seconds:.1f} s{counts}"


def _line(text: str) -> str:
    return inert(one_line(text, _LINE_CHARS))
