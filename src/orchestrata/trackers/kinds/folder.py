"""A folder of Markdown files."""

import os

from orchestrata.trackers.base import Kind
from orchestrata.trackers.folder.tracker import DEFAULT_PATH, FolderTracker

KIND = Kind(
    FolderTracker, source=lambda provider: os.path.normpath(str(provider.get("path", DEFAULT_PATH)))
)
