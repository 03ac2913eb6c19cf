"""The user's checkout as a place to land. This is the only code that changes it."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.workspace import refs, worktree
from orchestrata.workspace.repository import CheckoutState, Repository


class UserCheckout:
    def __init__(self, repository: Repository, task: Task) -> None:
        self.name = _place(task.target)
        self._repository = repository
        self._task = task

    async def tip(self, commit: str) -> str:
        self._before = await off_loop(self._state)
        return await off_loop(self._tip, self._before, commit)

    def accepts(self, holds: tuple[str, ...]) -> bool:
        """An approval extends to a merge that raises no new hold."""
        return set(holds) <= set(self._task.reasons)

    async def apply(self, onto: str, commit: str) -> None:
        await off_loop(self._apply, self._before, onto, commit)

    def _state(self) -> CheckoutState:
        state, target = self._repository.state(every_file=True), self._task.target
        if state.branch != target:
            raise OrchestrataError(
                f"This task is for {_place(target)}, but you are on {_place(state.branch)}.",
                f"Run `git switch {target or '--detach'}`, then approve again.",
            )
        return state

    def _tip(self, state: CheckoutState, commit: str) -> str:
        """For a `--dirty` task, it is the working files."""
        task, repository = self._task, self._repository
        touched = {change.path for change in repository.changes(task.base, commit)}
        edited = touched & set(state.uncommitted)
        if not task.dirty:
            worktree.refuse_to_overwrite(edited)
            return state.commit
        snapshot = worktree.snapshot(repository, state.commit)
        since = {change.path for change in repository.changes(task.base, snapshot)}
        worktree.refuse_to_overwrite(edited & since)
        return snapshot if since else task.base

    def _apply(self, before: CheckoutState, onto: str, commit: str) -> None:
        task, repository = self._task, self._repository
        if onto != task.base:
            refs.pin(repository, task.id, {"merged": commit})
            state = self._state()
            stale = task.dirty and repository.changes(onto, worktree.snapshot(repository, onto))
            if stale or state.commit != before.commit:
                raise OrchestrataError(
                    "Your checkout changed while the merge was being judged.", "Approve again."
                )
            before = state
        if task.dirty:
            worktree.apply_uncommitted(repository, onto, commit)
        else:
            worktree.fast_forward(repository, before, commit)


def _place(branch: str | None) -> str:
    return f"the branch `{branch}`" if branch else "a detached HEAD"
