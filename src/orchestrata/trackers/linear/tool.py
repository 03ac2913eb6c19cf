"""`linear_graphql`: an agent reads its project, and writes to its own issue."""

import json
from typing import Any

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.issues import Issue
from orchestrata.trackers.base import ToolScope
from orchestrata.trackers.common import dig, fold
from orchestrata.trackers.linear import marks, queries
from orchestrata.trackers.linear.client import Json
from orchestrata.trackers.linear.confined import Confined
from orchestrata.trackers.linear.project import Project
from orchestrata.trackers.linear.selection import Field, read

_LONGEST = 200_000


async def use(project: Project, arguments: Json, scope: ToolScope, reads_all: bool) -> Json:
    query, variables = arguments.get("query"), arguments.get("variables") or {}
    if not (isinstance(query, str) and query.strip() and isinstance(variables, dict)):
        raise UsageError("Give `query` as text and, if it has any, `variables` as an object.")
    if len(query) + len(json.dumps(variables)) > _LONGEST:
        raise UsageError(f"The call is longer than {_LONGEST:,} characters.", "Send less.")
    operation, fields = read(query, variables)
    if project.client.scarce:
        cause = "The rest of Linear's hourly allowance is kept for scheduling."
        raise OrchestrataError(cause, "Go on with the work, and try again later.")
    if operation != "query":
        return await _write(project, operation, fields, scope)
    if reads_all:
        result = {"data": await project.client.send(query, variables)}
    else:
        result = await _ask(project, await _confined(project, "Query", fields, scope.issue))
    if len(json.dumps(result, ensure_ascii=False)) > _LONGEST:
        cure = "Ask for fewer fields, or give lists a smaller `first`."
        raise UsageError(f"The answer is longer than {_LONGEST:,} characters.", cure)
    return result


async def _confined(project: Project, root: str, fields: list[Field], issue: Issue) -> Confined:
    team_id = ""
    if any(field.name in ("team", "teams", "workflowStates") for field in fields):
        team_id = dig(await project.client.ask(queries.TEAM, id=issue.id), "issue", "team", "id")
    return Confined(root, fields, await project.id(), team_id or "")


async def _ask(project: Project, confined: Confined) -> Json:
    data = confined.pruned(await project.client.send(confined.query, confined.variables))
    note = {"note": "What lies outside this project is shown as null."}
    return {"data": data} | (note if confined.withheld else {})


async def _write(project: Project, operation: str, fields: list[Field], scope: ToolScope) -> Json:
    issue = scope.issue
    if operation != "mutation" or len(fields) != 1:
        raise _refusal("A call takes a query or one mutation.", issue)
    field = fields[0]
    if field.name == "issueUpdate":
        return await _move(project, field, scope)
    if field.name == "commentCreate":
        field.arguments = {"input": await _new_comment(project, field, issue)}
    elif field.name == "commentUpdate":
        id, body = str(field.arguments.get("id")), _input(field, issue, "body")["body"]
        if not marks.written_by("agent", id, issue.id):
            raise _refusal("That is not a comment which an agent wrote on this issue.", issue)
        field.arguments = {"id": id, "input": {"body": marks.signed("agent", body)}}
    else:
        raise _refusal(f"`{field.name}` is not allowed.", issue)
    return await _ask(project, await _confined(project, "Mutation", fields, issue))


async def _new_comment(project: Project, field: Field, issue: Issue) -> Json:
    given = _input(field, issue, "issueId", "body", optional="parentId")
    _check_own(given["issueId"], issue)
    if "parentId" in given and not await project.has_comment(issue, given["parentId"]):
        raise _refusal("`parentId` is not a comment on this issue.", issue)
    body = marks.signed("agent", given["body"])
    return given | {"id": marks.agents_id(issue.id), "issueId": issue.id, "body": body}


async def _move(project: Project, field: Field, scope: ToolScope) -> Json:
    """The gate may put the move off, so the payload is made here from the issue as it is."""
    issue = scope.issue
    _check_own(field.arguments.get("id"), issue)
    state_id = _input(field, issue, "stateId")["stateId"]
    reads = [Field(f.key, "issue", {"id": issue.id}, f.fields) for f in field.fields if f.fields]
    confined = await _confined(project, "Query", reads, issue)
    states = await project.states(issue)
    if state_id not in states:
        known = ", ".join(f"{name} is {id}" for id, name in states.items())
        raise UsageError("`stateId` is not a state of this issue's team.", f"{known}.")
    note = await scope.move(states[state_id])
    values = {"success": True, "__typename": "IssuePayload"}
    payload = {f.key: values.get(f.name) for f in field.fields}
    if reads:
        payload |= (await _ask(project, confined))["data"]
    return {"data": {field.key: payload}, "note": note}


def _input(field: Field, issue: Issue, *required: str, optional: str = "") -> dict[str, str]:
    written = field.arguments.get("input")
    items = written.items() if isinstance(written, dict) else ()
    given = {key: value for key, value in items if value is not None}
    if given.keys() - {optional} != set(required) or not all(map(_is_text, given.values())):
        names = " and ".join(f"`{name}`" for name in required)
        raise _refusal(f"The input of `{field.name}` must be just {names}, as text.", issue)
    return given


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _check_own(named: Any, issue: Issue) -> None:
    if fold(str(named)) not in (fold(issue.id), fold(issue.identifier)):
        raise _refusal("That is not this task's issue.", issue)


def _refusal(cause: str, issue: Issue) -> UsageError:
    return UsageError(
        cause,
        f"You may write only to {issue.identifier} (id {issue.id}): `commentCreate`, "
        "`commentUpdate` of the body of a comment that an agent wrote, and `issueUpdate` of "
        "`stateId`. Put links, follow-up work and anything else in a comment.",
    )
