"""From what a user asked for to a task that can be queued."""

import re
import unicodedata

from msgspec.structs import replace

from orchestrata.config.load import PROJECT_FILE, PROJECT_FOLDER
from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import Criterion, Session, Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.subagents import Spec
from orchestrata.domain.text import one_line, some
from orchestrata.kernel import globs
from orchestrata.kernel.job import Job
from orchestrata.kernel.stamps import now
from orchestrata.workspace.repository import CheckoutState, Repository

MAX_TEXT_CHARS = 1_000_000
_MAX_CHECK_CHARS = 30_000
_TITLE_CHARS = 72
_SLUG_CHARS = 40


def checked_intent(intent: Intent, checkout: str) -> Intent:
    if intent.read_only and intent.checks:
        raise UsageError(
            "A --read-only task changes nothing, so --check cannot apply.",
            "Drop one or the other.",
        )
    return replace(
        intent,
        text=checked_text(intent.text, 'orchestrata intent "Fix the date parser"'),
        checks=checked_checks(intent.checks),
        allow=checked_allow(intent.allow, checkout),
    )


def checked_allow(patterns: tuple[str, ...], checkout: str) -> tuple[str, ...]:
    return tuple(globs.normalised(pattern, checkout) for pattern in patterns)


def unmatched(patterns: tuple[str, ...], repository: Repository, base: str) -> list[str]:
    """A notice for the patterns that match no file. They may name new ones, or be mistyped."""
    files = repository.files(base)
    none = [each for each in patterns if not any(map(globs.matcher([each]).fullmatch, files))]
    advice = "Patterns start at the repository's root; give each its own --allow."
    return [f"No file matches {some(none)} yet. {advice}"] if none else []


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
    job: Job, driver: str, session: Session, state: CheckoutState, base: str, prefix: str
) -> Task:
    task = _task(job, driver, session, base, prefix)
    notices = job.notices
    if not job.brief.intent.dirty and (unseen := unseen_work(state)):
        notices += (f"Uncommitted work was left out: {some(unseen)}. `--dirty` includes it.",)
    return replace(task, notices=notices, dirty=base != state.commit, target=state.branch)


def child_task(job: Job, driver: str, parent: Task, base: str, prefix: str, spec: Spec) -> Task:
    session = Session(parent.session_id, parent.project, parent.project_root, parent.checkout)
    return replace(_task(job, driver, session, base, prefix), parent_id=parent.id, spec=spec)


def _task(job: Job, driver: str, session: Session, base: str, prefix: str) -> Task:
    intent, task_id = job.brief.intent, job.brief.task_id
    first_line = job.services.redactor.redact(intent.text[:4096]).splitlines()[0]
    title = one_line(first_line, _TITLE_CHARS)
    return Task(
        id=task_id,
        title=title,
        branch=f"{prefix}{_slug(title)}-{task_id.removeprefix('tsk_')}",
        acceptance=tuple(map(Criterion, intent.accept)),
        labels=intent.labels,
        agent=job.choice.name,
        driver=driver,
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
