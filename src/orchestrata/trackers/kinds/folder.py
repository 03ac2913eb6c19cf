"""A folder of Markdown files."""

from orchestrata.trackers.base import Kind
from orchestrata.trackers.folder.tracker import FolderTracker

KIND = Kind(FolderTracker)
