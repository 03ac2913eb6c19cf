"""The project's `setup` commands: run once for the same inputs, and laid over each workspace."""

import contextlib
import subprocess
from pathlib import Path

from msgspec.structs import replace

from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import Progress
from orchestrata.domain.records import CheckResult, Task
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.environment.access import Access
from orchestrata.kernel.environment.setup_cache import Outputs, SetupCache
from orchestrata.kernel.environment.setup_inputs import QUIET_GIT, Inputs, Usage
from orchestrata.kernel.environment.shell import run_shell
from orchestrata.kernel.environment.surroundings import Surroundings
from orchestrata.kernel.services import Services
from orchestrata.sandbox.profile import Mount, Profile
from orchestrata.workspace import refs
from orchestrata.workspace.layout import layout_of
from orchestrata.workspace.repository import Repository

_OUTPUT_CHARS = 2_000
_REFUSALS = 3
_CHANGED = "it ran on the agent's change"
_BARE = "`setup` starts from a bare checkout: it has to install what it needs of your own installs."
_FROM_CACHES = {"UV_OFFLINE": "1", "npm_config_offline": "true"}


class SetupFailed(Blocked):
    def __init__(self, commit: str, cause: str) -> None:
        super().__init__(cause)
        self.commit = commit


class Setup:
    """Only the user's own code gets the public network, and only its result is shared.

    Once an agent's work has touched the inputs, the commands get what the agent itself may reach,
    and their result goes to `private`, which serves one task. A child's base is an agent's work, so
    the user's code is then `origin`.
    """

    def __init__(
        self,
        services: Services,
        repository: Repository,
        access: Access,
        around: Surroundings,
        commands: tuple[str, ...],
        private: Path,
        origin: str | None,
    ) -> None:
        self._origin = origin
        self.commands = commands
        self.dropped_edits: tuple[str, ...] = ()
        self._services = services
        self._repository = repository
        self._access = access
        self._around = around
        self._shared = SetupCache(services.setups)
        self._private = SetupCache(private)

    async def surroundings(self, base: str, commit: str) -> Surroundings:
        if not self.commands:
            return self._around
        base = self._origin or base
        outputs = await self._outputs(base, base, None)
        if commit != base:
            outputs = await self._outputs(base, commit, outputs)
        profile = self._around.profile
        self.dropped_edits = outputs.record.edited
        around = self._around.with_layers(outputs.layers(profile.cwd, profile.home))
        return replace(around, seeds=(*around.seeds, *outputs.seeds(profile.cwd)))

    async def _outputs(self, base: str, commit: str, earlier: Outputs | None) -> Outputs:
        profile = self._around.profile
        files = await off_loop(lambda: layout_of(self._repository, base, commit).files())
        inputs = Inputs(self.commands, profile.cwd, profile.env, files)
        async with self._services.lock(f"setup {inputs.key}"):
            if found := self._shared.find(inputs) or self._private.find(inputs):
                return found
            taint = _CHANGED if commit != base else await self.unapproved_work_in(base)
            journal = self._access.journal
            with journal.stage("setup") if journal else contextlib.nullcontext():
                return await self._run(base, commit, inputs, earlier, taint)

    async def unapproved_work_in(self, base: str) -> str | None:
        """A user may have checked out a task's branch, or merged it, without approving it."""
        task_ids = await off_loop(refs.tasks_in, self._repository, base)
        for task in filter(None, map(self._services.ledger.task, sorted(task_ids))):
            if not await off_loop(self._is_accepted, task):
                return (
                    f"your commit holds the unapproved work of {task.id}. Approve that task, or "
                    "reject it if you have merged it yourself"
                )
        return None

    def _is_accepted(self, task: Task) -> bool:
        """One that was merged by hand and then closed can no longer be approved."""
        if task.parent_id:
            return False
        if task.status != "rejected" or not (task.commit and task.target):
            return task.status == "landed"
        return refs.has_commit(self._repository, task.target, task.commit)

    async def _run(
        self, base: str, commit: str, inputs: Inputs, earlier: Outputs | None, taint: str | None
    ) -> Outputs:
        """`taint` says why the commands may not have the public network."""
        public = taint is None
        around, mirrors = self._around, self._around.mirrors
        for token in mirrors.tokens:
            self._services.redactor.add_secret(token)
        env = around.profile.env | mirrors.whole.env | QUIET_GIT
        env |= {"UV_LINK_MODE": "copy", "UV_VENV_CLEAR": "1"}
        # `pip` must be the new environment's. `uv` must stay the user's, whose cache is kept.
        folders = [env["PATH"], f"{inputs.checkout}/.venv/bin"]
        makes_venv = any("venv" in each or "virtualenv" in each for each in self.commands)
        env["PATH"] = ":".join(reversed(folders) if makes_venv else folders)
        async with self._services.clean_checkout(self._repository, base, commit) as checkout:
            home, tree = checkout.folder / "home", checkout.tree
            await off_loop(_start_from, earlier, inputs, tree, home)
            usage = await off_loop(Usage, tree, inputs)
            mounts = checkout.mounts(inputs.checkout, writable=True)
            mounts += (Mount(home, around.profile.home, writable=True),)
            files = around.profile.files | mirrors.whole.files
            profile = replace(around.profile, env=env, mounts=mounts, files=files)
            for command in self.commands:
                result = await self._run_one(profile, command, public)
                if not result.passed:
                    raise SetupFailed(commit, self._failure(result, taint))
            self._services.pool.expire()
            cache = self._shared if public else self._private
            return await off_loop(cache.keep, inputs, usage, self._repository, tree, home)

    async def _run_one(self, profile: Profile, command: str, public: bool) -> CheckResult:
        """On an agent's work, what the base downloaded is tried before the agent's own network."""
        access = self._access
        await self._tell(f"$ {command}".encode())
        if not public:
            offline = replace(profile, env=profile.env | _FROM_CACHES)
            if (result := await run_shell(access, offline, command)).exit_code in (0, None):
                return result
        policy = access.public_policy(self._around.mirrors.hosts) if public else None
        return await run_shell(access, profile, command, policy=policy, on_line=self._tell)

    def _failure(self, result: CheckResult, taint: str | None) -> str:
        why = f" It had only the agent's network, as {taint}." if taint else ""
        lines = [
            f"The setup command `{result.command}` failed.{why}",
            tail(result.output, _OUTPUT_CHARS),
            *map(str, self._access.refusals[-_REFUSALS:]),
            *self._around.mirrors.caveats,
            _BARE if self._around.own_installs else "",
        ]
        return self._services.redactor.redact("\n".join(filter(None, lines)))

    async def _tell(self, line: bytes) -> None:
        if self._access.journal:
            await self._access.journal.emit(Progress(line.decode(errors="replace")))


def _start_from(earlier: Outputs | None, inputs: Inputs, tree: Path, home: Path) -> None:
    """A rerun begins with a copy of what the base downloaded, so that it may need no network."""
    home.mkdir()
    if earlier is None:
        return
    for name, place in [*earlier.installs(inputs, tree), (earlier.folder / "home", home)]:
        if place == home or (place.resolve() == place and not place.exists()):
            with contextlib.suppress(OSError):
                place.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "-a", f"{name}/." if name.is_dir() else name, place])
