"""What a workflow says about one issue: the prompt, and the agent that gets it."""

from typing import TYPE_CHECKING

import msgspec

from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import Issue, Workflow
from orchestrata.domain.text import one_line, some, visible
from orchestrata.trackers.common import AGENT_LABEL
from orchestrata.trackers.workflow.errors import WorkflowError
from orchestrata.trackers.workflow.template import filled

if TYPE_CHECKING:
    from orchestrata.trackers.workflow.source import WorkflowSource


class _Labels(tuple[str, ...]):
    """Liquid would print a list with nothing between its items."""

    def __str__(self) -> str:
        return ", ".join(self)


def render(workflow: Workflow, issue: Issue, attempt: int | None) -> str:
    """The issue's text is data, and is never read as a template."""
    fields = msgspec.json.decode(msgspec.json.encode(issue))
    fields["labels"] = _Labels(issue.labels) or []
    if text := filled(workflow, {"issue": fields, "attempt": attempt}).strip():
        return text
    raise WorkflowError(
        "template_render_error",
        f"{workflow.path}, line {workflow.template_line}: the prompt is empty for this issue.",
        "Write some text outside its conditions.",
    )


def agent_for(source: "WorkflowSource", issue: Issue) -> str | None:
    """None leaves the choice to the default. An error names nothing of this machine."""
    labels = [label for label in map(str.lower, issue.labels) if label.startswith(AGENT_LABEL)]
    wanted = list(dict.fromkeys(label.removeprefix(AGENT_LABEL).strip() for label in labels))
    if not wanted:
        return None
    if len(wanted) > 1:
        raise UsageError(
            f"This issue has labels for several agents: {some(list(map(_shown, wanted)))}.",
            "Keep one of them.",
        )
    known = {name.lower(): name for name in source.configuration.settings.agents}
    if wanted[0] not in known:
        raise UsageError(
            f"The label {_shown(wanted[0])} names no agent.",
            f"Remove it for the default, or use one of {', '.join(map(_shown, known))}.",
        )
    return known[wanted[0]]


def _shown(name: str) -> str:
    """It cannot leave its code span."""
    return f"`{AGENT_LABEL}{visible(one_line(name, 60)).replace('`', '')}`"
