"""What can be seen to stop a team before anything is spent."""

from orchestrata.config.agents import key_cure, missing_key
from orchestrata.domain import board
from orchestrata.domain.board import assigned
from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import Task
from orchestrata.flows.cast import Cast
from orchestrata.kernel.brief import FlowNotes
from orchestrata.kernel.job import Job
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.keys import MissingKey


def cast_for(job: Job) -> Cast:
    logins = job.services.lender.logins
    return Cast(job.charter.configuration(), job.env, logins, job.brief.intent)


def require_ready(kernel: Kernel, job: Job, notes: FlowNotes) -> None:
    if job.limits.depth < 2:
        raise UsageError("A team's agents are at depth 2.", "Raise `limits.depth`.")
    card = kernel.stored(job.brief.task_id) if notes.kind in ("council", "build") else None
    if card:
        board.require_assignment(card, notes.kind)
    cast = cast_for(job)
    for choice in map(cast.choice, _sure_to_run(job, notes, cast, card)):
        if variable := missing_key(choice, job.env):
            raise MissingKey(variable, f"The agent `{choice.name}`", key_cure(choice, job.env))


def _sure_to_run(job: Job, notes: FlowNotes, cast: Cast, card: Task | None) -> list[str]:
    """A council goes on without a member that fails."""
    if notes.kind == "council":
        return []
    reviewers = [] if job.brief.intent.read_only else cast.with_role("reviewer")
    if card:
        return [*assigned(card, "coder"), *(assigned(card, "reviewer") or reviewers)]
    if notes.roadmap and notes.approved:
        return [
            *dict.fromkeys(step.agent for step in notes.roadmap.steps if step.agent),
            *reviewers,
        ]
    return [cast.coder(), *reviewers]
