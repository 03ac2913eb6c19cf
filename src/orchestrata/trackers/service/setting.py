"""What all of a workflow's issues share, as it stands at one tick."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from orchestrata.domain.issues import Issue, Workflow
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.places import Places
from orchestrata.trackers.registry import resolved_provider
from orchestrata.trackers.service import rules
from orchestrata.trackers.workflow.source import WorkflowSource

_FORGE = {"token": "GITHUB_TOKEN", "repo": "GITHUB_REPOSITORY", "api_url": "GITHUB_API_URL"}


class Setting(NamedTuple):
    """`take_slot` reserves one until the issue's step ends. With `once`, nothing is retried."""

    kernel: Kernel
    source: WorkflowSource
    workflow: Workflow
    tracker: Tracker
    places: Places
    take_slot: Callable[[Issue], bool]
    once: bool

    @property
    def env(self) -> Mapping[str, str]:
        """For tasks and hooks: no variable of it holds the tracker's token."""
        secrets = self.tracker.secrets.values()
        return {name: value for name, value in self.source.env.items() if value not in secrets}

    @property
    def forge_env(self) -> Mapping[str, str]:
        """Pull requests go where a GitHub tracker's issues are."""
        settings, env = self.workflow.tracker, self.source.env
        provider = resolved_provider(settings, env) if settings.kind == "github" else {}
        return env | {name: str(provider[key]) for key, name in _FORGE.items() if key in provider}

    def is_terminal(self, issue: Issue) -> bool:
        return rules.is_in(issue.state, self.tracker.terminal_states)

    def is_active(self, issue: Issue) -> bool:
        return rules.is_in(issue.state, self.tracker.active_states) and not self.is_terminal(issue)

    def is_eligible(self, issue: Issue) -> bool:
        return self.is_active(issue) and rules.is_routable(issue, self.workflow)
