"""A team's commit, as the base of each child and as the place where it lands."""

import asyncio

from orchestrata.domain.events import Artifact
from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop, to_the_end
from orchestrata.kernel.live import LiveRun
from orchestrata.kernel.saving import commit_message, commit_work
from orchestrata.workspace.base import Collected


class SharedWork:
    def __init__(self, team: LiveRun, base: str | None) -> None:
        self.name = f"the work of {team.journal.task.id}"
        # A new child only reads the commit, and need not wait while others' merges are checked.
        self.lock = team.job.services.lock(self.name) if base else asyncio.Lock()
        self._job = team.job
        self._journal = team.journal

    async def tip(self, commit: str) -> str:
        return self._task.commit or self._task.base

    def accepts(self, holds: tuple[str, ...]) -> bool:
        """They pass to the team's task, and wait for a person there."""
        return True

    async def apply(self, onto: str, commit: str) -> None:
        await to_the_end(self._keep(f"{commit}^{{tree}}"))

    @property
    def _task(self) -> Task:
        return self._journal.task

    async def _keep(self, tree: str) -> None:
        message = commit_message(self._job.services.redactor, self._task, "")
        work = Collected(tree, tree, (), ())
        commit, _, paths = await off_loop(
            commit_work, self._job.repository, self._task, work, message
        )
        self._journal.amend_run(commit=commit)
        told = [Artifact(commit, paths)] if commit else []
        self._journal.record(*told, commit=commit, artifacts=paths)
