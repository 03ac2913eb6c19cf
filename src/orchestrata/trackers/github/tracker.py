"""The issues of one repository on GitHub."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import Issue, Reply, TrackerError, TrackerSettings
from orchestrata.forge import text
from orchestrata.forge.address import PUBLIC_API, Address
from orchestrata.forge.errors import GitHubError
from orchestrata.forge.github import GitHub
from orchestrata.forge.records import Repo
from orchestrata.trackers import common
from orchestrata.trackers.base import ToolScope
from orchestrata.trackers.common import fold, text_setting
from orchestrata.trackers.github import orders
from orchestrata.trackers.github.records import NUMBER, Record, issue_from
from orchestrata.trackers.github.tool import Tool

_STATES = ("open", "closed")
_TOKENS = ("GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN")
# It was moved to another repository, cannot be seen, or was deleted.
_GONE = (301, 404, 410)


class GitHubTracker:
    def __init__(
        self, settings: TrackerSettings, secrets: dict[str, str], env: Mapping[str, str]
    ) -> None:
        self.active_states = _only("open", "active_states", settings.active_states)
        self.terminal_states = _only("closed", "terminal_states", settings.terminal_states)
        if settings.review_state:
            cause = "GitHub has no state for `tracker.review_state`."
            raise TrackerError("invalid_tracker_config", cause, "Leave it out.")
        self.review_state: str | None = None
        self.secrets = {name: env[name] for name in _TOKENS if env.get(name)} | secrets
        self.tool: str | None = "github_api"
        api_url = text_setting(settings, "api_url", PUBLIC_API).rstrip("/")
        self._repo = text_setting(settings, "repo")
        try:
            address = Address(api_url, self._repo, text_setting(settings, "token"))
        except UsageError as error:
            raise TrackerError("invalid_tracker_config", error.cause, error.cure) from error
        self._github = GitHub(address, env)
        self._required = settings.required_labels
        self._dropped = common.Dropped()

    async def by_states(self, states: Sequence[str]) -> list[Issue]:
        if not (wanted := [state for state in _STATES if state in map(fold, states)]):
            return []
        # With the oldest first, a new issue changes only the last page, and the rest stay cached.
        query = {"state": "all" if wanted[1:] else wanted[0], "sort": "created", "direction": "asc"}
        with _as_tracker_error():
            records = await self._github.api.all("/issues", Record, query)
        found = {}
        for record in records:
            try:
                issue = issue_from(record, self._repo)
                found[issue.id] = issue
            except TrackerError as error:
                self._dropped.report([error.cause])
        return [*found.values()]

    async def by_ids(self, ids: Sequence[str]) -> list[Issue]:
        with _as_tracker_error():
            found = [await self._one(each) for each in dict.fromkeys(ids) if NUMBER.fullmatch(each)]
        return [each for each in found if each]

    async def find(self, identifier: str) -> Issue | None:
        number = fold(identifier).removeprefix("gh-").removeprefix("#")
        return next(iter(await self.by_ids([number])), None)

    async def ordered(self, issue: Issue) -> Issue | None:
        with _as_tracker_error():
            return await orders.ordered(self._github, issue, self._required)

    async def replies(self, issues: Sequence[Issue], since: str) -> list[Reply]:
        """Each list is asked for whole, as its URL then stays the same, and so costs nothing."""
        start = datetime.fromisoformat(since).replace(microsecond=0)
        with _as_tracker_error():
            found = [
                Reply(str(each.id), issue.id, each.user.login, each.body, each.created_at)
                for issue in issues
                for each in await self._github.comments(int(issue.id))
                if each.user and each.body and not text.is_marked(each.body)
                if datetime.fromisoformat(each.created_at) >= start
                if await orders.may_order(self._github, each.user)
            ]
        return sorted(found, key=lambda reply: reply.created_at)

    async def post(self, issue: Issue, key: str, text: str) -> None:
        with _as_tracker_error():
            await self._github.post(int(issue.id), key, text)

    async def move(self, issue: Issue, state: str) -> None:
        if fold(state) not in _STATES:
            cause = f"GitHub has no state `{state}`."
            raise TrackerError("invalid_tracker_config", cause, "Choose open or closed.")
        with _as_tracker_error():
            path, change = f"/issues/{issue.id}", {"state": fold(state)}
            await self._github.api.write("PATCH", path, change, Record)

    async def use_tool(self, arguments: dict[str, object], scope: ToolScope) -> object:
        with _as_tracker_error():
            return await Tool(self._github, scope, self._required).use(arguments)

    async def close(self) -> None:
        await self._github.close()

    async def _one(self, number: str) -> Issue | None:
        try:
            return issue_from(await self._github.api.get(f"/issues/{number}", Record), self._repo)
        except GitHubError as error:
            if error.status not in _GONE:
                raise
        # A token that has lost its access gets a 404 too, and that must stop no work.
        await self._github.api.get("", Repo)
        return None


def _only(state: str, key: str, given: tuple[str, ...]) -> tuple[str, ...]:
    if any(fold(each) != state for each in given):
        cause = f"On GitHub, `tracker.{key}` can hold only `{state}`."
        cure = "Leave it out, and choose issues with `tracker.required_labels`."
        raise TrackerError("invalid_tracker_config", cause, cure)
    return (state,)


@contextlib.contextmanager
def _as_tracker_error() -> Iterator[None]:
    try:
        yield
    except GitHubError as error:
        code = f"tracker_{error.fault}"
        raise TrackerError(code, error.cause, error.cure, error.retry_at) from error
