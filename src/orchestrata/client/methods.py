"""The methods that companions call most, each with the types of its parameters and result."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from orchestrata.domain import authority, messages, team_requests, views
from orchestrata.domain import requests as rq
from orchestrata.domain.model_requests import AskUsage, UsageReport
from orchestrata.domain.records import Approval, Run, Task
from orchestrata.domain.remote import Project

P = TypeVar("P", bound=rq.Params)
R = TypeVar("R")


class Method(Generic[P, R]):
    """Its attribute's name is the method's, with `_` for the dot."""

    def __init__(self, params: type[P], result: type[R]) -> None:
        self.params = params
        self.result = result

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.name = attribute.replace("_", ".", 1)

    def __get__(self, client: "Methods", owner: type) -> "Bound[P, R]":
        return Bound(self.name, self.result, client)


class Bound(NamedTuple, Generic[P, R]):
    name: str
    result: type[R]
    client: "Methods"

    async def __call__(
        self, params: P | None = None, *, place: str | None = None, code: str | None = None
    ) -> R:
        return await self.client.call(self.name, params or {}, self.result, place=place, code=code)


class Methods(ABC):
    project_list = Method(rq.Params, list[Project])
    inbox_list = Method(views.ListInbox, views.Inbox)
    usage_report = Method(AskUsage, UsageReport)

    task_create = Method(rq.Intent, Task)
    task_get = Method(rq.OneTask, Task)
    task_list = Method(rq.ListTasks, list[Task])
    task_review = Method(rq.OneTask, rq.Review)
    task_respond = Method(rq.Respond, Task)
    task_resume = Method(rq.Resume, Task)
    task_approve = Method(rq.Approve, Task)
    task_reject = Method(rq.OneTask, Task)
    task_cancel = Method(rq.OneTask, Task)
    run_get = Method(rq.OneRun, Run)
    run_list = Method(rq.ListRuns, list[Run])

    approval_get = Method(authority.OneApproval, Approval)
    approval_list = Method(authority.ListApprovals, list[Approval])
    approval_approve = Method(authority.OneApproval, Approval)
    approval_deny = Method(authority.DenyApproval, Approval)

    board_create = Method(rq.Intent, Task)
    board_get = Method(rq.OneTask, Task)
    board_list = Method(rq.Params, list[Task])
    board_move = Method(team_requests.MoveCard, Task)
    board_assign = Method(team_requests.Assign, Task)
    board_approve_spec = Method(team_requests.Remark, Task)
    board_approve_review = Method(team_requests.AcceptCard, Task)
    council_start = Method(team_requests.StartCard, Task)
    build_start = Method(team_requests.StartCard, Task)

    message_post = Method(messages.PostMessage, messages.SurfaceMessage)
    message_list = Method(messages.ListMessages, list[messages.SurfaceMessage])

    @abstractmethod
    async def call(
        self,
        method: str,
        params: rq.Params | Mapping[str, Any],
        result: type[R],
        *,
        place: str | None = None,
        code: str | None = None,
    ) -> R: ...
