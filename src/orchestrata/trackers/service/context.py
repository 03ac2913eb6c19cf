"""What all of a workflow's issues share, under one version of its file."""

from collections.abc import Mapping
from typing import NamedTuple

from orchestrata.domain.issues import Issue, Workflow
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.places import Places
from orchestrata.trackers.registry import kind_named, resolved_provider
from orchestrata.trackers.service import rules
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.service.slots import Slots
from orchestrata.trackers.workflow.source import WorkflowSource

_FORGE = {"token": "GITHUB_TOKEN", "repo": "GITHUB_REPOSITORY", "api_url": "GITHUB_API_URL"}


class Context(NamedTuple):
    """With `once`, nothing is retried.

    An issue is an *order* if someone with write access stands behind its text. `unordered` holds
    those that were not, each with the `updated_at` that it had then.
    """

    kernel: Kernel
    source: WorkflowSource
    workflow: Workflow
    tracker: Tracker
    places: Places
    slots: Slots
    unordered: dict[str, str | None]
    once: bool

    @property
    def env(self) -> Mapping[str, str]:
        """For tasks and hooks: no variable of it holds the tracker's token."""
        withheld = self.withheld
        return {name: value for name, value in self.source.env.items() if name not in withheld}

    @property
    def withheld(self) -> tuple[str, ...]:
        secrets = {value.strip() for value in self.tracker.secrets.values()}
        return tuple(name for name, value in self.forge_env.items() if value.strip() in secrets)

    @property
    def forge_env(self) -> Mapping[str, str]:
        """Pull requests go where a GitHub tracker's issues are."""
        settings, env = self.workflow.tracker, self.source.env
        provider = resolved_provider(settings, env) if settings.kind == "github" else {}
        return env | {name: str(provider[key]) for key, name in _FORGE.items() if key in provider}

    @property
    def issue_source(self) -> str:
        """Linear's ids are unique everywhere, but a number or a file's name is not."""
        settings = self.workflow.tracker
        source = kind_named(settings.kind).source
        place = source(resolved_provider(settings, self.source.env)) if source else ""
        return f"{settings.kind} {place}".strip()

    async def ordered(self, issue: Issue) -> Issue | None:
        """The tracker is asked again about a stranger's issue only once that has changed."""
        if self.unordered.get(issue.id, "") == issue.updated_at:
            return None
        if (ordered := await self.tracker.ordered(issue)) is None:
            self.unordered[issue.id] = issue.updated_at
            tell("not_ordered", issue, reason="Nobody with write access stands behind its text.")
        return ordered

    def is_terminal(self, issue: Issue) -> bool:
        return rules.is_in(issue.state, self.tracker.terminal_states)

    def is_active(self, issue: Issue) -> bool:
        return rules.is_in(issue.state, self.tracker.active_states) and not self.is_terminal(issue)

    def is_eligible(self, issue: Issue) -> bool:
        return self.is_active(issue) and rules.is_routable(issue, self.workflow)

    def misfit(self, issue: Issue) -> str:
        """Why an issue is not eligible."""
        if not self.is_active(issue):
            active = ", ".join(self.tracker.active_states)
            return f"It is {issue.state}, and the active states are {active}."
        if issue.dispatchable:
            return f"It needs these labels: {', '.join(self.workflow.tracker.required_labels)}."
        ended = self.tracker.terminal_states
        blockers = [each for each in issue.blocked_by if not rules.is_in(each.state or "", ended)]
        if blockers:
            return f"It is blocked by {', '.join(str(each.identifier) for each in blockers)}."
        return "It is assigned to someone else, or is a pull request."
