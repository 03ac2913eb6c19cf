"""The executor for a harness on this machine. Nothing else starts one."""

from pathlib import Path

from msgspec.structs import replace

from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import AgentActivity
from orchestrata.domain.places import home_folder
from orchestrata.domain.text import tail
from orchestrata.domain.work import Candidate
from orchestrata.drivers.base import ConversationLost, Driver, Reply, Turn
from orchestrata.drivers.masking import with_launch
from orchestrata.kernel import prompt
from orchestrata.kernel.access import GATEWAY_PORT
from orchestrata.kernel.budget import TaskBudget
from orchestrata.kernel.executor import Unavailable
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.outline.context import context_for
from orchestrata.kernel.saving import save_work
from orchestrata.models.grant import Grant, Route, local_url
from orchestrata.sandbox.process import Sandbox, Stopped
from orchestrata.workspace.base import Workspace
from orchestrata.workspace.threads import to_the_end

_STDERR_CHARS = 2_000
_SUMMARY_CHARS = 64_000


class LocalExecutor:
    def __init__(self, driver: Driver, route: Route | None) -> None:
        self._driver = driver
        self._route = route

    @property
    def driver(self) -> str:
        return self._driver.name

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        task, reply = journal.task, Reply()
        workspace = job.services.workspace(task.id, job.repository)
        try:
            with journal.stage("prepare"):
                await workspace.prepare(task.base, task.commit or task.base, task.branch)
            with journal.stage("execute"):
                run = _Run(self._driver, self._route, job, journal, workspace)
                reply = await run.to_its_end(interrupted)
        finally:
            summary = tail(reply.summary.strip(), _SUMMARY_CHARS)
            await to_the_end(save_work(job.services, job.repository, journal, summary))
        return Candidate(journal.task.commit, summary, reply.questions, journal.task.left_out)


class _Run:
    """One harness in one sandbox. It is also the driver's listener."""

    def __init__(
        self, driver: Driver, route: Route | None, job: Job, journal: Journal, workspace: Workspace
    ) -> None:
        self._driver = driver
        self._route = route
        self._job = job
        self._journal = journal
        self._workspace = workspace

    async def emit(self, activity: AgentActivity) -> None:
        await self._journal.emit(activity)

    async def remember(self, conversation: str) -> None:
        if self._job.brief.conversation != conversation:
            self._job.brief.conversation = conversation
            await self._job.services.briefs.save(self._job.brief)

    async def to_its_end(self, interrupted: bool) -> Reply:
        job = self._job
        context = await context_for(job.repository, self._journal.task.base, job.brief.intent.allow)
        turn = self._turn(interrupted, context)
        try:
            return await self._launch(turn)
        except ConversationLost:
            return await self._launch(replace(turn, conversation=None))

    async def _launch(self, turn: Turn) -> Reply:
        launch = self._driver.launch(turn)
        mounts = self._workspace.mounts(turn.home, writable=not self._journal.task.read_only)
        error: type[Blocked] = Unavailable
        with self._job.around.over(mounts) as profile:
            ports = (GATEWAY_PORT,) if self._route else ()
            profile = replace(profile, env=profile.env | self._variables(turn), ports=ports)
            profile = with_launch(profile, launch)
            async with self._job.access.enter(profile, launch.argv) as sandbox:
                try:
                    reply = await self._converse(turn, sandbox)
                except Stopped as stopped:
                    reply, error = Reply(failure=f"The run was stopped. {stopped}"), Blocked
        if reply.failure is None:
            return reply
        stderr = tail(sandbox.pipe.stderr, _STDERR_CHARS)
        raise error(reply.failure + (f"\nIts stderr ends:\n{stderr}" if stderr else ""))

    async def _converse(self, turn: Turn, sandbox: Sandbox) -> Reply:
        if self._route is None:
            return await sandbox.bounded(self._driver.converse(turn, sandbox.pipe, self))
        services = self._job.services
        budget = TaskBudget(services.ledger, self._journal, self._job.limits)
        grant = Grant(self._journal.task.id, (self._route,), budget)
        gateway = await services.gateway()
        async with gateway.serve(sandbox.listeners[GATEWAY_PORT], grant) as lease:
            talk = self._driver.converse(turn, sandbox.pipe, self)
            try:
                reply = await sandbox.bounded(talk, lease.stopped)
            except Stopped as stopped:
                if not lease.stopped.done() or budget.refusal():
                    raise
                reply = Reply(failure=str(stopped))
        # A harness may give up on its model and still claim success.
        if lease.last_error and reply.failure is None:
            return Reply(failure=f"The agent's last call to its model failed. {lease.last_error}")
        return reply

    def _turn(self, interrupted: bool, context: str) -> Turn:
        job, brief = self._job, self._job.brief
        whole = prompt.whole_prompt(job, interrupted=interrupted, context=context)
        return Turn(
            agent=job.choice.agent,
            prompt=whole,
            follow_up=whole if interrupted or not brief.feedback else brief.feedback,
            conversation=brief.conversation,
            cwd=job.around.profile.cwd,
            home=job.around.profile.home,
            model_url=local_url(self._route.api, GATEWAY_PORT) if self._route else None,
            api=self._route.api if self._route else None,
            project_file=self._workspace.read,
            user_home=Path(home_folder(brief.env)),
            user_env=brief.env,
        )

    def _variables(self, turn: Turn) -> dict[str, str]:
        task = self._journal.task
        return {
            "ORCHESTRATA_SESSION_ID": task.session_id,
            "ORCHESTRATA_VOLK": task.agent,
            "ORCHESTRATA_ALLOWLIST": ":".join(self._job.brief.intent.allow),
            "ORCHESTRATA_ATTEMPT": str(task.attempts),
            **({"ORCHESTRATA_MODEL_URL": turn.model_url} if turn.model_url else {}),
        }
