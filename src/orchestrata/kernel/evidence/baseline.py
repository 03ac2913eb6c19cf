"""The checks' results on the base, cached until the base, the checks or the tools change."""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from orchestrata.domain.events import Progress
from orchestrata.domain.records import CheckResult
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.environment.surroundings import Surroundings
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.ledger.stamps import named_by_us
from orchestrata.sandbox.prefixes import package_folders, shown_prefixes

_KEPT = 500


async def on_base(
    job: Job, journal: Journal, base: str, checks: Mapping[str, Collection[str]], timeout: float
) -> dict[str, CheckResult]:
    """`checks` pairs each command with the runners that it is known to start."""
    around = await job.setup.surroundings(base, base)
    inputs = (
        *(base, checks, around.profile.cwd, around.env, around.layers),
        *(sorted(around.profile.exposed.paths), job.access.policy().rules()),
        await off_loop(_stamps, around),
    )
    file = job.services.state / "baselines" / hashlib.sha256(ascii(inputs).encode()).hexdigest()
    async with job.services.lock(str(file)):
        try:
            results = msgspec.json.decode(file.read_bytes(), type=tuple[CheckResult, ...])
        except (OSError, msgspec.DecodeError):
            await journal.emit(Progress("Running the checks on the base, to compare."))
            results = await job.checker.run([*checks], base, base, runners=checks, timeout=timeout)
            if all(result.exit_code is not None for result in results):
                await off_loop(_keep, file, results)
    return dict(zip(checks, results, strict=True))


def _stamps(around: Surroundings) -> list[int]:
    """The times of the tools' folders. Installing a package may change which tests run."""
    folders = [*map(Path, around.env["PATH"].split(":")), *(each.source for each in around.layers)]
    packages = package_folders([*folders, *shown_prefixes(around.profile.exposed)])
    return [each.stat().st_mtime_ns for each in (*folders, *packages) if os.path.exists(each)]


def _keep(file: Path, results: Iterable[CheckResult]) -> None:
    """It keeps only the counts, as the command and its output are not redacted.

    A file that a crash cut short does not decode, and so is made again.
    """
    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.write_bytes(msgspec.json.encode([replace(r, command="", output="") for r in results]))
    with contextlib.suppress(OSError):
        for old in sorted(named_by_us(file.parent), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()
