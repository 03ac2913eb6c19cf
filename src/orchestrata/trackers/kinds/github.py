"""GitHub Issues."""

from orchestrata.trackers.base import Kind
from orchestrata.trackers.github.tracker import GitHubTracker

KIND = Kind(
    GitHubTracker,
    {"token": "GITHUB_TOKEN", "repo": "GITHUB_REPO"},
    secret="token",
    source=lambda provider: str(provider.get("repo")).lower(),
)
