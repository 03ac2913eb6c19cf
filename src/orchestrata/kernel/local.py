"""The executor for a harness on this machine. Nothing else starts one."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.system import which
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.events import AgentActivity
from orchestrata.domain.places import home_folder
from orchestrata.domain.text import tail
from orchestrata.domain.work import Candidate
from orchestrata.drivers.base import ConversationLost, Driver, Reply, Turn
from orchestrata.drivers.registry import driver_for
from orchestrata.kernel import prompt
from orchestrata.kernel.budget import TaskBudget
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.keys import route_for
from orchestrata.kernel.saving import save_work
from orchestrata.models.grant import Grant, Route, local_url
from orchestrata.sandbox.process import Sandbox, Stopped, confine
from orchestrata.sandbox.profile import Profile
from orchestrata.workspace.base import Workspace
from orchestrata.workspace.threads import to_the_end

# Each sandbox has a loopback of its own, so this only has to miss the ports that projects use.
_GATEWAY_PORT = 18437
_STDERR_CHARS = 2_000
_SUMMARY_CHARS = 64_000


async def hire(job: Job, env: Mapping[str, str]) -> "LocalExecutor":
    """Raises a `UsageError` if the agent's program or its key is missing."""
    program = job.choice.agent.command[0]
    found = os.path.exists(program) or not os.path.isabs(program)
    if not (found if "/" in program else which(program, job.around.profile.env["PATH"])):
        raise UsageError(
            f"The agent `{job.choice.name}` needs `{program}`, which is not installed.",
            "Install it, or put its folder on PATH; `orchestrata doctor` lists the harnesses.",
        )
    return LocalExecutor(driver_for(job.choice.agent.kind), await route_for(job, env))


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
        turn = self._turn(interrupted)
        try:
            return await self._launch(turn)
        except ConversationLost:
            return await self._launch(replace(turn, conversation=None))

    async def _launch(self, turn: Turn) -> Reply:
        launch = self._driver.launch(turn)
        profile = self._profile(turn)
        profile = replace(profile, env=profile.env | launch.env, files=launch.files)
        async with confine(profile, launch.argv) as sandbox:
            try:
                reply = await self._converse(turn, sandbox)
            except Stopped as stopped:
                reply = Reply(failure=f"The run was stopped. {stopped}")
        if reply.failure is None:
            return reply
        stderr = tail(sandbox.pipe.stderr, _STDERR_CHARS)
        raise Blocked(reply.failure + (f"\nIts stderr ends:\n{stderr}" if stderr else ""))

    async def _converse(self, turn: Turn, sandbox: Sandbox) -> Reply:
        if self._route is None:
            return await sandbox.bounded(self._driver.converse(turn, sandbox.pipe, self))
        services = self._job.services
        budget = TaskBudget(services.ledger, self._journal, self._job.limits)
        grant = Grant(self._journal.task.id, (self._route,), budget)
        gateway = await services.gateway()
        async with gateway.serve(sandbox.listeners[_GATEWAY_PORT], grant) as lease:
            talk = self._driver.converse(turn, sandbox.pipe, self)
            reply = await sandbox.bounded(talk, lease.stopped)
        # A harness may give up on its model and still claim success.
        if lease.last_error and reply.failure is None:
            return Reply(failure=f"The agent's last call to its model failed. {lease.last_error}")
        return reply

    def _turn(self, interrupted: bool) -> Turn:
        job, brief = self._job, self._job.brief
        whole = prompt.whole_prompt(job, interrupted=interrupted)
        return Turn(
            agent=job.choice.agent,
            prompt=whole,
            follow_up=whole if interrupted or not brief.feedback else brief.feedback,
            conversation=brief.conversation,
            cwd=job.around.profile.cwd,
            home=job.around.profile.home,
            model_url=local_url(self._route.api, _GATEWAY_PORT) if self._route else None,
            project_file=self._workspace.read,
            user_home=Path(home_folder(brief.env)),
            user_env=brief.env,
        )

    def _profile(self, turn: Turn) -> Profile:
        task, around = self._journal.task, self._job.around
        env = {
            "ORCHESTRATA_SESSION_ID": task.session_id,
            "ORCHESTRATA_VOLK": task.agent,
            "ORCHESTRATA_ALLOWLIST": ":".join(self._job.brief.intent.allow),
            "ORCHESTRATA_ATTEMPT": str(task.attempts),
            **({"ORCHESTRATA_MODEL_URL": turn.model_url} if turn.model_url else {}),
        }
        return replace(
            around.profile,
            env=around.profile.env | env,
            mounts=self._workspace.mounts(turn.home, around.installs, writable=not task.read_only),
            ports=(_GATEWAY_PORT,) if self._route else (),
        )
