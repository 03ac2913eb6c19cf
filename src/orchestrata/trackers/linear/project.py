"""A workflow's one project, and the look-ups that the tracker and its tool share."""

import re

from orchestrata.domain.issues import Issue, TrackerError
from orchestrata.domain.text import visible
from orchestrata.trackers.common import as_list, dig
from orchestrata.trackers.linear import queries
from orchestrata.trackers.linear.client import Client

IDENTIFIER = re.compile(r"(\w+)-([0-9]{1,9})")


class Project:
    def __init__(self, client: Client, slug: str) -> None:
        self.client = client
        self.viewer_id = ""
        pasted = re.search(r"/project/([^/?#]+)", slug)
        self._slug = pasted[1] if pasted else slug
        self._id = ""

    async def id(self) -> str:
        """Asked for once. A wrong slug would otherwise look like a project with nothing to do."""
        if not self._id:
            data = await self.client.ask(queries.SCOPE, slug=self._slug)
            found = as_list(dig(data, "projects", "nodes"))
            if not (found and dig(found[0], "id") and dig(data, "viewer", "id")):
                raise TrackerError(
                    "invalid_tracker_config",
                    f"Linear has no project `{visible(self._slug)}` that this key can see.",
                    "Set `tracker.provider.project_slug` to what follows /project/ in its URL.",
                )
            self._id, self.viewer_id = found[0]["id"], data["viewer"]["id"]
        return self._id

    async def states(self, issue: Issue) -> dict[str, str]:
        """The names of its team's states, by id."""
        nodes = self.client.pages(queries.STATES, "issue", "team", "states", id=issue.id)
        return {str(dig(node, "id")): str(dig(node, "name")) async for node in nodes}

    async def has_comment(self, issue: Issue, comment_id: str) -> bool:
        data = await self.client.ask(queries.HAS_COMMENT, id=comment_id, issue=issue.id)
        return bool(dig(data, "comments", "nodes"))
