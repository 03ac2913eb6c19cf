"""Running a candidate's checks, with what the gate needs to tell whether their tests ran."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from orchestrata.domain.events import Checked
from orchestrata.domain.records import CheckResult
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.evidence.baseline import on_base
from orchestrata.kernel.evidence.runners import Recipes
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.policy.facts import RunnerFacts

_BASE_SECONDS, _BASE_FACTOR = 300, 10


class Evidence(Struct, frozen=True):
    """`excused` are the inherited checks that fail on the base too. They count for nothing."""

    checks: tuple[CheckResult, ...] = ()
    runners: tuple[RunnerFacts, ...] = ()
    excused: tuple[str, ...] = ()


async def gather(job: Job, journal: Journal, base: str, commit: str) -> Evidence:
    """The base is run only if the checks pass, and only as far as the last one that has tests."""
    runners = await off_loop(_runners, job, commit)
    results = await job.checker.run(
        job.checks,
        base,
        commit,
        lambda result: journal.record(Checked(*astuple(result))),
        runners=runners,
    )
    excused = await _excused(job, journal, base, results)
    results = tuple(result for result in results if result.command not in excused)
    facts = tuple(RunnerFacts(check, *each) for check in runners for each in runners[check].items())
    if not all(result.passed for result in results):
        return Evidence(results, facts, excused)
    before = await off_loop(_runners, job, base)
    testing = [r.command for r in results if r.tests or runners[r.command] or before[r.command]]
    if not testing:
        return Evidence(results, (), excused)
    needed = {check: before[check] for check in job.checks[: job.checks.index(testing[-1]) + 1]}
    old = await on_base(job, journal, base, needed, _base_timeout(job, results))
    compared = (_beside(r, old[r.command]) if r.command in testing else r for r in results)
    return Evidence(tuple(compared), facts, excused)


async def _excused(
    job: Job, journal: Journal, base: str, results: Sequence[CheckResult]
) -> tuple[str, ...]:
    failed = [r.command for r in results if not r.passed and r.command in job.inherited]
    if not failed:
        return ()
    old = await on_base(job, journal, base, await off_loop(_runners, job, base), job.limits.timeout)
    return tuple(check for check in failed if not old[check].passed)


def _beside(result: CheckResult, old: CheckResult) -> CheckResult:
    return replace(result, base_tests=old.tests, base_passed=old.passed)


def _runners(job: Job, commit: str) -> dict[str, dict[str, bool]]:
    recipes = Recipes(job.repository, commit)
    return {check: recipes.runners(check) for check in job.checks}


def _base_timeout(job: Job, results: Sequence[CheckResult]) -> float:
    """The timeout on the base, where the fault may be a hang. It is short if every test ran."""
    tallies = [tally for result in results for tally in result.tests]
    if not tallies or any(each.skipped or each.cut_short or not each.ran for each in tallies):
        return job.limits.timeout
    longest = max(result.seconds for result in results)
    return min(job.limits.timeout, max(_BASE_SECONDS, _BASE_FACTOR * longest))
