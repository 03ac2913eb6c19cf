"""The executor that makes one model call, with no tools, and its use as a stand-in."""

import asyncio
from collections.abc import Mapping

from orchestrata.config.agents import Choice
from orchestrata.config.units import format_duration
from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import Degraded, Progress
from orchestrata.domain.text import one_line
from orchestrata.domain.threads import off_loop
from orchestrata.domain.work import Candidate
from orchestrata.kernel import prompt
from orchestrata.kernel.agents.budget import TaskBudget
from orchestrata.kernel.agents.routing import Routing
from orchestrata.kernel.executor import Executor, Unavailable
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.outline.context import context_for
from orchestrata.workspace.repository import Repository

_REASON_CHARS = 300


class DirectExecutor:
    driver = "direct"

    def __init__(self, choice: Choice, routing: Routing, env: Mapping[str, str]) -> None:
        self.choice = choice
        self.routing = routing
        self._env = env

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        task, brief = journal.task, job.brief
        with journal.stage("execute"):
            await job.services.gateway()
            from orchestrata.models.single_call import CallFailed

            context = await context_for(job.repository, task.base, brief.intent.allow)
            instructions = await off_loop(_instructions, job.repository, task.base)
            turns = [prompt.question(job, instructions, context)]
            if task.summary and brief.feedback:
                turns += [task.summary, brief.feedback]
            try:
                async with asyncio.timeout(job.limits.timeout):
                    answer = await self._ask(job, journal, turns)
            except CallFailed as failed:
                raise Unavailable(str(failed)) from failed
            except TimeoutError:
                raise Blocked(
                    f"The model did not answer within {format_duration(job.limits.timeout)}.",
                    "Raise `--timeout` if it needs longer.",
                ) from None
            await journal.emit(Progress(answer))
        return Candidate(None, answer.strip())

    async def _ask(self, job: Job, journal: Journal, turns: list[str]) -> str:
        from orchestrata.kernel.agents.compacting import ask_within_window

        services, env, budget = job.services, self._env, TaskBudget(job, journal)
        configuration = services.configuration(job.repository, env)
        answer, compacted = await ask_within_window(
            services, configuration, env, self.routing, budget, turns
        )
        if compacted:
            await journal.emit(Progress("The context was compacted to fit the model's window."))
        return answer


def _instructions(repository: Repository, base: str) -> str:
    for name in ("AGENTS.md", "CLAUDE.md"):
        asked = f"{base}:{name}\n".encode()
        found = repository.git(
            "cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=asked
        )
        if found.startswith(b"blob\n"):
            return found.removeprefix(b"blob\n").decode("utf-8-sig", "replace")
    return ""


class WithStandIn:
    """Runs the task's `own` executor, and else the stand-in. A text says why `own` cannot run."""

    def __init__(self, own: Executor | str, stand_in: DirectExecutor) -> None:
        self._own = own
        self._stand_in = stand_in

    @property
    def driver(self) -> str:
        return self._stand_in.driver if isinstance(self._own, str) else self._own.driver

    @property
    def routing(self) -> Routing | None:
        return self._stand_in.routing if isinstance(self._own, str) else self._own.routing

    def give_way(self, reason: str) -> bool:
        """Let the stand-in take the task. False if it has it already."""
        if isinstance(self._own, str):
            return False
        self._own = reason
        return True

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        if not isinstance(self._own, str):
            try:
                return await self._own.execute(job, journal, interrupted=interrupted)
            except Unavailable as error:
                self._own = str(error)
        journal.amend_run(driver=self.driver)
        degraded = Degraded(self._stand_in.choice.name, one_line(self._own, _REASON_CHARS))
        journal.record(degraded, degraded=True, driver=self.driver)
        return await self._stand_in.execute(job, journal, interrupted=interrupted)
