"""A planner writes the roadmap, and writes it again after the user's feedback."""

from orchestrata.domain.teams import Roadmap
from orchestrata.flows.pieces import Piece
from orchestrata.flows.roadmap.validation import MAX_STEPS, as_yaml, validated
from orchestrata.flows.team import Team
from orchestrata.kernel.delegation.closing import closing

_ASK = """Plan a goal as a roadmap.

Do none of it yourself. Use no more steps than it needs, and at most {most}. Steps that do not \
depend on each other run at the same time, so give them different files.

The goal:
{text}

{roster}

End with JSON: {{"steps": [STEP], "groups": {{"NAME": "PATTERN"}}}}. A step has:
- "id", a short name, and "task", all that its agent needs to know; the rest is optional
- "depends_on": the ids of the steps whose work it needs
- "agent", or "role"
- "allow": globs of the only paths that it may change
- "accept": its acceptance criteria
- "checks": shell commands that must pass after it, and still at the end
- "read_only": true if its result is an answer
- "group": a name under "groups"

A group's pattern is one of:
- "subagent": its steps run side by side
- "pipeline": they run in the order listed
- "router": a model picks each step's agent
- "handoff": each step's agent may pass control to another, or to the user"""


async def draft(team: Team) -> list[str]:
    """If the planner fails, an earlier roadmap stands."""
    notes, brief, task = team.notes, team.job.brief, team.journal.task

    def read(answer: str) -> Roadmap:
        return validated(closing(answer, Roadmap), team.cast, task.checkout)

    failures = []
    if notes.roadmap is None or len(brief.responses) > notes.planned_for:
        piece = Piece(
            key=f"plan-{len(brief.responses) + 1}",
            text=_ASK.format(most=MAX_STEPS, text=brief.intent.text, roster=team.cast.roster()),
            agent=team.cast.playing("planner"),
            read_only=True,
            background=_so_far(team),
            duty="advice",
        )
        outcome = await team.work(piece, read)
        if not (failures := outcome.failures):
            notes.roadmap = read(outcome.answer)
        notes.planned_for = len(brief.responses)
        await team.save_notes()
    team.journal.record(roadmap=notes.roadmap)
    return failures


def _so_far(team: Team) -> str:
    intent, earlier = team.job.brief.intent, team.notes.roadmap
    parts = (
        intent.accept and f"The whole must meet: {'; '.join(intent.accept)}",
        intent.allow and f"The whole may change only: {', '.join(intent.allow)}",
        team.job.checks and f"The whole must pass: {'; '.join(team.job.checks)}",
        earlier and f"The user wants this roadmap changed:\n{as_yaml(earlier)}",
    )
    return "\n".join(part for part in parts if isinstance(part, str))
