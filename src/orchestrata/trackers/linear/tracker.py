"""The issues of one project in Linear."""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrata.domain.issues import Issue, Reply, TrackerError, TrackerSettings
from orchestrata.domain.threads import imported
from orchestrata.trackers import common
from orchestrata.trackers.base import ToolScope
from orchestrata.trackers.common import dig, fold, text_setting
from orchestrata.trackers.linear import marks, orders, queries
from orchestrata.trackers.linear.client import Client
from orchestrata.trackers.linear.project import IDENTIFIER, Project
from orchestrata.trackers.linear.records import issue_from, reply_from

_BATCH = 50
_LONG_LISTS = {"labels": queries.LABELS, "inverseRelations": queries.RELATIONS}


class LinearTracker:
    def __init__(
        self, settings: TrackerSettings, secrets: dict[str, str], env: Mapping[str, str]
    ) -> None:
        self.active_states = settings.active_states or ("Todo", "In Progress")
        self.terminal_states = settings.terminal_states or common.TERMINAL_STATES
        self.review_state = settings.review_state
        self.secrets = secrets
        self.tool: str | None = "linear_graphql"
        endpoint = text_setting(settings, "endpoint", "https://api.linear.app/graphql")
        self._client = Client(endpoint, text_setting(settings, "api_key"), env)
        self._project = Project(self._client, text_setting(settings, "project_slug"))
        self._assignee = fold(text_setting(settings, "assignee", ""))
        self._tool_reads = text_setting(settings, "tool_reads", "project")
        if self._tool_reads not in ("project", "workspace"):
            cause = "`tracker.provider.tool_reads` has an unknown value."
            raise TrackerError("invalid_tracker_config", cause, "Write `project` or `workspace`.")
        self._required = settings.required_labels
        self._dropped = common.Dropped()

    async def by_states(self, states: Sequence[str]) -> list[Issue]:
        if not states:
            return []
        names = [{"name": {"eqIgnoreCase": state.strip()}} for state in states]
        return await self._issues(queries.BY_STATES, states=names, lenient=True)

    async def by_ids(self, ids: Sequence[str]) -> list[Issue]:
        return [
            issue
            for batch in _batches(ids)
            for issue in await self._issues(queries.BY_IDS, ids=batch, first=len(batch))
        ]

    async def find(self, identifier: str) -> Issue | None:
        if not (parts := IDENTIFIER.fullmatch(identifier.strip())):
            return None
        found = await self._issues(queries.BY_NUMBER, team=parts[1], number=int(parts[2]))
        return found[0] if found else None

    async def ordered(self, issue: Issue) -> Issue | None:
        return await orders.ordered(self._client, issue, self._required)

    async def replies(self, issues: Sequence[Issue], since: str) -> list[Reply]:
        found = [
            reply
            for ids in _batches([issue.id for issue in issues])
            async for node in self._client.pages(queries.REPLIES, "comments", ids=ids, since=since)
            if (reply := reply_from(node))
        ]
        return sorted(found, key=lambda reply: reply.created_at)

    async def post(self, issue: Issue, key: str, text: str) -> None:
        id, body = marks.our_id(issue.id, key), marks.signed("orchestrata", text)
        try:
            await self._write(queries.POST, "commentCreate", id=id, issue=issue.id, body=body)
        except TrackerError as error:
            # Linear documents no error for an id that is taken, so we look.
            if error.retry_at or not await self._project.has_comment(issue, id):
                raise

    async def move(self, issue: Issue, state: str) -> None:
        states = await self._project.states(issue)
        if not (ids := [id for id, name in states.items() if fold(name) == fold(state)]):
            raise TrackerError(
                "invalid_tracker_config",
                f"The team of {issue.identifier} has no state `{state}`.",
                f"Add it in Linear, or choose from {', '.join(states.values())}.",
            )
        await self._write(queries.MOVE, "issueUpdate", id=issue.id, state=ids[0])

    async def use_tool(self, arguments: dict[str, object], scope: ToolScope) -> object:
        tool = await imported(f"{__package__}.tool")
        return await tool.use(self._project, arguments, scope, self._tool_reads == "workspace")

    async def close(self) -> None:
        await self._client.close()

    async def _issues(self, query: str, lenient: bool = False, **variables: object) -> list[Issue]:
        project = await self._project.id()
        assignee = self._project.viewer_id if self._assignee == "me" else self._assignee
        found = {}
        async for node in self._client.pages(query, "issues", project=project, **variables):
            await self._complete(node)
            try:
                issue = issue_from(node, self.terminal_states, assignee)
                found[issue.id] = issue
            except TrackerError as error:
                if not lenient:
                    raise
                self._dropped.report([error.cause])
        return list(found.values())

    async def _complete(self, node: Any) -> None:
        for name, query in _LONG_LISTS.items():
            if dig(node, name, "pageInfo", "hasNextPage"):
                whole = self._client.pages(query, "issue", name, id=dig(node, "id"))
                node[name]["nodes"] = [each async for each in whole]

    async def _write(self, query: str, mutation: str, **variables: object) -> None:
        if not dig(await self._client.ask(query, **variables), mutation, "success"):
            raise TrackerError("tracker_response", f"Linear did not carry out {mutation}.")


def _batches(ids: Sequence[str]) -> list[list[str]]:
    unique = list(dict.fromkeys(ids))
    return [unique[start : start + _BATCH] for start in range(0, len(unique), _BATCH)]
