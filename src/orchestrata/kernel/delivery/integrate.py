"""The one merge: commits in; a merged and judged candidate, or a conflict, out."""

from collections.abc import Sequence

from msgspec import Struct

from orchestrata.domain.threads import off_loop
from orchestrata.domain.work import Candidate
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.judge import Judgement, judge
from orchestrata.kernel.permissions import auditing
from orchestrata.kernel.saving import commit_message
from orchestrata.workspace.merge import merge


class Conflict(Struct, frozen=True):
    """The commit holds the merge so far, with conflict markers in `paths`."""

    commit: str
    paths: tuple[str, ...]


class Merged(Struct, frozen=True):
    commit: str
    judgement: Judgement


async def integrate(
    job: Job, journal: Journal, base: str, commits: Sequence[str], onto: str
) -> Merged | Conflict | None:
    """Put what the commits change of `base` into one commit on `onto`, and judge that.

    Returns None if `onto` has all of it already.
    """
    repository, task = job.repository, journal.task
    message = commit_message(job.services.redactor, task, task.summary)
    merged = onto
    for commit in commits:
        result = await off_loop(merge, repository, base, merged, commit)
        merged = await off_loop(repository.commit, result.tree, [onto], message)
        if result.conflicts:
            return Conflict(merged, result.conflicts)
    if not await off_loop(repository.changes, onto, merged):
        return None
    judgement = await judge(job, journal, onto, Candidate(merged, task.summary))
    journal.record(auditing.of_verdict(task, judgement.verdict))
    return Merged(merged, judgement)
