"""From what a user asked for to a task that can be queued."""

import re
import unicodedata
from typing import Any

from msgspec.structs import replace

from orchestrata.config import globs
from orchestrata.config.defaults import TEAM
from orchestrata.config.files import PROJECT_FILE, PROJECT_FOLDER
from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import Criterion, Session, Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.text import head, one_line, some
from orchestrata.kernel.brief import Brief
from orchestrata.ledger.stamps import now
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.repository import CheckoutState, Repository

MAX_TEXT_CHARS = 1_000_000
_MAX_CHECK_CHARS = 30_000
_MAX_PATTERNS = 1_000
# These are stored again with each change to the task.
_MAX_ITEMS, _MAX_ITEM_CHARS = 200, 10_000
_TITLE_CHARS = 72
_KEPT_CHARS = 1_000
_SLUG_CHARS = 40


def checked_intent(intent: Intent, checkout: str) -> Intent:
    if intent.read_only and intent.checks:
        raise UsageError(
            "A --read-only task changes nothing, so --check cannot apply.",
            "Drop one or the other.",
        )
    for flag, items in (("--accept", intent.accept), ("--label", intent.labels)):
        _require_few(flag, items, _MAX_ITEMS, "Put the rest in the task's text.")
        if any(len(item) > _MAX_ITEM_CHARS for item in items):
            raise UsageError(
                f"One {flag} is longer than {_MAX_ITEM_CHARS:,} characters.",
                "Put it in the task's text.",
            )
    return replace(
        intent,
        text=checked_text(intent.text, 'orchestrata intent "Fix the date parser"'),
        checks=checked_checks(intent.checks),
        allow=checked_allow(intent.allow, checkout),
    )


def checked_allow(patterns: tuple[str, ...], checkout: str) -> tuple[str, ...]:
    _require_few("--allow", patterns, _MAX_PATTERNS, "Name their folders, or use `*`.")
    return tuple(globs.normalised(pattern, checkout) for pattern in patterns)


def _require_few(flag: str, items: tuple[str, ...], most: int, cure: str) -> None:
    if len(items) > most:
        raise UsageError(f"A task takes {flag} at most {most:,} times.", cure)


def unmatched(patterns: tuple[str, ...], repository: Repository, base: str) -> list[str]:
    """A notice for the patterns that match no file. They may name new ones, or be mistyped."""
    found = set().union(*map(globs.matcher(patterns).matches, repository.files(base)))
    none = [each for position, each in enumerate(patterns) if position not in found]
    advice = "Patterns start at the repository's root; give each its own --allow."
    return [f"No file matches {some(none)} yet. {advice}"] if none else []


def unsigned(task: Task, repository: Repository) -> list[str]:
    """Nobody is there to unlock a key, and signing at `approve` would change the judged commit."""
    if task.read_only or task.dirty or not repository.is_on("commit.gpgsign"):
        return []
    return ["Its commit is not signed. Once it has landed, run `git commit --amend --no-edit`."]


def checked_text(text: str, example: str) -> str:
    if not text.strip():
        raise UsageError("The text is empty.", f"Say what you want, as in `{example}`.")
    if len(text) > MAX_TEXT_CHARS:
        raise UsageError(
            f"The text is longer than {MAX_TEXT_CHARS:,} characters.",
            "Commit it as a file, and refer to that.",
        )
    return text.strip()


def checked_checks(checks: tuple[str, ...] | None) -> tuple[str, ...] | None:
    _require_few("--check", checks or (), _MAX_ITEMS, "Gather them in a script.")
    for check in checks or ():
        if not check.strip() or "\0" in check or len(check) > _MAX_CHECK_CHARS:
            raise UsageError(
                f"A check must be a shell command of 1 to {_MAX_CHECK_CHARS:,} characters.",
                'Give one such as --check "pytest -q".',
            )
    return checks


def unseen_work(state: CheckoutState) -> list[str]:
    """Uncommitted paths that an agent would miss. Our own files are read from the checkout."""
    return [p for p in state.uncommitted if p.split("/")[0] not in (PROJECT_FILE, PROJECT_FOLDER)]


def new_task(
    brief: Brief, redactor: Redactor, session: Session, state: CheckoutState, base: str, prefix: str
) -> Task:
    task = _task(brief, redactor, session, base, prefix)
    return replace(task, **standing(brief.intent, state, base))


def standing(intent: Intent, state: CheckoutState, base: str) -> dict[str, Any]:
    """The fields of a task that say what it starts from."""
    unseen = [] if intent.dirty else unseen_work(state)
    notices = (f"Uncommitted work was left out: {some(unseen)}. `--dirty` includes it.",)
    return {
        "base": base,
        "notices": notices if unseen else (),
        "dirty": base != state.commit,
        "target": state.branch,
    }


def child_task(brief: Brief, redactor: Redactor, parent: Task, base: str, prefix: str) -> Task:
    session = Session(parent.session_id, parent.project, parent.project_root, parent.checkout)
    return replace(_task(brief, redactor, session, base, prefix), parent_id=parent.id)


def _task(brief: Brief, redactor: Redactor, session: Session, base: str, prefix: str) -> Task:
    """It gets its driver when it is queued."""
    intent, task_id = brief.intent, brief.task_id
    named = f"{brief.issue.identifier}: {brief.issue.title}" if brief.issue else intent.text
    start = redactor.redact(named[:4096])
    title = one_line(start.splitlines()[0], _TITLE_CHARS)
    return Task(
        id=task_id,
        title=title,
        text="" if brief.issue or start == title else head(start, _KEPT_CHARS),
        branch=f"{prefix}{_slug(title)}-{task_id.removeprefix('tsk_')}",
        acceptance=tuple(map(Criterion, intent.accept)),
        labels=intent.labels,
        issue=brief.issue,
        agent=TEAM if brief.flow else intent.agent or "",
        driver="",
        read_only=intent.read_only,
        base=base,
        target=None,
        session_id=session.id,
        project=session.project,
        project_root=session.project_root,
        checkout=session.checkout,
        created=(created := now()),
        updated=created,
    )


def _slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters))[:_SLUG_CHARS].strip("-") or "task"
