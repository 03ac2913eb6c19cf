"""The executor that is a member of an IRC channel. What it hands back is only a candidate."""

import asyncio
import os
from collections.abc import Mapping

from orchestrata.config.settings import IrcSettings
from orchestrata.config.units import format_duration
from orchestrata.domain.errors import Blocked, OrchestrataError, UsageError
from orchestrata.domain.events import Progress
from orchestrata.domain.places import expanded
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop, to_the_end
from orchestrata.domain.work import Candidate
from orchestrata.fleet.irc import patches, wording
from orchestrata.fleet.irc.exchange import Answer, Exchange
from orchestrata.fleet.irc.link import Lost
from orchestrata.fleet.irc.login import passwords_of, variables_of
from orchestrata.kernel import prompt
from orchestrata.kernel.agents.keys import MissingKey
from orchestrata.kernel.executor import Unavailable
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.local import SUMMARY_CHARS
from orchestrata.kernel.permissions.restrictions import require_honoured
from orchestrata.kernel.permissions.shell_and_edit import may_edit, shell_guard
from orchestrata.kernel.saving import message_for, record_work
from orchestrata.workspace.base import Collected

_FEEDBACK_LINES = 20


async def hire(kernel: Kernel, job: Job, env: Mapping[str, str]) -> "IrcExecutor":
    settings = kernel.services.own_configuration(env).settings.irc
    if settings is None:
        raise UsageError(
            f"The agent `{job.choice.name}` is on IRC, but no server is configured.",
            "Set `irc.server` in your config.yaml.",
        )
    require_honoured(job, shell_guard(job), may_edit(job), UsageError)
    for field, name in variables_of(settings).items():
        if not env.get(name):
            raise MissingKey(name, f"`irc.{field}`")
    for password in filter(None, passwords_of(settings, env)):
        kernel.services.redactor.add_secret(password)
    executor = IrcExecutor(settings, env, job)
    executor.order(job, "")
    return executor


class IrcExecutor:
    routing = None

    def __init__(self, settings: IrcSettings, env: Mapping[str, str], job: Job) -> None:
        self._settings = settings
        self._env = env
        self._member = job.choice.agent.target or job.choice.name
        self._account = job.choice.agent.account or self._member
        self.driver = f"irc:{self._member}"

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        task = journal.task
        exchange = Exchange(
            self._settings,
            self._env,
            # Nine characters are all that some servers allow.
            f"orc{task.runs[-1][-6:]}",
            (self._member, self._account),
            lambda text: journal.emit(Progress(text)),
        )
        with journal.stage("execute"):
            try:
                async with (
                    job.services.scheduler.away(task.id),
                    asyncio.timeout(job.limits.timeout),
                ):
                    answer = await exchange.carry_out(self.order(job, task.base))
            except Lost as lost:
                raise Unavailable(lost.cause, lost.cure) from lost
            except TimeoutError:
                raise Unavailable(
                    f"{self._member} did not answer in {self._settings.channel} as the account "
                    f"{self._account} within {format_duration(job.limits.timeout)}.",
                    "Raise `--timeout` if it needs longer.",
                ) from None
        return await to_the_end(self._candidate(job, journal, answer))

    def order(self, job: Job, base: str) -> list[str]:
        """The lines that hand the task over: its text in `MORE` lines if need be, then `TASK`."""
        redact, brief = job.services.redactor.redact, job.brief
        text = redact(prompt.for_outside_agent(job))
        start = f"{self._member}: TASK"
        start += f" {wording.READ_ONLY}" if brief.intent.read_only else ""
        last = wording.line(start, text.partition("\n")[0], f" in {self._project(job)}")
        more = f"{self._member}: MORE"
        lines = [] if text in last and not brief.feedback else wording.lines(more, text)
        if len(lines) > wording.MAX_MORE_LINES - _FEEDBACK_LINES - 1:
            raise UsageError(
                f"The task would take {len(lines):,} lines of IRC, which is too many.",
                "Shorten it, or choose another agent.",
            )
        if brief.feedback:
            lines += wording.lines(more, redact(brief.feedback), _FEEDBACK_LINES)
            if not brief.intent.read_only:
                lines.append(f"{more} Send the whole change again. It is applied to {base[:12]}.")
        return [*lines, last]

    def _project(self, job: Job) -> str:
        for name, path in self._settings.projects.items():
            if os.path.realpath(expanded(path, self._env)) == job.policies.root:
                return name
        return "-".join(wording.line("", job.policies.project[:40]).split())

    async def _candidate(self, job: Job, journal: Journal, answer: Answer) -> Candidate:
        summary = tail("\n".join([*answer.notes, answer.last]).strip(), SUMMARY_CHARS)
        if answer.pieces:
            try:
                await self._save(job, journal, answer.pieces, summary)
            except OrchestrataError as error:
                return Candidate(journal.task.commit, summary, unmet=(str(error),))
        if answer.ending == "FAILED":
            raise Blocked(f"{self._member} could not do it: {answer.last}")
        questions = (answer.last,) if answer.ending == "QUESTION" else ()
        journal.amend_run(commit=journal.task.commit)
        return Candidate(journal.task.commit, summary, questions)

    async def _save(self, job: Job, journal: Journal, pieces: list[str], summary: str) -> None:
        task, repository = journal.task, job.repository
        with journal.stage("collect"):
            tree = await off_loop(patches.applied, repository, task.base, pieces)
            message = await message_for(job.services.redactor, journal, summary)
            await record_work(repository, journal, Collected(tree, tree, (), ()), message)
