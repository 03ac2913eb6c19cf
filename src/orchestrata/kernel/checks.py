"""Running commands, sandboxed and keyless, on a clean checkout of one commit."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from orchestrata.domain.records import CheckResult
from orchestrata.domain.text import tail
from orchestrata.kernel.services import Services
from orchestrata.kernel.stamps import new_id
from orchestrata.kernel.surroundings import Surroundings
from orchestrata.sandbox.pipes import Pipes
from orchestrata.sandbox.process import Stopped, confine
from orchestrata.sandbox.profile import Profile
from orchestrata.workspace.checkout import Checkout, remove_folder
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.threads import off_loop

_OUTPUT_CHARS = 12_000


class Checker:
    def __init__(self, services: Services, repository: Repository, around: Surroundings) -> None:
        self._services = services
        self._repository = repository
        self._around = around

    async def run(
        self,
        commands: Sequence[str],
        base: str,
        commit: str,
        report: Callable[[CheckResult], object] = lambda _: None,
    ) -> tuple[CheckResult, ...]:
        """The commands run in order on one checkout, so that a build can come before its tests."""
        checkout = Checkout(self._services.checkouts / new_id("check"))
        profile, results = self._around.profile, []
        try:
            packs = self._services.packs
            await off_loop(checkout.create, self._repository, packs, base, commit, "check")
            for command in commands:
                mounts = checkout.mounts(profile.cwd, self._around.installs, writable=True)
                results.append(await _run(command, replace(profile, mounts=mounts)))
                report(results[-1])
        finally:
            self._services.later(off_loop(remove_folder, checkout.folder))
        return tuple(results)


async def _run(command: str, profile: Profile) -> CheckResult:
    started, output, note = time.monotonic(), bytearray(), ""
    exit_code: int | None = None
    async with confine(profile, ["bash", "-c", command], merge_stderr=True) as sandbox:
        sandbox.pipe.close_input()
        try:
            exit_code = await sandbox.bounded(_read_to_the_end(sandbox.pipe, output))
        except Stopped as stopped:
            note = f"The check was stopped. {stopped}"
    text = tail(output.decode(errors="replace"), _OUTPUT_CHARS) + note
    return CheckResult(command, exit_code, text.rstrip(), round(time.monotonic() - started, 3))


async def _read_to_the_end(pipe: Pipes, output: bytearray) -> int:
    while (line := await pipe.read_line()) is not None:
        output += line + b"\n"
        del output[: -8 * _OUTPUT_CHARS]
    return await pipe.wait()
