"""What the contract suite needs of each kind of tracker, and the folder's side of it."""

import json
from pathlib import Path
from typing import Protocol

from orchestrata.domain.issues import TrackerSettings


class Bench(Protocol):
    """A tracker as its people see it. It is made from a scratch folder, and is a context manager.

    `active` and `closed` are states. `page` is how many issues fill a page.
    """

    settings: TrackerSettings
    env: dict
    active: str
    closed: str
    page: int

    def add(self, title, *, description=None, state=None, labels=()) -> str:
        """Someone who may give orders files an issue, by default an active one. Gives its id."""

    def remove(self, issue_id) -> None:
        """Delete it, or move it out of the scope."""

    def corrupt(self, issue_id) -> None:
        """From now on its record is malformed."""

    def reply(self, issue_id, text) -> None:
        """Someone who may give orders comments."""

    def comments(self, issue_id) -> list[str]:
        """The text of each comment, as it is stored."""

    def go_down(self) -> None:
        """From now on every request fails."""


class FolderBench:
    active, closed, page = "Todo", "Done", 2

    def __init__(self, folder):
        self.settings = TrackerSettings(kind="folder", folder=str(folder))
        self.env = {}
        self.folder = Path(folder, "issues")
        self.folder.mkdir()
        self._count = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def add(self, title, *, description=None, state=None, labels=()):
        self._count += 1
        name = f"task-{self._count:04}"
        keys = f"title: {json.dumps(title)}\nstate: {state or self.active}\n"
        text = f"---\n{keys}labels: {json.dumps(labels)}\n---\n{description or ''}\n"
        (self.folder / f"{name}.md").write_text(text)
        return name

    def remove(self, issue_id):
        (self.folder / f"{issue_id}.md").unlink()

    def corrupt(self, issue_id):
        (self.folder / f"{issue_id}.md").write_text("---\nstate: Do")

    def reply(self, issue_id, text):
        with (self.folder / f"{issue_id}.comments.md").open("a") as file:
            file.write(f"---\n{text}\n")

    def comments(self, issue_id):
        path = self.folder / f"{issue_id}.comments.md"
        return path.read_text().split("\n<!-- orchestrata ") if path.exists() else []

    def go_down(self):
        self.folder.rename(self.folder.with_name("elsewhere"))
