"""What memory keeps of each run."""

from orchestrata.domain.memory import Entry
from orchestrata.domain.records import Run, Task
from orchestrata.domain.text import head, some
from orchestrata.ledger.stamps import now

_SUMMARY_CHARS = 4_000
_REASON_CHARS = 1_000
_PATHS = 20


def tags_of(task: Task) -> tuple[str, ...]:
    return task.labels or (task.project,)


def summary_of(task: Task, run: Run) -> Entry:
    """Its key is the task's id, so it replaces the summary of the task's last run."""
    verdict = {None: run.status, True: "passed the gate", False: "refused by the gate"}[run.passed]
    lines = (
        f"{task.title} (attempt {run.attempt}: {verdict})",
        head(run.summary, _SUMMARY_CHARS),
        head(" ".join(run.reasons), _REASON_CHARS),
        f"Changed: {some(task.artifacts, _PATHS)}" if task.artifacts else "",
    )
    return Entry(
        key=task.id,
        value="\n".join(filter(None, lines)),
        tags=tags_of(task),
        scope=task.id,
        author=run.agent,
        run_id=run.id,
        updated=now(),
        project_root=task.project_root,
    )
