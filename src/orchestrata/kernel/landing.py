"""Landing an approved commit: the only step that changes the user's checkout."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.events import Artifact, Payload
from orchestrata.domain.records import Approval, Task
from orchestrata.domain.text import some
from orchestrata.domain.threads import Wait, off_loop
from orchestrata.kernel import prompt
from orchestrata.kernel.integrate import Conflict, Merged, integrate
from orchestrata.kernel.job import Job, equip
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.stamps import new_id, now
from orchestrata.workspace import refs, worktree
from orchestrata.workspace.repository import CheckoutState, Repository


class SentBack(Struct, frozen=True):
    """The change no longer fits its target. The task now stands on the target, to be mended."""

    reasons: tuple[str, ...]
    feedback: str
    conflicts: tuple[str, ...] = ()


class Landing:
    """`job` is asked for only if the target has moved, so that a plain landing needs no more."""

    def __init__(
        self,
        repository: Repository,
        journal: Journal,
        job: Callable[[], Awaitable[Job]],
        wait: Wait,
    ) -> None:
        self._repository = repository
        self._journal = journal
        self._task = journal.task
        self._job = job
        self._wait = wait

    async def land(self, commit: str) -> SentBack | None:
        task, journal = self._task, self._journal
        approval = Approval(new_id("apr"), task.id, commit, task.reasons, now())
        state = await off_loop(self._target_state)
        onto = await off_loop(self._target_commit, state, commit)
        evidence: dict[str, Any] = {}
        told: list[Payload] = []
        with journal.stage("land"):
            if onto == task.base:
                await off_loop(self._apply, state, onto, commit)
            elif result := await self._wait(self._integrate(commit, onto)):
                if isinstance(result, Conflict) or not self._covers(result):
                    return await self._turn_back(result, onto)
                await off_loop(self._apply, state, onto, result.commit)
                evidence = await self._adopt(result.commit, onto) | _evidence(result)
                told.append(result.judgement.verdict)
        await journal.become("landed", *told, approval, **evidence)
        return None

    def _target_state(self) -> CheckoutState:
        state, target = self._repository.state(every_file=True), self._task.target
        if state.branch != target:
            raise OrchestrataError(
                f"This task is for {_place(target)}, but you are on {_place(state.branch)}.",
                f"Run `git switch {target or '--detach'}`, then approve again.",
            )
        return state

    def _target_commit(self, state: CheckoutState, commit: str) -> str:
        """What the change must go on top of: for a `--dirty` task, the working files."""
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

    async def _integrate(self, commit: str, onto: str) -> Merged | Conflict | None:
        job = await self._job()
        job.access.journal = self._journal
        job = await equip(job, onto)
        if job.missing:
            raise UsageError(
                f"The merge must be checked, which needs {some([*job.missing.values()])}.",
                "Install it, then approve again.",
            )
        result = await integrate(job, self._journal, self._task.base, [commit], onto)
        if isinstance(result, Merged) and result.judgement.broken:
            raise UsageError(" ".join(result.judgement.verdict.reasons))
        return result

    def _covers(self, merged: Merged) -> bool:
        """Whether the approval extends to the merge: it passes, and raises no new hold."""
        verdict = merged.judgement.verdict
        return verdict.passed and set(verdict.holds) <= set(self._task.reasons)

    def _apply(self, before: CheckoutState, onto: str, commit: str) -> None:
        task, repository = self._task, self._repository
        if onto != task.base:
            refs.pin(repository, task.id, {"merged": commit})
            state = self._target_state()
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

    async def _turn_back(self, result: Merged | Conflict, onto: str) -> SentBack | None:
        changes = await self._adopt(result.commit, onto)
        artifact = Artifact(result.commit, changes["artifacts"])
        if isinstance(result, Conflict):
            reason = f"It conflicts with {_place(self._task.target)} in {some(result.paths)}."
            await self._journal.become(
                "needs_work", artifact, reasons=(reason,), verified=False, checks=(), **changes
            )
            return SentBack(
                (reason,), prompt.moved_target(prompt.conflict(result.paths)), result.paths
            )
        verdict = result.judgement.verdict
        changes |= _evidence(result)
        if verdict.passed:
            await self._journal.become(
                "waiting", artifact, verdict, reasons=verdict.holds, waiting_for="review", **changes
            )
            return None
        reasons = (f"It does not pass on top of {_place(self._task.target)}.", *verdict.reasons)
        await self._journal.become("needs_work", artifact, verdict, reasons=reasons, **changes)
        return SentBack(reasons, prompt.moved_target(result.judgement.feedback))

    async def _adopt(self, commit: str, base: str) -> dict[str, Any]:
        """Make the merge the task's work. Returns the fields that then change."""
        return await off_loop(_rebased, self._repository, self._task, commit, base)


def _rebased(repository: Repository, task: Task, commit: str, base: str) -> dict[str, Any]:
    pins = {refs.BASE: base, "merged": commit}
    refs.publish(repository, task.id, pins, task.branch, (task.commit, commit))
    paths = tuple(change.path for change in repository.changes(base, commit))
    return {"base": base, "commit": commit, "artifacts": paths}


def _evidence(merged: Merged) -> dict[str, Any]:
    return {"verified": merged.judgement.verdict.verified, "checks": merged.judgement.checks}


def _place(branch: str | None) -> str:
    return f"the branch `{branch}`" if branch else "a detached HEAD"
