"""One claimed issue: its record, and the things that can be done about it."""

import hashlib
import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.events import Answer
from orchestrata.domain.issues import Claim, Issue, IssueRef, Reply, TrackerError
from orchestrata.domain.places import home_folder
from orchestrata.domain.records import CLOSED, Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.threads import patiently
from orchestrata.kernel import lifecycle
from orchestrata.kernel.journal import Told
from orchestrata.kernel.stamps import new_id, now
from orchestrata.trackers.service import comments, rules
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.service.setting import Setting
from orchestrata.trackers.workflow.prompt import agent_for, render

_GO_ON = "The issue is still active. Finish what is left; if nothing is, change nothing and say so."
_HEARD = 500
_EVER = "1970-01-01T00:00:00.000Z"


def digest(issue: Issue) -> str:
    """Of all that would make another task of it."""
    labels = [label for label in issue.labels if label.startswith("agent:")]
    return hashlib.sha256(msgspec.json.encode([issue.title, issue.description, labels])).hexdigest()


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def new_claim(setting: Setting, issue: Issue) -> Claim:
    path, kind = setting.workflow.path, setting.workflow.tracker.kind
    ref = IssueRef(path, kind, issue.id, issue.identifier, issue.title, issue.url)
    key = msgspec.json.encode([path, issue.id]).decode()
    return Claim(
        id=key,
        workflow=path,
        issue_source=setting.issue_source,
        issue=ref,
        state=issue.state,
        since=now(),
        due=0,
    )


class Case:
    """`issue` is the latest that the tracker said, and `setting` that of the latest tick.

    `trouble` is why its last step failed. Then, or with no slot, it has to `retry_at_poll`.
    `moves` counts ours, so that a poll which one of them overtook can be told.
    """

    def __init__(self, setting: Setting, claim: Claim) -> None:
        self.setting = setting
        self.claim = claim
        self.issue: Issue | None = None
        self.trouble: str | None = None
        self.retry_at_poll = False
        self.moves = 0
        self._kernel = setting.kernel
        self._stored = b""

    @property
    def task(self) -> Task | None:
        return self._kernel.services.ledger.task(self.claim.task_id or "")

    async def save(self) -> None:
        if (encoded := msgspec.json.encode(self.claim)) != self._stored:
            self._stored = encoded
            await self._kernel.services.ledger.writer.write(replace(self.claim))

    async def post(self, issue: Issue, key: str, text: str) -> None:
        """An issue may be public, so even the home folder's name is kept from it."""
        home = home_folder(self.setting.env).rstrip("/")
        text = self._kernel.services.redactor.redact(
            text.replace(f"{home}/", "~/") if home else text
        )
        await self.setting.tracker.post(issue, key, text)

    def takes_work(self, issue: Issue) -> bool:
        """Work that has been handed in still takes feedback, while it is in review."""
        state, review = issue.state, self.setting.tracker.review_state
        is_ours = rules.is_in(state, [self.claim.moved_to])
        return self.setting.is_active(issue) or is_ours or rules.is_for_review(state, review)

    async def move(self, issue: Issue, state: str) -> Issue:
        """Unless a person has just closed it or set it aside. Returns it as it then stands."""
        setting, claim = self.setting, self.claim
        latest = next(iter(await setting.tracker.by_ids([issue.id])), None)
        if latest is None or not (setting.is_eligible(latest) or latest.state == issue.state):
            return latest or issue
        claim.moved_to, claim.is_moving = state, True
        await self.save()
        await setting.tracker.move(issue, state)
        claim.state, claim.is_moving = state, False
        self.issue = moved = replace(issue, state=state)
        self.moves += 1
        await self.save()
        return moved

    def stumble(self, error: OrchestrataError) -> None:
        """It is logged once, and tried again at each poll."""
        if self.trouble != (trouble := self._kernel.services.redactor.redact(str(error))):
            tell("step_failed", self.claim.issue, error=trouble)
        self.trouble, self.retry_at_poll = trouble, True

    def release_hold(self) -> None:
        """What kept it from starting may have been mended."""
        if self.claim.held:
            self.claim.due, self.claim.failures, self.claim.fruitless = 0, 0, 0

    def set_back(self, seconds: float) -> None:
        """With the clock, or its retry would be late, and its replies taken for old ones."""
        claim = self.claim
        claim.due, claim.since = claim.due and claim.due - seconds, min(claim.since, now())

    def unheard(self, replies: Sequence[Reply]) -> list[Reply]:
        return [reply for reply in replies if reply.id not in self.claim.heard]

    def hear(self, replies: Sequence[Reply]) -> None:
        self.claim.heard = _with(self.claim.heard, replies)

    async def answer(self, task: Task, replies: Sequence[Reply]) -> None:
        """They count as heard in the transaction that gives them to the agent."""
        claim, text = self.claim, "\n\n".join(reply.text for reply in replies)
        after = replace(claim, heard=_with(claim.heard, replies), answered=claim.answered + 1)
        await self._kernel.respond(task.id, self.setting.env, text, after)
        claim.heard, claim.answered = after.heard, after.answered

    async def stop(self, reason: str) -> None:
        """With its work saved."""
        self.claim.paused = True
        await self.save()
        async with self._kernel.holding(str(self.claim.task_id)) as journal:
            if journal.task.waiting_for != "review":
                await self._kernel.stop(journal, (reason,))
        tell("stopped", self.claim.issue, task_id=self.claim.task_id, reason=reason)

    async def start(self, issue: Issue) -> None:
        """Begin its task, or go on with it. `issue` has only what may be taken as an order."""
        claim, task = self.claim, self.task
        try:
            agent = agent_for(self.setting.source, issue)
        except UsageError as error:
            await self.post(issue, f"held {digest(issue)}", comments.held(str(error)))
            claim.due, claim.error, claim.held = None, str(error), True
            return
        try:
            text = render(self.setting.workflow, issue, claim.attempt or None)
            if task is None or task.status in CLOSED:
                await self._create(issue, agent, text)
            else:
                await self._go_on(task, agent, text)
        except TrackerError:
            raise
        except OrchestrataError as error:
            claim.held, problem = True, self._kernel.services.redactor.redact(str(error))
            if not self.fail(problem):
                key = f"held {claim.attempt} {short_digest(problem)}"
                await self.post(issue, key, comments.held(problem))
            return
        claim.due, claim.error, claim.untold = None, None, ""
        claim.paused = claim.held = False
        claim.attempt, claim.turns = claim.attempt + 1, claim.turns + 1
        tell("dispatched", issue, task_id=claim.task_id, attempt=claim.attempt - 1 or None)

    def fail(self, error: str) -> bool:
        """Queue a retry, and say whether there is one. Attempts without progress are capped."""
        claim, workflow = self.claim, self.setting.workflow
        claim.failures, claim.fruitless = claim.failures + 1, claim.fruitless + 1
        claim.error, claim.attempt = error, max(claim.attempt, 1)
        is_capped = claim.fruitless >= workflow.max_fruitless or claim.turns >= workflow.max_turns
        delay = (
            None if is_capped or self.setting.once else rules.retry_delay(claim.failures, workflow)
        )
        claim.due = None if delay is None else time.time() + delay
        tell("failed", claim.issue, task_id=claim.task_id, retry_in=delay, error=error)
        return delay is not None

    async def _create(self, issue: Issue, agent: str | None, text: str) -> None:
        """The task's id is stored first, so that a crash leaves no task without its claim."""
        setting, claim = self.setting, self.claim
        earlier = await setting.tracker.replies([issue], _EVER)
        place = await setting.places.open(setting.workflow, issue, setting.env)
        claim.task_id = new_id("tsk", 6, self._kernel.services.ledger.task)
        claim.issue = new_claim(setting, issue).issue
        claim.commit = claim.wanted_state = claim.wanted_pull_request = None
        self.hear(earlier)
        claim.untold = ""
        await self.save()
        labels = tuple(label for label in issue.labels if not label.startswith("agent:"))
        await self._kernel.create(
            place.session,
            place.repository,
            setting.env,
            Intent(text, agent, labels=labels, dirty=place.dirty),
            patiently,
            task_id=claim.task_id,
            issue=claim.issue,
            hooks=setting.workflow.hooks,
            withheld=setting.withheld,
            responses=tuple(map(said, earlier)),
        )

    async def _go_on(self, task: Task, agent: str | None, text: str) -> None:
        news = self.claim.untold
        async with self._kernel.holding(task.id, lifecycle.RESPOND) as journal:
            brief, run = self._kernel.services.briefs.load(task.id), journal.run
            if agent and agent != brief.intent.agent:
                brief.conversation = None
            brief.intent = replace(brief.intent, text=text, agent=agent or brief.intent.agent)
            brief.hooks, brief.responded_to = self.setting.workflow.hooks, None
            brief.withheld = self.setting.withheld
            if news:
                brief.responses += (news,)
                brief.feedback = f"{news}\n\n{brief.feedback}".strip()
            elif task.status == "resolved":
                brief.feedback = _GO_ON
            unjudged = not news and run is not None and run.awaits_verdict
            brief.attempts_before = max(brief.attempts_before, journal.task.attempts - unjudged)
            # The news stops being untold in the transaction that tells it.
            told: list[Told] = [Answer(news), replace(self.claim, untold="")] if news else []
            await self._kernel.restart(journal, brief, self.setting.env, *told)


def _with(heard: tuple[str, ...], replies: Sequence[Reply]) -> tuple[str, ...]:
    return (*heard, *(reply.id for reply in replies))[-_HEARD:]


def said(reply: Reply) -> str:
    return f"{reply.author} wrote on the issue: {reply.text}"
