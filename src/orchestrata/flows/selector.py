"""`--pattern auto`: a model describes the task, and fixed rules pick the pattern."""

from msgspec import Struct, field
from msgspec.structs import replace

from orchestrata.domain.events import Chosen
from orchestrata.domain.subagents import Pattern
from orchestrata.flows.pieces import Piece
from orchestrata.flows.team import Team
from orchestrata.kernel.delegation.closing import closing

_ASK = """Describe a task.

Do none of it yourself. The task:
{text}

End with JSON that has these keys, each true or false:
- "is_classification": it only has to be given to the right specialist, who can do all of it
- "needs_parallel": it has parts that are best done at the same time
- "requires_human_interaction": it needs a conversation with the user
- "specialist_emerges_dynamically": who should do it becomes clear only along the way
- "has_linear_dependencies": it has stages, each of which needs the one before"""


class Traits(Struct, frozen=True):
    is_classification: bool
    needs_parallel: bool
    requires_human_interaction: bool
    specialist_emerges_dynamically: bool
    has_linear_dependencies: bool
    task_class: str | None = field(default=None, name="class")


def select(traits: Traits) -> tuple[Pattern, str]:
    if traits.is_classification and not traits.needs_parallel:
        return "router", "One specialist can do it."
    if traits.requires_human_interaction and traits.specialist_emerges_dynamically:
        return "handoff", "It needs the user, and who should do it emerges along the way."
    if traits.has_linear_dependencies and not traits.needs_parallel:
        return "pipeline", "Its stages depend on each other, and none can run beside another."
    return "subagent", "It has parallel parts." if traits.needs_parallel else "It is the default."


async def choose(team: Team, piece: Piece) -> tuple[Pattern, Piece]:
    """The piece comes back with an agent, if its class has a routing rule."""
    text = _ASK.format(text=piece.text)
    if classes := team.cast.classes:
        text += f'\nAdd "class": the one of {", ".join(classes)} that it belongs to, or null.'
    asked = piece.advice("describe", team.cast.playing("router"), text)
    outcome = await team.work(asked, lambda answer: closing(answer, Traits))
    if outcome.failure:
        team.announce(Chosen("pattern", "subagent", f"It is the default. {outcome.failure}"))
        return "subagent", piece
    traits = closing(outcome.answer, Traits)
    pattern, reason = select(traits)
    team.announce(Chosen("pattern", pattern, reason))
    if not piece.agent and (agent := team.cast.routed(piece.intent, traits.task_class)):
        team.announce(Chosen("agent", agent, "A routing rule matches."))
        piece = replace(piece, agent=agent)
    return pattern, piece
