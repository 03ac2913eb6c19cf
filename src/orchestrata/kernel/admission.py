"""The gate before a run, asked in the same way here and on a fleet's worker."""

from msgspec.structs import replace

from orchestrata.kernel.agents.budget import TaskBudget
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.permissions import auditing


async def may_execute(
    job: Job, journal: Journal, attempt: int, budget: type[TaskBudget] = TaskBudget
) -> tuple[str, ...]:
    """The reasons why it may not, which are also audited."""
    facts = job.facts(journal.task, attempt)
    if job.choice.provider:
        spent = budget(job, journal).refusal()
        facts = replace(facts, exhausted=(spent,) if spent else ())
    # A policy that has broken since the task was queued stops it here, before anything is spent.
    await job.policies.rulebook()
    refusals = (await job.gates.may_execute(facts, job.rule_files())).refusals
    journal.record(auditing.of_admission(journal.task, refusals))
    return refusals
