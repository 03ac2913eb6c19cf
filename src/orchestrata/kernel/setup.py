"""The project's `setup` commands: run once for the same inputs, and laid over each workspace."""

import contextlib
import subprocess
from pathlib import Path

from msgspec.structs import replace

from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import Progress
from orchestrata.domain.records import CheckResult
from orchestrata.domain.text import tail
from orchestrata.egress.policy import Refusal
from orchestrata.kernel.access import Access
from orchestrata.kernel.services import Services
from orchestrata.kernel.setup_cache import Inputs, Outputs, SetupCache
from orchestrata.kernel.shell import run_shell
from orchestrata.kernel.surroundings import Surroundings
from orchestrata.sandbox.profile import Mount
from orchestrata.workspace import refs
from orchestrata.workspace.layout import layout_of
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.threads import off_loop

_OUTPUT_CHARS = 2_000
_REFUSALS = 3
_FROM_CACHES = {"UV_OFFLINE": "1", "npm_config_offline": "true"}


class SetupFailed(Blocked):
    def __init__(self, commit: str, cause: str) -> None:
        super().__init__(cause)
        self.commit = commit


class Setup:
    """Only the user's own code gets the public network, and only its result is shared.

    Once an agent's work has touched the inputs, the commands get what the agent itself may reach,
    and their result goes to `private`, which serves one task.
    """

    def __init__(
        self,
        services: Services,
        repository: Repository,
        access: Access,
        around: Surroundings,
        commands: tuple[str, ...],
        private: Path,
    ) -> None:
        self.commands = commands
        self._services = services
        self._repository = repository
        self._access = access
        self._around = around
        self._shared = SetupCache(services.setups)
        self._private = SetupCache(private)

    async def surroundings(self, base: str, commit: str) -> Surroundings:
        if not self.commands:
            return self._around
        outputs = await self._outputs(base, base, None)
        if commit != base:
            outputs = await self._outputs(base, commit, outputs)
        profile = self._around.profile
        return self._around.with_layers(outputs.layers(profile.cwd, profile.home))

    async def _outputs(self, base: str, commit: str, earlier: Outputs | None) -> Outputs:
        profile = self._around.profile
        files = await off_loop(lambda: layout_of(self._repository, base, commit).files())
        inputs = Inputs(self.commands, profile.cwd, profile.env, files)
        async with self._services.lock(f"setup {inputs.key}"):
            if found := self._shared.find(inputs) or self._private.find(inputs):
                return found
            public = commit == base and await self._is_the_users_own(base)
            journal = self._access.journal
            with journal.stage("setup") if journal else contextlib.nullcontext():
                return await self._run(base, commit, inputs, earlier, public)

    async def _is_the_users_own(self, base: str) -> bool:
        """A user may have checked out a task's branch, or merged it, without approving it."""
        task_ids = await off_loop(refs.tasks_in, self._repository, base)
        tasks = map(self._services.ledger.task, task_ids)
        return all(task.status == "landed" for task in tasks if task)

    async def _run(
        self, base: str, commit: str, inputs: Inputs, earlier: Outputs | None, public: bool
    ) -> Outputs:
        around, access = self._around, self._access
        policy = access.public_policy(around.mirror_hosts) if public else access.policy()
        env = around.profile.env | {"PATH": f"{inputs.checkout}/.venv/bin:{inputs.env['PATH']}"}
        env |= {} if public or policy.rules() else _FROM_CACHES
        async with self._services.clean_checkout(self._repository, base, commit) as checkout:
            home = checkout.folder / "home"
            await off_loop(_start_from, earlier, checkout.tree, home)
            mounts = checkout.mounts(inputs.checkout, writable=True)
            mounts += (Mount(home, around.profile.home, writable=True),)
            profile = replace(around.profile, env=env, mounts=mounts)
            for command in self.commands:
                await self._tell(f"$ {command}".encode())
                result = await run_shell(
                    access, profile, command, policy=policy, on_line=self._tell
                )
                if not result.passed:
                    raise SetupFailed(commit, _failure(result, access.refusals, public))
            self._services.pool.expire()
            cache = self._shared if public else self._private
            return await off_loop(cache.keep, inputs, checkout.tree, home)

    async def _tell(self, line: bytes) -> None:
        if self._access.journal:
            await self._access.journal.emit(Progress(line.decode(errors="replace")))


def _failure(result: CheckResult, refusals: list[Refusal], public: bool) -> str:
    why = "" if public else " It had only the agent's network, as it ran on an agent's work."
    lines = [
        f"The setup command `{result.command}` failed.{why}",
        tail(result.output, _OUTPUT_CHARS),
        *map(str, refusals[-_REFUSALS:]),
    ]
    return "\n".join(filter(None, lines))


def _start_from(earlier: Outputs | None, tree: Path, home: Path) -> None:
    """A rerun begins with a copy of what the base installed, so that it may need no network."""
    home.mkdir()
    if earlier is None:
        return
    for name, place in [*earlier.places(tree), (earlier.folder / "home", home)]:
        if place == home or (place.resolve() == place and not place.exists()):
            with contextlib.suppress(OSError):
                place.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "-a", f"{name}/." if name.is_dir() else name, place])
