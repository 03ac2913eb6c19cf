"""From a judged commit to one pull request. Every step is safe to repeat."""

import functools
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Progress, Verdict
from orchestrata.domain.places import Env
from orchestrata.domain.pulls import Held, PullRequest
from orchestrata.domain.records import Task
from orchestrata.domain.threads import Wait, off_loop, patiently
from orchestrata.forge import pulls, text
from orchestrata.forge.records import Pull
from orchestrata.kernel.delivery import pull_text, pushing
from orchestrata.kernel.delivery.holds import still_held
from orchestrata.kernel.delivery.landing import Merging
from orchestrata.kernel.delivery.origin import Origin, origin_of
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions.approvals import given_approval
from orchestrata.kernel.tasks import lifecycle
from orchestrata.kernel.tasks.planning import plan

_ACTION = "publish"


async def publish(
    kernel: Kernel,
    task_id: str,
    env: Env,
    *,
    by_person: bool,
    title: str | None = None,
    body: str | None = None,
    commit: str | None = None,
    with_mine: bool = False,
    wait: Wait = patiently,
) -> Task:
    """Push the task's commit, and open or update its pull request. Raises `Held` for a new hold.

    If the change does not fit what others have pushed, the task that comes back is with its agent
    again. `with_mine` lets the user's own work go out too.
    """
    async with kernel.holding(task_id, lifecycle.LAND) as journal:
        task = journal.task
        approved = lifecycle.approved_commit(task, commit)
        if is_published(task) and title is None and body is None:
            return kernel.stored(task_id)
        _require_verdict(kernel, task)
        env = full_env(kernel, task_id, env)
        with kernel.dispatcher.push_retries.trying(task, by_person=by_person):
            origin = await origin_of(kernel.services, task, env)
            publication = _Publication(kernel, journal, origin, env, wait)
            if by_person and not publication.is_approved(approved):
                await journal.record(given_approval(task, _ACTION, commit=approved))
            await publication.require_no_hold()
            pull = await wait(publication.existing())
            if head := await publication.push(with_mine):
                await publication.describe(pull, head, title, body)
    return kernel.stored(task_id)


def _require_verdict(kernel: Kernel, task: Task) -> None:
    for event in kernel.services.ledger.latest_events(task.id, [Verdict.kind], 1):
        verdict = event.payload
        if isinstance(verdict, Verdict) and verdict.passed and verdict.commit == task.commit:
            return
    raise OrchestrataError(
        f"The commit of {task.id} is not the one that the gate passed.",
        "Have it judged again with `orchestrata respond`.",
    )


def is_published(task: Task) -> bool:
    """Whether the pull request has all that there is to give it."""
    pull = task.pull_request
    is_pushed = pull and pull.commit == task.commit and not _awaits_outcome(pull)
    return bool(is_pushed) and task.status == "resolved"


def full_env(kernel: Kernel, task_id: str, env: Env) -> Env:
    """`env` with the task's own variables, so that it goes on with the same tools."""
    own = kernel.services.briefs.load(task_id).env
    return {**kernel.dispatcher.secrets_of(task_id), **env, **own}


async def tell_setback(journal: Journal, origin: Origin, lead: str, reasons: Sequence[str]) -> None:
    """Tell the reviewers why their feedback has come to nothing so far, if they await a reply."""
    if (pull := journal.task.pull_request) and pull.owes_reply:
        words = pull_text.setback(lead, [*map(origin.for_public, reasons)])
        await _answer(journal, origin, pull, words, is_setback=True)


async def _answer(
    journal: Journal, origin: Origin, pull: PullRequest, words: str, *, is_setback: bool
) -> None:
    key = f"{journal.task.id} {len(pull.handled)}{' setback' * is_setback}"
    await origin.github.post(pull.number, key, words)
    await journal.record(pull_request=replace(pull, owes_reply=False, is_set_back=is_setback))


def _awaits_outcome(pull: PullRequest) -> bool:
    return pull.owes_reply or pull.is_set_back


class _Publication:
    def __init__(
        self, kernel: Kernel, journal: Journal, origin: Origin, env: Env, wait: Wait
    ) -> None:
        self._kernel = kernel
        self._journal = journal
        self._origin = origin
        self._env = env
        self._wait = wait

    @property
    def _task(self) -> Task:
        """As the ledger has it, and so redacted."""
        return self._kernel.stored(self._journal.task.id)

    def is_approved(self, commit: str) -> bool:
        reasons = self._task.reasons
        return any(each == commit and holds == reasons for each, holds in self._approved())

    async def require_no_hold(self) -> None:
        task = self._task
        holds = task.reasons if task.waiting_for == "review" else ()
        for commit, accepted in self._approved() if holds else ():
            since = await off_loop(self._origin.repository.changes, commit, task.commit)
            holds = still_held(holds, accepted, [change.path for change in since])
        if holds:
            lead = "A new commit is ready, and is not pushed until a person has accepted this:"
            await tell_setback(self._journal, self._origin, lead, holds)
            raise Held(task.id, holds)

    async def existing(self) -> Pull | None:
        task, github = self._task, self._origin.github
        if task.pull_request:
            pull: Pull | None = await pulls.numbered(github, task.pull_request.number, task.branch)
        else:
            pull = await pulls.of_branch(github, task.branch)
        if pull and pull.state != "open":
            raise OrchestrataError(
                f"{pull.html_url} is {pulls.state_of(pull)}, so nothing more is pushed to it."
            )
        return pull

    async def push(self, with_mine: bool) -> str | None:
        """Returns the commit of the branch that has the work, or None if it has been sent back."""
        origin, task = self._origin, self._task
        tip = await self._wait(origin.remote.tip(task.branch))
        await self._wait(pushing.require_public_base(origin, task, tip, with_mine))
        parent = await off_loop(pushing.included, origin.repository, task, tip)
        if tip and tip != parent:
            if not await self._merge(parent, tip):
                return None
            if self._task.base != tip:
                return parent
            await self.require_no_hold()
            parent = tip
        return await self._wait(pushing.push(origin, self._task, parent, tip))

    async def describe(
        self, pull: Pull | None, head: str, title: str | None, body: str | None
    ) -> None:
        """What a person or the agent has since written above the evidence stays."""
        task, github, before = self._task, self._origin.github, self._task.pull_request
        assert task.commit and task.target
        clean = self._origin.for_public
        closes = task.issue.url if task.issue and task.issue.tracker == "github" else None
        lead = text.with_lead(None, clean(body or task.summary))
        evidence = pull_text.evidence(task, head, closes, clean)
        whole = text.with_evidence(pull.body if pull and body is None else lead, evidence)
        if pull is None:
            name = clean(title or task.title)
            pull = await pulls.create(github, task.branch, task.target, name, whole)
        else:
            await pulls.describe(github, pull, title and clean(title), whole)
        is_new = before is None or before.head != head
        if before and _awaits_outcome(before):
            reply = clean(pull_text.reply(task, head if is_new else None))
            await _answer(self._journal, self._origin, before, reply, is_setback=False)
        pushed: dict[str, Any] = {"commit": task.commit, "base": task.base, "head": head}
        record = self._task.pull_request or PullRequest(
            number=pull.number, url=pull.html_url, branch=task.branch, **pushed
        )
        record = replace(record, closes=closes, problem=None, **pushed)
        told = [Progress(f"[Pushed {head[:12]} to {pull.html_url}]")] * is_new
        if task.status == "resolved":
            await self._journal.record(*told, pull_request=record)
        else:
            await self._journal.become("resolved", *told, pull_request=record)

    async def _merge(self, since: str, tip: str) -> bool:
        """Put the work on top of others' commits, and judge that. False if it was sent back."""
        kernel, task, repository = self._kernel, self._task, self._origin.repository
        brief = kernel.services.briefs.load(task.id)
        job = functools.partial(plan, kernel.services, brief, repository, task.base, self._env)
        place = "what others have pushed to the pull request"
        merging = Merging(repository, self._journal, place, job, self._wait)
        if sent_back := await merging.move_onto(tip, since):
            await kernel.dispatcher.send_back(self._journal, sent_back, self._env)
        return sent_back is None

    def _approved(self) -> list[tuple[str, tuple[str, ...]]]:
        approvals = self._kernel.services.ledger.approvals_of(self._journal.task.id)
        return [(a.commit, a.reasons) for a in approvals if a.action == _ACTION and a.commit]
