"""One claimed issue: its record in the ledger, and our writes to the tracker about it."""

import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Claim, Issue, IssueRef, Reply
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.ledger.stamps import now
from orchestrata.redaction.public import for_public
from orchestrata.trackers.service import rules
from orchestrata.trackers.service.context import Context
from orchestrata.trackers.service.logs import tell

_REMEMBERED_REPLIES = 500


def new_claim(context: Context, issue: Issue) -> Claim:
    path, kind = context.workflow.path, context.workflow.tracker.kind
    return Claim(
        id=msgspec.json.encode([path, issue.id]).decode(),
        workflow=path,
        issue_source=context.issue_source,
        issue=IssueRef(path, kind, issue.id, issue.identifier, issue.title, issue.url),
        state=issue.state,
        since=now(),
        due=0,
    )


class Case:
    """Only its `claim` outlasts a restart."""

    def __init__(self, context: Context, claim: Claim) -> None:
        self.context = context
        self.claim = claim
        # As the tracker last gave it, or None if it is gone.
        self.issue: Issue | None = None
        # Why its last step failed.
        self.trouble: str | None = None
        # After a step that failed or found no slot, an overdue retry would otherwise spin.
        self.waits_for_poll = False
        # How often we have moved it. A read that began before a move has its old state.
        self.moves = 0
        # The version of the file under which the tracker last refused a move.
        self.refused_under: Context | None = None
        self._kernel = context.kernel
        self._stored = b""
        self._posted: set[str] = set()

    @property
    def task(self) -> Task | None:
        return self._kernel.services.ledger.task(self.claim.task_id or "")

    @property
    def state(self) -> str:
        return self.issue.state if self.issue else self.claim.state

    @property
    def retry_at(self) -> float | None:
        """When it needs a step that does not wait for a poll."""
        return None if self.waits_for_poll else self.claim.due

    def is_retry_due(self, now: float) -> bool:
        return self.retry_at is not None and self.retry_at <= now

    def is_at_work(self, task: Task) -> bool:
        """A run that waits for a person is still live, and so counts."""
        return task.status in ACTIVE or task.id in self._kernel.services.live

    def takes_work(self, issue: Issue) -> bool:
        """Work that has been handed in still takes feedback, while it is in review."""
        state, review = issue.state, self.context.tracker.review_state
        is_ours = rules.is_in(state, [self.claim.moved_to])
        return self.context.is_active(issue) or is_ours or rules.is_for_review(state, review)

    def unheard(self, replies: Sequence[Reply]) -> list[Reply]:
        return [reply for reply in replies if reply.id not in self.claim.heard]

    def heard_with(self, replies: Sequence[Reply]) -> tuple[str, ...]:
        """What the claim's `heard` becomes once the agent is sure to get these."""
        return (*self.claim.heard, *(reply.id for reply in replies))[-_REMEMBERED_REPLIES:]

    async def save(self) -> None:
        if (encoded := msgspec.json.encode(self.claim)) != self._stored:
            self._stored = encoded
            await self._kernel.services.ledger.writer.write(replace(self.claim))

    def for_public(self, text: str) -> str:
        return for_public(self._kernel.services.redactor, self.context.env, text)

    async def post(self, issue: Issue, key: str, text: str) -> None:
        """Once for each key."""
        if key in self._posted:
            return
        await self.context.tracker.post(issue, key, self.for_public(text))
        self._posted.add(key)

    async def move(self, issue: Issue, state: str) -> Issue:
        """Unless a person has just closed it or set it aside. Returns it as it then stands."""
        context, claim = self.context, self.claim
        latest = next(iter(await context.tracker.by_ids([issue.id])), None)
        if latest is None or not (context.is_eligible(latest) or latest.state == issue.state):
            return latest or issue
        claim.moved_to, claim.is_moving = state, True
        await self.save()
        await context.tracker.move(issue, state)
        claim.state, claim.is_moving = state, False
        self.issue = moved = replace(issue, state=state)
        self.moves += 1
        await self.save()
        return moved

    async def stop(self, reason: str) -> None:
        """Stop its task, with the work saved. It may be started again."""
        self.claim.paused = True
        await self.save()
        async with self._kernel.holding(str(self.claim.task_id)) as journal:
            if journal.task.waiting_for != "review":
                await self._kernel.stop(journal, (reason,))
        tell("stopped", self.claim.issue, task_id=self.claim.task_id, reason=reason)

    def fail(self, error: str, *, has_progressed: bool = False) -> bool:
        """Set a time for a retry, and say whether there is one."""
        claim, workflow = self.claim, self.context.workflow
        claim.failures += 1
        claim.fruitless = 0 if has_progressed else claim.fruitless + 1
        claim.error, claim.attempt = error, max(claim.attempt, 1)
        is_capped = claim.fruitless >= workflow.max_fruitless or claim.turns >= workflow.max_turns
        is_last = is_capped or self.context.once
        delay = None if is_last else rules.retry_delay(claim.failures, workflow)
        claim.due = None if delay is None else time.time() + delay
        tell("failed", claim.issue, task_id=claim.task_id, retry_in=delay, error=error)
        return not is_last

    def note_trouble(self, error: OrchestrataError) -> None:
        """A step has failed. That is logged once, and the step is tried again at each poll."""
        if self.trouble != (trouble := self._kernel.services.redactor.redact(str(error))):
            tell("step_failed", self.claim.issue, error=trouble)
        self.trouble, self.waits_for_poll = trouble, True

    def release_hold(self) -> None:
        """Try again at once, as what kept it from starting may have been mended."""
        if self.claim.held:
            self.claim.due, self.claim.failures, self.claim.fruitless = 0, 0, 0

    def set_back(self, seconds: float) -> None:
        """Follow a clock that was set back, or its retry would be late and new replies missed."""
        claim = self.claim
        claim.due, claim.since = claim.due and claim.due - seconds, min(claim.since, now())
