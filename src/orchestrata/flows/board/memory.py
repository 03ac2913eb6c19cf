"""What a card's council and its build leave in memory, for the agents that come after."""

from orchestrata.domain.memory import MAX_VALUE_CHARS, Entry
from orchestrata.domain.text import head, some
from orchestrata.flows.report import summary_of
from orchestrata.flows.team import Team
from orchestrata.kernel.tasks.summaries import tags_of
from orchestrata.ledger.stamps import now

_PATHS = 100


async def remember(team: Team, key: str, author: str, value: str) -> None:
    task = team.journal.task
    entry = Entry(
        key=key,
        value=head(value, MAX_VALUE_CHARS),
        tags=tags_of(task),
        scope=task.id,
        author=author,
        run_id=task.runs[-1],
        updated=now(),
        project_root=task.project_root,
    )
    await team.job.services.ledger.writer.write(entry)


async def write_handoff(team: Team) -> None:
    task, children = team.journal.task, team.children()
    last = (c for c in children if (c.step or "").startswith(f"{team.notes.review}."))
    reviews = [f"{c.step}: {c.summary}" for c in last if c.read_only]
    parts = (
        f"{task.title}: commit {task.commit}, which changes {some(task.artifacts, _PATHS)}.",
        summary_of(children),
        *reviews,
    )
    await remember(team, f"build:{task.id}:handoff", task.agent, "\n\n".join(filter(None, parts)))
