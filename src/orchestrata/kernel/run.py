"""The governed run: the one path from a task to a verdict.

    may_execute -> execute -> judge -> resolved, waiting, or another attempt

Every feature that runs an agent comes through `govern`. The job says what to do and within which
limits, and its brief keeps what the next attempt must know. The journal writes each step to the
ledger, and the executor does the work. `Failover` waits for quota, or changes the agent.
"""

from typing import Any

from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import GovernanceBlocked, Proposal
from orchestrata.domain.records import Status, WaitingFor
from orchestrata.domain.work import Candidate
from orchestrata.kernel.admission import may_execute
from orchestrata.kernel.executor import Executor
from orchestrata.kernel.failover import Failover
from orchestrata.kernel.job import Job, equip
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.judge import Judgement, judge
from orchestrata.kernel.permissions import auditing
from orchestrata.kernel.running.asking import asks
from orchestrata.kernel.tasks.failures import reason_for, unsaved


async def govern(job: Job, journal: Journal, executor: Executor) -> None:
    """Take a task from the queue until it settles. If cancelled, its work is saved first."""
    try:
        await _attempt_until_settled(job, journal, executor)
    except Exception as error:
        lines = (reason_for(error, journal.task.id), *unsaved(job.services, journal.task))
        reasons = ("\n".join(lines),)
        journal.end_run("failed", reasons=reasons)
        await journal.become("blocked", reasons=reasons)


async def _attempt_until_settled(job: Job, journal: Journal, executor: Executor) -> None:
    """Each pass is one attempt. After a crash, the first may need only its verdict."""
    # So that what its sandboxes are refused becomes an event of this task.
    job.access.journal = journal
    failover = Failover(job, journal, executor)
    while journal.task.status in ("queued", "running"):
        candidate = _unjudged_candidate(job, journal)
        if not candidate:
            job, executor = await failover.ready(job, executor)
            if refusals := await may_execute(job, journal, journal.task.attempts + 1):
                await journal.become("blocked", GovernanceBlocked(refusals), reasons=refusals)
                return
        if not job.equipped:
            job = await _equip(job, journal)
            continue
        if candidate:
            journal.become("running")
        else:
            try:
                candidate = await _execute(job, journal, executor)
            except Blocked as error:
                if await failover.excuses(job, executor, error):
                    continue
                raise
        if candidate.awaits:
            # A team has stopped for a person, as with a roadmap to approve.
            await journal.become("waiting", reasons=candidate.unmet, waiting_for=candidate.awaits)
            return
        with journal.stage("verify"):
            judgement = await judge(job, journal, journal.task.base, candidate)
        await _conclude(job, journal, candidate, judgement)


def _unjudged_candidate(job: Job, journal: Journal) -> Candidate | None:
    """A run that finished, but was cut off from its verdict, need not be paid for again."""
    run = journal.run
    if run and run.awaits_verdict and run.attempt > job.brief.attempts_before:
        return Candidate(run.commit, run.summary, run.questions, journal.task.left_out, run.unmet)
    return None


async def _equip(job: Job, journal: Journal) -> Job:
    """Run `setup`. The gate is then asked again, as it now knows which checks can run."""
    journal.become("running")
    job = await equip(job, journal.task.base)
    journal.record(notices=tuple(dict.fromkeys((*journal.task.notices, *job.notices))))
    return job


async def _execute(job: Job, journal: Journal, executor: Executor) -> Candidate:
    interrupted = journal.run is not None and journal.run.status != "finished"
    await journal.begin_run()
    candidate = await executor.execute(job, journal, interrupted=interrupted)
    journal.end_run(
        "finished", summary=candidate.summary, questions=candidate.questions, unmet=candidate.unmet
    )
    proposal = [] if candidate.awaits else [Proposal(candidate.summary, candidate.commit)]
    journal.record(*proposal, summary=candidate.summary)
    return candidate


async def _conclude(job: Job, journal: Journal, candidate: Candidate, judgement: Judgement) -> None:
    """Record the verdict, with the status that follows from it."""
    verdict, brief = judgement.verdict, job.brief
    evidence: dict[str, Any] = {"verified": verdict.verified, "checks": judgement.checks}
    if verdict.passed and journal.task.column:
        # It is a card on the board.
        evidence["column"] = "human_review"
    status: Status
    waiting_for: WaitingFor | None = None
    audited = auditing.of_verdict(journal.task, verdict)
    if judgement.rules_failed:
        journal.record(audited)
        # The run stays without a verdict, so that mending the rule is enough to go on.
        await journal.become("blocked", verdict, reasons=verdict.reasons, checks=judgement.checks)
        return
    if brief.feedback != judgement.feedback or brief.crashes:
        brief.feedback, brief.crashes = judgement.feedback, 0
        await job.services.briefs.save(brief)
    journal.amend_run(passed=verdict.passed, reasons=verdict.reasons or verdict.holds)
    journal.record(audited)
    counted = journal.task.attempts - brief.attempts_before
    if candidate.questions:
        status, waiting_for = "waiting", "answer"
    elif verdict.holds:
        status, waiting_for = "waiting", "review"
    elif verdict.passed:
        status = "resolved"
    elif candidate.unmet or counted >= job.limits.attempts:
        status = "needs_work"
    else:
        # It stays `running`, and so gets another attempt.
        await journal.record(verdict, **evidence)
        return
    reasons = tuple(map(asks, candidate.questions)) or verdict.reasons or verdict.holds
    await journal.become(status, verdict, reasons=reasons, waiting_for=waiting_for, **evidence)
