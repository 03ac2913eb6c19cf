"""`github_api`: an agent reads its repository, and writes to its own issue and pull request."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.forge import pulls, text
from orchestrata.forge.api import decoded
from orchestrata.forge.github import GitHub
from orchestrata.forge.records import Comment, Pull
from orchestrata.trackers.base import ToolScope
from orchestrata.trackers.github import orders, paths
from orchestrata.trackers.github.records import Record, account_from, issue_from

Json = dict[str, Any]

_LONGEST = 200_000
_MAX_COMMENTS = 30
_WITHHELD = "(Withheld: its author has no write access.)"
# Links are of no use in the sandbox, and some hold a token. A stranger describes their own fork.
_DROPPED = re.compile(
    r"(?!html_).*_url|url|_links|.*token.*|security_and_analysis|repo|head_repository|display_title"
)


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    method: str
    path: str
    params: dict[str, str | int | bool] | None = None
    body: Json | None = None


class Tool:
    def __init__(self, github: GitHub, scope: ToolScope, required: Collection[str]) -> None:
        self._github = github
        self._scope = scope
        self._required = required
        self._own = [n for n in (int(scope.issue.id), scope.pull_request) if n]

    async def use(self, arguments: Mapping[str, object]) -> Json:
        try:
            call = msgspec.convert(arguments, _Call)
        except msgspec.ValidationError as error:
            raise self._refusal(f"The arguments are wrong: {error}.") from error
        if not (found := paths.within(self._github.api.address, call.path)):
            raise self._refusal("That is not a plain path in this repository.")
        if self._github.api.pace.is_scarce:
            cause = "The rest of GitHub's hourly allowance is kept for scheduling."
            raise OrchestrataError(cause, "Go on with the work, and try again later.")
        (path, query), method = found, call.method.strip().upper()
        if method != "GET":
            return await self._write(f"{method} {path}", call.body or {})
        if not paths.is_readable(path):
            raise self._refusal("That cannot be read.")
        for name, value in (call.params or {}).items():
            query[name] = value if isinstance(value, str) else json.dumps(value)
        return await self._read(path, query)

    async def _read(self, path: str, query: dict[str, str]) -> Json:
        api = self._github.api
        reply = await api.request("GET", api.url(path, query))
        body = await self._shown(decoded(reply.body, object))
        if len(json.dumps(body, ensure_ascii=False)) > _LONGEST:
            cure = "Ask for less, as with a smaller `per_page`."
            raise UsageError(f"The answer is longer than {_LONGEST:,} characters.", cure)
        more = {"next_params": dict(reply.next.query)} if reply.next else {}
        return {"status": reply.status, "body": body, **more}

    async def _shown(self, value: object) -> object:
        """What may not steer a run as an issue or a reply may not do so through this tool."""
        if isinstance(value, list):
            return [await self._shown(each) for each in value]
        if not isinstance(value, dict):
            return value
        shown = {k: await self._shown(v) for k, v in value.items() if not _DROPPED.fullmatch(k)}
        if "user" in value and (written := [key for key in ("title", "body") if value.get(key)]):
            if not await self._may_be_read(value):
                return shown | dict.fromkeys(written, _WITHHELD)
            if isinstance(body := value.get("body"), str):
                shown["body"] = text.unmarked(body)
        return shown

    async def _may_be_read(self, value: Json) -> bool:
        github, author = self._github, account_from(value["user"])
        if not await github.is_public() or await github.may_write(author):
            return True
        if value.get("number") == self._own[0] and "title" in value:
            issue = issue_from(msgspec.convert(value, Record), github.api.address.repository)
            now = await orders.ordered(github, issue, self._required)
            return bool(now and (now.title, now.description) == (issue.title, issue.description))
        is_ours = text.is_marked(value.get("body")) or value.get("number") in self._own
        return is_ours and await github.is_us(author)

    async def _write(self, asked: str, body: Json) -> Json:
        if not all(isinstance(value, str) and value.strip() for value in body.values()):
            raise self._refusal("Each field of `body` must be text.")
        if any(len(value) > text.BODY_CHARS for value in body.values()):
            raise UsageError(f"The text is longer than {text.BODY_CHARS:,} characters.")
        fields, issue, pull = set(body), self._scope.issue.id, self._scope.pull_request
        if fields == {"body"}:
            for number in self._own:
                if asked == f"POST /issues/{number}/comments":
                    return await self._comment(number, body["body"])
            if found := re.fullmatch(r"PATCH /issues/comments/([0-9]{1,20})", asked):
                return await self._edit(int(found[1]), body["body"])
        if pull and asked == f"PATCH /pulls/{pull}" and fields and fields <= {"title", "body"}:
            return await self._describe(pull, body.get("title"), body.get("body"))
        is_move = fields - {"state_reason"} == {"state"} and body["state"] in ("open", "closed")
        if asked == f"PATCH /issues/{issue}" and is_move:
            return {"status": 202, "body": {"message": await self._scope.move(body["state"])}}
        raise self._refusal("That write is not allowed.")

    async def _agents(self, number: int) -> list[Comment]:
        github = self._github
        marked = [each for each in await github.comments(number) if text.is_agents(each.body)]
        return [each for each in marked if await github.is_us(each.user)]

    async def _comment(self, number: int, words: str) -> Json:
        """The same words are posted once, as a run that was cut short may say them again."""
        if len(await self._agents(number)) >= _MAX_COMMENTS:
            cause = f"You have posted {_MAX_COMMENTS} comments there, which is the limit."
            raise OrchestrataError(cause, "Edit one of them instead.")
        posted = await self._github.post(number, words, words, by_agent=True)
        return {"status": 201, "body": {"id": posted.id}}

    async def _edit(self, comment: int, words: str) -> Json:
        if comment not in [each.id for number in self._own for each in await self._agents(number)]:
            raise self._refusal("That comment is not one of yours.")
        body = {"body": text.comment(words, words, by_agent=True)}
        await self._github.api.write("PATCH", f"/issues/comments/{comment}", body, Comment)
        return {"status": 200, "body": {"id": comment}}

    async def _describe(self, number: int, title: str | None, lead: str | None) -> Json:
        pull = await self._github.api.get(f"/pulls/{number}", Pull)
        body = lead and text.with_lead(pull.body, lead)
        pull = await pulls.describe(self._github, pull, title, body)
        return {"status": 200, "body": {"number": number, "html_url": pull.html_url}}

    def _refusal(self, cause: str) -> OrchestrataError:
        issue, pull = self._scope.issue.id, self._scope.pull_request
        writes = [
            *(f"POST /issues/{number}/comments with `body`" for number in self._own),
            "PATCH /issues/comments/ID with `body`, for a comment of yours",
            f"PATCH /issues/{issue} with `state`, open or closed",
            *([f"PATCH /pulls/{pull} with `title` or `body`"] if pull else []),
        ]
        return OrchestrataError(
            cause,
            f"Below /repos/{self._github.api.address.repository} you may GET {paths.READS}. "
            f"You may also {'; '.join(writes)}. Nothing here merges or reviews. To have your work "
            "pushed as a pull request, use the tool `open_pull_request`.",
        )
