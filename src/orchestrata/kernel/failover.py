"""Keeps a run from starting with no quota: another agent takes over, or the task waits."""

import asyncio
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from orchestrata.config.agents import choose_agent, fallbacks_of
from orchestrata.config.settings import REMOTE_KINDS
from orchestrata.domain.errors import Blocked, Exhausted, OrchestrataError
from orchestrata.domain.events import Paused
from orchestrata.domain.records import Run
from orchestrata.kernel.agents.direct import WithStandIn
from orchestrata.kernel.agents.handover import hand_over
from orchestrata.kernel.agents.hiring import hire
from orchestrata.kernel.executor import Executor, ExhaustedRemotely, Interrupted, Unavailable
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.tasks.planning import plan
from orchestrata.ledger.stamps import stamp_of
from orchestrata.models.health import when

# Runs that found no quota, or lost their worker, cost no attempt. So they have their own bounds.
MAX_FRUITLESS_RUNS, MAX_LOST_RUNS = 50, 10

_NEEDS_A_PERSON = "Add credit or raise the provider's limit, then run `orchestrata resume`."

Hired = tuple[Job, Executor]


class _Obstacle(NamedTuple):
    """Why an agent cannot work now. `until` is None if only a person can change that."""

    reason: str
    until: float | None


class Failover:
    """It lasts for one `govern`. The task's own agent is first in the chain of fallbacks."""

    def __init__(self, job: Job, journal: Journal, executor: Executor) -> None:
        self._own = job
        self._journal = journal
        self._services = job.services
        self._health = job.services.health
        self._hired: dict[str, Hired | str] = {job.choice.name: (job, executor)}
        # An agent with no credit is not tried again until the next `models reset`.
        self._no_credit: dict[tuple[str, int], str] = {}
        self._remote: dict[tuple[str, int], _Obstacle] = {}
        self._ready_at = 0.0
        self._lost = 0

    async def ready(self, job: Job, executor: Executor) -> Hired:
        """The same agent if it can work, or else the first that can, once there is one."""
        self._hired[job.choice.name] = job, executor
        reason = f"`{job.choice.name}` can work again."
        while obstacle := self._obstacle(job, executor):
            if found := await self._another(job, executor, obstacle.reason):
                (job, executor), reason = found, obstacle.reason
            else:
                await self._pause()
        if job.choice.name != self._journal.task.agent:
            await hand_over(job, self._journal, executor, reason)
        is_remote = job.choice.agent.kind in REMOTE_KINDS
        if slot := self._services.scheduler.relocate(self._journal.task.id, remote=is_remote):
            self._journal.become("queued")
            await asyncio.shield(slot)
        # This has the login's tokens redacted, even by a new daemon that has yet to lend it.
        self._services.lender.tokens_in(self._journal.task)
        self._ready_at = time.time()
        return job, executor

    async def excuses(self, job: Job, executor: Executor, error: Blocked) -> bool:
        """If the run lacked only a model or a machine, end it at no cost in attempts."""
        routing, journal = executor.routing, self._journal
        if not isinstance(error, Exhausted | Interrupted) and not (
            isinstance(error, Unavailable)
            and routing
            and routing.free_only
            and self._health.rest_if_failing(routing.routes, self._ready_at)
        ):
            return False
        if isinstance(error, ExhaustedRemotely):
            self._remote[job.choice.name, self._health.resets] = _Obstacle(str(error), error.until)
        is_lost = isinstance(error, Interrupted)
        journal.end_run("interrupted" if is_lost else "exhausted", reasons=(str(error),))
        await journal.record()
        job.brief.attempts_before += 1
        await self._services.briefs.save(job.brief)
        require_some_answer(self._services.ledger.runs_of(journal.task.id))
        self._lost += is_lost
        if self._lost >= MAX_LOST_RUNS:
            cure = "Its work is saved; `orchestrata resume` tries again."
            raise Blocked(f"It has lost its worker {MAX_LOST_RUNS} times. {error}", cure)
        return True

    def _obstacle(self, job: Job, executor: Executor) -> _Obstacle | None:
        key, routing = (job.choice.name, self._health.resets), executor.routing
        if key in self._no_credit:
            return _Obstacle(self._no_credit[key], None)
        if routing is None:
            remote = self._remote.get(key)
            return (
                remote if remote and (remote.until is None or remote.until > time.time()) else None
            )
        holds = [hold for route in routing.routes if (hold := self._health.hold(route))]
        kinds = {hold.kind for hold in holds}
        if len(holds) < len(routing.routes) or kinds == {"key"}:
            return None
        if "fault" in kinds and not routing.free_only:
            return None
        reason = " ".join(dict.fromkeys(hold.reason for hold in holds))
        ends = [
            hold.until for hold in holds if hold.kind not in ("dry", "key") or routing.free_only
        ]
        if not ends:
            self._no_credit[key] = reason
        return _Obstacle(reason, min(ends, default=None))

    async def _another(self, job: Job, executor: Executor, reason: str) -> Hired | None:
        """An agent that can take over. A short rate limit is not worth the change."""
        routes = executor.routing.routes if executor.routing else ()
        if any((hold := self._health.hold(route)) and hold.kind == "limit" for route in routes):
            return None
        for name in self._chain():
            if not isinstance(self._hired.get(name), tuple):
                try:
                    self._hired[name] = await self._hire(name)
                except OrchestrataError as error:
                    self._hired[name] = f"The fallback `{name}` cannot take over. {error}"
            if not isinstance(hired := self._hired[name], str) and not self._obstacle(*hired):
                return hired
        if isinstance(executor, WithStandIn) and executor.give_way(reason):
            self._no_credit.pop((job.choice.name, self._health.resets), None)
            return job, executor
        return None

    def _chain(self) -> list[str]:
        """The agent and its fallbacks, read afresh: one may be added while the task waits."""
        own = self._own
        try:
            configuration = self._services.configuration(own.repository, own.env)
            return [own.choice.name, *fallbacks_of(configuration, own.choice.name)]
        except OrchestrataError:
            return list(self._hired)

    async def _hire(self, name: str) -> Hired:
        own, base = self._own, self._journal.task.base
        parent = self._services.live.get(self._journal.task.parent_id or "")
        if parent and name in parent.authors.get(own.brief.task_id, ()):
            raise OrchestrataError("No agent reviews its own work.")
        configuration = self._services.configuration(own.repository, own.env)
        choice = choose_agent(configuration, name, own.env, self._services.lender.logins)
        job = await plan(self._services, own.brief, own.repository, base, own.env, choice)
        job.access.journal = self._journal
        return job, await hire(job, own.env, anew=False)

    async def _pause(self) -> None:
        """Give up the slot until a quota may be back. Raises `Blocked` if none will be."""
        hired = self._hired.values()
        obstacles = [o for h in hired if not isinstance(h, str) and (o := self._obstacle(*h))]
        reasons = [*(why for why, _ in obstacles), *(h for h in hired if isinstance(h, str))]
        reason = " ".join(dict.fromkeys(reasons))
        until = min((end for _, end in obstacles if end), default=None)
        if not obstacles:
            return
        if until is None:
            raise Blocked(reason, _NEEDS_A_PERSON)
        reason += f" The task goes on by itself {when(until)}."
        journal, scheduler = self._journal, self._services.scheduler
        if journal.task.reasons != (reason,):
            journal.become("queued", reasons=(reason,))
            journal.tell(Paused(stamp_of(until), reason))
        scheduler.step_aside(journal.task.id)
        await self._health.wait(until)
        await asyncio.shield(scheduler.step_back(journal.task.id))


def require_some_answer(runs: Sequence[Run]) -> None:
    """Block a task after many runs with no answer. If it is resumed, it gets as many again."""
    fruitless = [*takewhile(lambda r: r.status == "exhausted" and not r.usage.tokens, runs[::-1])]
    if fruitless and len(fruitless) % MAX_FRUITLESS_RUNS == 0:
        raise Blocked(f"No model has answered in {len(fruitless)} runs.", *runs[-1].reasons[:1])
