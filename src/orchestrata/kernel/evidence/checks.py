"""Running commands, sandboxed and keyless, on a clean checkout of one commit."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec.structs import replace

from orchestrata.domain.records import CheckResult
from orchestrata.kernel.environment.access import Access
from orchestrata.kernel.environment.setup import Setup, SetupFailed
from orchestrata.kernel.environment.shell import run_shell
from orchestrata.kernel.evidence.reports import Reports
from orchestrata.kernel.evidence.verbosity import CHATTER, verbose
from orchestrata.kernel.services import Services
from orchestrata.sandbox.profile import Profile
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
        *,
        runners: Mapping[str, Collection[str]] | None = None,
        timeout: float | None = None,
    ) -> tuple[CheckResult, ...]:
        """The commands run in order on one checkout, so that a build can come before its tests.

        `runners` names the test runners that each is known to start.
        """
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
                    reports = Reports((runners or {}).get(command, ()))
                    results.append(await self._run(profile, command, reports, timeout))
                report(results[-1])
        return tuple(results)

    async def _run(
        self, profile: Profile, command: str, reports: Reports, timeout: float | None
    ) -> CheckResult:
        async def read(line: bytes) -> None:
            reports.read(line)

        limits = replace(profile.limits, timeout=timeout or profile.limits.timeout)
        profile = verbose(replace(profile, limits=limits))
        result = await run_shell(self._access, profile, command, on_line=read, unkept=CHATTER)
        return replace(result, tests=reports.finish())
