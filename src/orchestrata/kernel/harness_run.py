"""One harness in one sandbox: its turn, its launch, and the conversation with it."""

import functools
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.launch import Turn
from orchestrata.domain.errors import Blocked
from orchestrata.domain.places import home_folder
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop
from orchestrata.drivers.base import ConversationLost, Driver, Reply
from orchestrata.drivers.masking import with_launch
from orchestrata.kernel.agents.model_link import line_for
from orchestrata.kernel.agents.routing import Routing
from orchestrata.kernel.agents.versions import with_version
from orchestrata.kernel.environment.access import TOOLS_PORT
from orchestrata.kernel.executor import Unavailable
from orchestrata.kernel.permissions.restrictions import clear_home, require_honoured
from orchestrata.kernel.running.oversight import Oversight
from orchestrata.kernel.tools.outlet import SHIM, serve_tools, shim_files
from orchestrata.kernel.tools.toolbox import ForHarness
from orchestrata.sandbox.process import Sandbox, Stopped
from orchestrata.workspace.base import Workspace

_STDERR_CHARS = 2_000


class HarnessRun:
    def __init__(
        self, driver: Driver, routing: Routing | None, oversight: Oversight, workspace: Workspace
    ) -> None:
        self._driver = driver
        self._oversight = oversight
        self._job = oversight.live.job
        self._journal = oversight.live.journal
        self._workspace = workspace
        self._line = line_for(oversight, routing, workspace.home)

    async def to_its_end(self, interrupted: bool) -> Reply:
        """It is launched once more if it may have failed only because its login was renewed."""
        require_honoured(self._job, self._oversight.shell, self._oversight.may_edit, Blocked)
        try:
            return await self._resume_or_start(await self._turn(interrupted))
        except Unavailable:
            if not self._line.deserves_retry:
                raise
        return await self._resume_or_start(await self._turn(interrupted=True))

    async def _resume_or_start(self, turn: Turn) -> Reply:
        try:
            return await self._launch(turn)
        except ConversationLost:
            return await self._launch(replace(turn, conversation=None))

    async def _launch(self, turn: Turn) -> Reply:
        launch, access, line = self._driver.launch(turn), self._job.access, self._line
        if turn.shell != "free":
            await off_loop(clear_home, self._workspace.home, launch.kept)
        home = self._job.around.profile.home
        mounts = self._workspace.mounts(home, writable=not self._journal.task.read_only)
        error: type[Blocked] = Unavailable
        with self._job.around.over(mounts) as profile:
            profile = replace(
                with_launch(profile, launch),
                env=profile.env | self._variables(turn) | launch.env,
                ports=(*line.ports, TOOLS_PORT),
            )
            profile = replace(profile, files=profile.files | shim_files(access.token))
            async with (
                line.prepared(),
                access.enter(profile, launch.argv, policy=access.agent_policy()) as sandbox,
            ):
                try:
                    reply = await self._converse(turn, sandbox)
                except Stopped as stopped:
                    reply, error = Reply(failure=f"The run was stopped. {stopped}"), Blocked
            reply = await with_version(reply, turn.agent, access, profile)
        if reply.failure is None:
            return reply
        stderr = tail(access.redactor.redact(sandbox.pipe.stderr), _STDERR_CHARS)
        raise error(reply.failure + (f"\nIts stderr ends:\n{stderr}" if stderr else ""))

    async def _converse(self, turn: Turn, sandbox: Sandbox) -> Reply:
        talk = functools.partial(self._driver.converse, turn, sandbox.pipe, self._line)
        listener, token = sandbox.listeners[TOOLS_PORT], self._job.access.token
        tools = ForHarness(self._oversight.tools, self._job.choice.agent.kind, self._journal)
        with self._oversight.timed_by(sandbox.clock):
            async with serve_tools(listener, token, tools):
                return await self._line.converse(sandbox, talk)

    async def _turn(self, interrupted: bool) -> Turn:
        job, brief = self._job, self._job.brief
        prompts = await self._oversight.prompts(interrupted)
        profile = job.around.profile
        seen = {m.target: m.seen for m in self._workspace.mounts(profile.home, writable=False)}
        return Turn(
            agent=job.choice.agent,
            prompt=prompts.whole,
            follow_up=prompts.follow_up,
            conversation=brief.conversation,
            cwd=seen[profile.cwd],
            home=seen[profile.home],
            model_url=self._line.model_url,
            api=self._line.api,
            login_entries=job.choice.login.entries if job.choice.login else (),
            login_settings=job.choice.login.settings if job.choice.login else {},
            mcp=str(SHIM),
            shell=self._oversight.shell,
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
            "ORCHESTRATA_MCP": str(SHIM),
            **({"ORCHESTRATA_MODEL_URL": turn.model_url} if turn.model_url else {}),
        }
