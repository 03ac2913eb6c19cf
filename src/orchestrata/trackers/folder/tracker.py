"""The tracker that needs no account: each Markdown file in a folder is an issue."""

import asyncio
import contextlib
import functools
import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import Blocker, Issue, Reply, TrackerError, TrackerSettings
from orchestrata.ledger.stamps import now, stamp_of
from orchestrata.trackers import common
from orchestrata.trackers.base import ToolScope
from orchestrata.trackers.common import fold
from orchestrata.trackers.folder import comments, files
from orchestrata.trackers.folder.issue_file import decode, encoding, read_issue, with_state

T = TypeVar("T")

DEFAULT_PATH = "issues"
# Some editors save by moving the old file away and then writing a new one.
_SAVE_SECONDS = 0.1
_NO_ISSUE = re.compile(rf"\.|readme\.md$|.*{re.escape(comments.SUFFIX)}$", re.IGNORECASE)
# One for all, since a reload makes a second tracker for the same folder.
_LOCK = threading.Lock()


class FolderTracker:
    def __init__(
        self, settings: TrackerSettings, secrets: dict[str, str], env: Mapping[str, str]
    ) -> None:
        self.active_states = settings.active_states or ("Todo", "In Progress")
        self.terminal_states = settings.terminal_states or common.TERMINAL_STATES
        self.review_state: str | None = settings.review_state or "Human Review"
        self.secrets = secrets
        self.tool: str | None = None
        path = os.path.expanduser(common.text_setting(settings, "path", DEFAULT_PATH))
        self._folder = Path(settings.folder, path).absolute()
        self._author = env.get("USER") or "user"
        self._dropped = common.Dropped()

    async def by_states(self, states: Sequence[str]) -> list[Issue]:
        return await self._run(lambda: self._in_states(set(map(fold, states)))) if states else []

    async def by_ids(self, ids: Sequence[str]) -> list[Issue]:
        if not ids:
            return []
        read = functools.partial(self._with_ids, ids)
        if len(found := await self._run(read)) == len(set(ids)):
            return found
        await asyncio.sleep(_SAVE_SECONDS)
        return await self._run(read)

    async def find(self, identifier: str) -> Issue | None:
        def read() -> Issue | None:
            listing = self._listing()
            name = listing.named(Path(identifier).name)
            return self._issue(listing, name) if name else None

        return await self._run(read)

    async def ordered(self, issue: Issue) -> Issue | None:
        return issue

    async def replies(self, issues: Sequence[Issue], since: str) -> list[Reply]:
        def read() -> list[Reply]:
            found = []
            for issue in issues:
                try:
                    _, text, saved_at = self._comments(issue)
                    found += comments.replies_in(text, issue.id, self._author, saved_at)
                except (UsageError, OSError) as error:
                    self._dropped.report([str(error)])
            return found

        # A file's time comes from a coarser clock, and so can be a little behind.
        start = stamp_of(datetime.fromisoformat(since).timestamp() - 2)
        recent = [reply for reply in await self._run(read) if reply.created_at >= start]
        return sorted(recent, key=lambda reply: reply.created_at)

    async def post(self, issue: Issue, key: str, text: str) -> None:
        def append() -> None:
            data, before, saved_at = self._comments(issue)
            if more := comments.addition(before, issue.id, saved_at, key, text, now()):
                with open(self._comments_path(issue), "ab", opener=files.unfollowed) as file:
                    file.write(more.encode(encoding(data)))
                    file.flush()
                    os.fsync(file.fileno())

        await self._run(append)

    async def move(self, issue: Issue, state: str) -> None:
        def rewrite() -> None:
            if not (path := self._listing().paths.get(issue.id)):
                raise UsageError(f"{self._folder} has no file for {issue.identifier}.")
            files.rewrite(path, lambda data: with_state(path, data, state.strip()))

        await self._run(rewrite)

    async def use_tool(self, arguments: dict[str, object], scope: ToolScope) -> object:
        raise UsageError("A folder of issues has no tool.")

    async def close(self) -> None:
        """It holds nothing open."""

    async def _run(self, work: Callable[[], T]) -> T:
        def locked() -> T:
            with _LOCK:
                return work()

        try:
            return await asyncio.to_thread(locked)
        except UsageError as error:
            raise TrackerError("tracker_response", error.cause, error.cure) from None
        except OSError as error:
            cure = (
                "" if self._folder.is_dir() else "Make the folder, or set `tracker.provider.path`."
            )
            cause = f"{error.filename or self._folder}: {error.strerror}."
            raise TrackerError("tracker_request", cause, cure) from None

    def _listing(self) -> "_Listing":
        return _Listing(self._folder, self.active_states[0])

    def _in_states(self, states: set[str]) -> list[Issue]:
        listing, found = self._listing(), []
        for name in listing.paths:
            try:
                if fold(listing.read(name).state) in states:
                    found.append(self._issue(listing, name))
            except (UsageError, OSError) as error:
                self._dropped.report([str(error)])
        return found

    def _with_ids(self, ids: Sequence[str]) -> list[Issue]:
        listing = self._listing()
        return [self._issue(listing, name) for name in dict.fromkeys(ids) if name in listing.paths]

    def _issue(self, listing: "_Listing", name: str) -> Issue:
        issue = listing.read(name)
        if not issue.blocked_by:
            return issue
        blockers = tuple(listing.blocker(each.identifier or "") for each in issue.blocked_by)
        unstarted = fold(issue.state) in ("todo", fold(self.active_states[0]))
        held = unstarted and common.blocked(blockers, self.terminal_states)
        return replace(issue, blocked_by=blockers, dispatchable=not held)

    def _comments_path(self, issue: Issue) -> Path:
        return self._folder / f"{issue.id}{comments.SUFFIX}"

    def _comments(self, issue: Issue) -> tuple[bytes, str, str]:
        path = self._comments_path(issue)
        try:
            data, saved = files.read(path)
        except FileNotFoundError:
            return b"", "", ""
        return data, decode(path, data), stamp_of(saved)


class _Listing:
    """The folder at one moment. Each file is read once at most."""

    def __init__(self, folder: Path, first_state: str) -> None:
        self.paths = {
            name[:-3]: folder / name
            for name in files.names_in(folder)
            if name.lower().endswith(".md") and not _NO_ISSUE.match(name)
        }
        self._folded = {fold(name): name for name in self.paths}
        self._first_state = first_state
        self._issues: dict[str, Issue] = {}

    def named(self, typed: str) -> str | None:
        return typed if typed in self.paths else self._folded.get(fold(typed).removesuffix(".md"))

    def read(self, name: str) -> Issue:
        if name not in self._issues:
            data, saved = files.read(self.paths[name])
            issue = read_issue(self.paths[name], data, self._first_state)
            self._issues[name] = replace(issue, updated_at=stamp_of(saved))
        return self._issues[name]

    def blocker(self, typed: str) -> Blocker:
        if name := self.named(typed):
            with contextlib.suppress(UsageError, OSError):
                return Blocker(name, name, self.read(name).state)
        return Blocker(name, name or typed, None)
