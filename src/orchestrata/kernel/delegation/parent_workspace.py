"""A live parent's workspace, as a child's base and as the place where the child lands."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import some
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.running.live import LiveRun
from orchestrata.workspace.review import holding


class ParentWorkspace:
    def __init__(self, parent: LiveRun, base: str | None) -> None:
        self.name = f"the workspace of {parent.journal.task.id}"
        self.lock = parent.job.services.lock(self.name)
        self._parent = parent
        self._base = base or parent.journal.task.base

    async def tip(self, commit: str) -> str:
        job, task = self._parent.job, self._parent.journal.task
        tree = await self._parent.workspace.snapshot()
        tip = await off_loop(job.repository.commit, tree, [task.base], f"{task.id}, so far\n")
        if not await off_loop(job.repository.changes, self._base, tip):
            return self._base
        tokens = job.services.lender.tokens_in(task)
        if tokens and (leaks := await off_loop(holding, job.repository, tip, tokens)):
            raise OrchestrataError(f"A token of your login is in {some([*leaks])}.", "Remove it.")
        return tip

    def accepts(self, holds: tuple[str, ...]) -> bool:
        """The parent's own verdict finds the holds again, and waits for a person then."""
        return True

    async def apply(self, onto: str, commit: str) -> None:
        await self._parent.workspace.bring_in(onto, commit)
