"""The user's checkout as a place to land. This is the only code that changes it."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.workspace import refs, worktree
from orchestrata.workspace.remote import reaches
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

    def has(self, onto: str, commit: str) -> bool:
        """Whether `apply` has been carried out."""
        repository, target = self._repository, self._task.target
        if not self._task.dirty:
            return reaches(repository, f"refs/heads/{target}" if target else "HEAD", commit)
        snapshot = worktree.snapshot(repository, onto)
        return self._paths(onto, commit).isdisjoint(self._paths(snapshot, commit))

    def _paths(self, old: str, new: str) -> set[str]:
        return {change.path for change in self._repository.changes(old, new)}

    def _state(self) -> CheckoutState:
        state, target = self._repository.state(every_file=True), self._task.target
        # Uncommitted changes may be the very resolution that the operation waits for.
        if state.operation and not self._task.dirty:
            raise OrchestrataError(
                f"A git {state.operation} is in progress in your checkout.",
                "Finish or abort it, then approve again.",
            )
        if state.branch != target:
            is_gone = target and not refs.named(self._repository, f"refs/heads/{target}")
            raise OrchestrataError(
                f"This task is for {_place(target)}, but you are on {_place(state.branch)}.",
                f"That branch is gone: `git switch -c {target}` makes it here. Then approve again."
                if is_gone
                else f"Run `git switch {target or '--detach'}`, then approve again.",
            )
        return state

    def _tip(self, state: CheckoutState, commit: str) -> str:
        """The commit to land on. For a `--dirty` task, it is a snapshot of the working files."""
        task, repository = self._task, self._repository
        edited = self._paths(task.base, commit) & set(state.uncommitted)
        if not task.dirty:
            worktree.refuse_to_overwrite(edited)
            return state.commit
        snapshot = worktree.snapshot(repository, state.commit)
        since = self._paths(task.base, snapshot)
        # A landing that was cut short may have written some already.
        worktree.refuse_to_overwrite(edited & since & self._paths(snapshot, commit))
        return snapshot if since else task.base

    def _apply(self, before: CheckoutState, onto: str, commit: str) -> None:
        task, repository = self._task, self._repository
        if onto != task.base:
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
