"""Landing a task's commit: in the user's checkout, or in the workspace of its parent."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec.structs import replace

from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Artifact
from orchestrata.domain.records import Approval, Task
from orchestrata.domain.text import some
from orchestrata.domain.threads import Wait, off_loop, to_the_end
from orchestrata.domain.underway import Applying, Over, SentBack
from orchestrata.kernel import prompt
from orchestrata.kernel.delivery.integrate import Conflict, Merged, integrate
from orchestrata.kernel.job import Job, equip
from orchestrata.kernel.journal import Journal, Told
from orchestrata.workspace import refs
from orchestrata.workspace.repository import Repository


class Target(Protocol):
    name: str

    async def tip(self, commit: str) -> str:
        """What the change must go on top of: the task's base, if the target has not moved."""

    def accepts(self, holds: tuple[str, ...]) -> bool:
        """Whether a merge with these holds may land."""

    async def apply(self, onto: str, commit: str) -> None:
        """Refuses, and changes nothing, if that would overwrite what has changed since `tip`."""


class Merging:
    """Moves a task's work onto a target that has moved. `job` is planned only if it has."""

    def __init__(
        self,
        repository: Repository,
        journal: Journal,
        place: str,
        job: Callable[[], Awaitable[Job]],
        wait: Wait,
    ) -> None:
        self._repository = repository
        self._journal = journal
        self._task = journal.task
        self._place = place
        self._job = job
        self._wait = wait

    async def move_onto(self, onto: str, since: str) -> SentBack | None:
        """Apply the task's change since `since` to `onto`, and judge the result."""
        assert self._task.commit
        with self._journal.stage("land"):
            result = await self._wait(self._integrate(since, self._task.commit, onto))
        return await to_the_end(self._keep_unlanded(result, onto)) if result else None

    async def _integrate(self, since: str, commit: str, onto: str) -> Merged | Conflict | None:
        job = await self._job()
        job.access.journal = self._journal
        job = await equip(job, onto)
        if job.missing:
            raise UsageError(
                f"The merge must be checked, which needs {some([*job.missing.values()])}.",
                "Install it, then approve again.",
            )
        result = await integrate(job, self._journal, since, [commit], onto)
        if isinstance(result, Conflict):
            # Kept before the ledger holds the markers, so that no later verdict overlooks them.
            job.brief.conflicts = result.paths
            await job.services.briefs.save(job.brief)
        if isinstance(result, Merged) and result.judgement.rules_failed:
            raise UsageError(" ".join(result.judgement.verdict.reasons))
        return result

    async def _keep_unlanded(self, result: Merged | Conflict, onto: str) -> SentBack | None:
        changes = await self._adopt(result.commit, onto)
        artifact = Artifact(result.commit, changes["artifacts"])
        if isinstance(result, Conflict):
            reasons = (f"It conflicts with {self._place} in {some(result.paths)}.",)
            feedback = prompt.moved_target(prompt.conflict(result.paths))
            why = SentBack(self._task.id, reasons, feedback, result.paths)
            changes |= {"verified": False, "checks": ()}
            await self._journal.become("needs_work", artifact, why, reasons=why.reasons, **changes)
            return why
        verdict = result.judgement.verdict
        changes |= _evidence(result)
        if verdict.passed and not verdict.holds:
            await self._journal.become("resolved", artifact, verdict, **changes)
            return None
        if verdict.passed:
            await self._journal.become(
                "waiting", artifact, verdict, reasons=verdict.holds, waiting_for="review", **changes
            )
            return None
        why = SentBack(
            self._task.id,
            (f"It does not pass on top of {self._place}.", *verdict.reasons),
            prompt.moved_target(result.judgement.feedback),
        )
        await self._journal.become(
            "needs_work", artifact, verdict, why, reasons=why.reasons, **changes
        )
        return why

    async def _adopt(self, commit: str, base: str) -> dict[str, Any]:
        """Make the merge the task's work. Returns the fields that then change."""
        return await off_loop(_rebased, self._repository, self._task, commit, base)


class Landing(Merging):
    def __init__(
        self,
        repository: Repository,
        journal: Journal,
        target: Target,
        job: Callable[[], Awaitable[Job]],
        wait: Wait,
    ) -> None:
        super().__init__(repository, journal, target.name, job, wait)
        self._target = target

    async def land(self, commit: str, *approval: Approval) -> SentBack | None:
        task, journal = self._task, self._journal
        onto = await self._target.tip(commit)

        async def apply_and_record(merged: Merged | None) -> None:
            applying = Applying(id=task.id, base=onto, commit=commit, approvals=approval)
            if merged:
                applying = await off_loop(_as_merged, self._repository, applying, merged)
            if merged or onto == task.base:
                await journal.record(applying)
                try:
                    await self._target.apply(onto, applying.commit)
                except Exception:
                    journal.record(Over(task.id))
                    raise
            stage.close()
            await record_landed(journal, applying)

        with contextlib.ExitStack() as stage:
            stage.enter_context(journal.stage("land"))
            result = None
            if onto != task.base:
                result = await self._wait(self._integrate(task.base, commit, onto))
            if isinstance(result, Conflict) or (result and not self._covers(result)):
                return await self._keep_unlanded(result, onto)
            # A change that is in its target must be known to be, whatever is cancelled meanwhile.
            await to_the_end(apply_and_record(result))
        return None

    def _covers(self, merged: Merged) -> bool:
        verdict = merged.judgement.verdict
        return verdict.passed and self._target.accepts(verdict.holds)


async def record_landed(journal: Journal, applying: Applying) -> None:
    """The target has the change by now, so this must do nothing that could be refused."""
    told: list[Told] = [*applying.approvals, Over(applying.id)]
    changes: dict[str, Any] = {"column": "done"} if journal.task.column else {}
    if verdict := applying.verdict:
        told.insert(0, verdict)
        kept = ("base", "commit", "artifacts", "checks")
        changes |= {name: getattr(applying, name) for name in kept} | {"verified": verdict.verified}
    await journal.become("landed", *told, **changes)


def _as_merged(repository: Repository, applying: Applying, merged: Merged) -> Applying:
    refs.pin(repository, applying.id, {"landing": merged.commit})
    paths = tuple(change.path for change in repository.changes(applying.base, merged.commit))
    verdict, checks = merged.judgement.verdict, merged.judgement.checks
    return replace(applying, commit=merged.commit, artifacts=paths, verdict=verdict, checks=checks)


def _rebased(repository: Repository, task: Task, commit: str, base: str) -> dict[str, Any]:
    pins = {refs.BASE: base, "merged": commit}
    refs.publish(repository, task.id, pins, task.branch, (task.commit, commit))
    paths = tuple(change.path for change in repository.changes(base, commit))
    return {"base": base, "commit": commit, "artifacts": paths}


def _evidence(merged: Merged) -> dict[str, Any]:
    return {"verified": merged.judgement.verdict.verified, "checks": merged.judgement.checks}
