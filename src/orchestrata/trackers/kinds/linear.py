"""Linear."""

from orchestrata.trackers.base import Kind
from orchestrata.trackers.linear.tracker import LinearTracker

KIND = Kind(
    LinearTracker, {"api_key": "LINEAR_API_KEY", "assignee": "LINEAR_ASSIGNEE"}, secret="api_key"
)
