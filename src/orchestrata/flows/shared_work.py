"""A team's commit, as the base of each child and as the place where it lands."""

import asyncio

from orchestrata.domain.threads import to_the_end
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.saving import commit_message, record_work
from orchestrata.workspace.base import Collected


class SharedWork:
    def __init__(self, team: LiveRun, base: str | None) -> None:
        self.name = f"the work of {team.journal.task.id}"
        # A new child only reads the commit, and need not wait while others' merges are checked.
        self.lock = team.job.services.lock(self.name) if base else asyncio.Lock()
        self._job = team.job
        self._journal = team.journal

    async def tip(self, commit: str) -> str:
        return self._journal.task.commit or self._journal.task.base

    def accepts(self, holds: tuple[str, ...]) -> bool:
        """The team's own verdict finds the holds again, and waits for a person then."""
        return True

    async def apply(self, onto: str, commit: str) -> None:
        job, tree = self._job, f"{commit}^{{tree}}"
        message = commit_message(job.services.redactor, self._journal.task, "")
        work = Collected(tree, tree, (), ())
        await to_the_end(record_work(job.repository, self._journal, work, message))
