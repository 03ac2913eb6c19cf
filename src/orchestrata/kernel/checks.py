"""Running commands, sandboxed and keyless, on a clean checkout of one commit."""

from collections.abc import Callable, Sequence

from orchestrata.domain.records import CheckResult
from orchestrata.kernel.access import Access
from orchestrata.kernel.services import Services
from orchestrata.kernel.setup import Setup, SetupFailed
from orchestrata.kernel.shell import run_shell
from orchestrata.workspace.repository import Repository


class Checker:
    def __init__(
        self, services: Services, repository: Repository, setup: Setup, access: Access
    ) -> None:
        self._services = services
        self._repository = repository
        self._setup = setup
        self._access = access

    async def run(
        self,
        commands: Sequence[str],
        base: str,
        commit: str,
        report: Callable[[CheckResult], object] = lambda _: None,
    ) -> tuple[CheckResult, ...]:
        """The commands run in order on one checkout, so that a build can come before its tests."""
        try:
            around = await self._setup.surroundings(base, commit)
        except SetupFailed as failed:
            if failed.commit == base:
                raise
            # It is the change that broke it, and so the agent's to mend.
            return tuple(CheckResult(command, 1, failed.cause, 0) for command in commands)
        results = []
        async with self._services.clean_checkout(self._repository, base, commit) as checkout:
            for command in commands:
                with around.over(checkout.mounts(around.profile.cwd, writable=True)) as profile:
                    results.append(await run_shell(self._access, profile, command))
                report(results[-1])
        return tuple(results)
