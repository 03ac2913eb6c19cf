"""A run in progress: the state that its tools and the user's commands act on."""

import contextlib
from collections.abc import Callable, Iterator

from orchestrata.domain.errors import OrchestrataError
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal, Told
from orchestrata.kernel.permissions.authority import Authority
from orchestrata.kernel.running.asking import Questions
from orchestrata.kernel.running.waiting import Waits
from orchestrata.workspace.base import LiveWorkspace


class LiveRun:
    def __init__(self, job: Job, journal: Journal, workspace: LiveWorkspace) -> None:
        self.job = job
        self.journal = journal
        self.workspace = workspace
        self.parent = job.services.live.get(journal.task.parent_id or "")
        above = self.parent.waits if self.parent else None
        self.waits: Waits = Waits(job.services.scheduler, journal, above, job.limits.wait)
        self.children: set[str] = set()
        self.readers: dict[str, Callable[[str], object]] = {}
        # For each child that reviews, the agents that wrote what it reads.
        self.authors: dict[str, frozenset[str]] = {}
        self.questions = Questions(job, journal, self.waits)
        self.authority = Authority(job, journal, self.waits)

    @contextlib.contextmanager
    def reachable(self) -> Iterator[None]:
        live, task_id = self.job.services.live, self.journal.task.id
        live[task_id] = self
        try:
            yield
        finally:
            self.authority.close()
            del live[task_id]

    async def answer(self, text: str, *told: Told) -> None:
        """Answer the oldest question that it or a child waits on."""
        need = next((need for need in self.waits.needs if need.kind == "answer"), None)
        if need is None:
            raise OrchestrataError(
                f"{self.journal.task.id} waits for an approval, and has no question open.",
                "See it with `orchestrata approval list`.",
            )
        await self.job.services.live[need.owner].questions.answer(need.outcome, text, *told)
