"""Methods on the board's cards."""

from typing import TYPE_CHECKING

from orchestrata.domain import team_requests as rq
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Intent, OneTask, Params
from orchestrata.domain.teams import Assignment
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE

if TYPE_CHECKING:
    from orchestrata.flows.board.cards import Board


@TABLE.add("board.create", token="full")
async def create(caller: Caller, params: Intent) -> Task:
    return await _board(caller).create(caller.session, caller.repository, params)


@TABLE.add("board.list", token="read")
async def list_cards(caller: Caller, params: Params) -> list[Task]:
    """The oldest first, without their messages."""
    return caller.ledger.cards(caller.session.project_root)


@TABLE.add("board.get", token="read")
async def get(caller: Caller, params: OneTask) -> Task:
    return _board(caller).card(_id(caller, params))


@TABLE.add("board.move", token="full")
async def move(caller: Caller, params: rq.MoveCard) -> Task:
    return await _board(caller).move(_id(caller, params), params.column)


@TABLE.add("board.edit", token="full")
async def edit(caller: Caller, params: rq.EditCard) -> Task:
    return await _board(caller).edit(_id(caller, params), params.spec)


@TABLE.add("board.assign", token="full")
async def assign(caller: Caller, params: rq.Assign) -> Task:
    assignment = Assignment(params.agent, params.role)
    return await _board(caller).assign(_id(caller, params), assignment, remove=params.remove)


@TABLE.add("board.comment", token="full")
async def comment(caller: Caller, params: rq.Remark) -> Task:
    return await _board(caller).comment(_id(caller, params), params.message)


@TABLE.add("board.approve_spec", token="full")
async def approve_spec(caller: Caller, params: rq.Remark) -> Task:
    return await _board(caller).approve_spec(_id(caller, params), params.message)


@TABLE.add("board.approve_review", token="full")
async def approve_review(caller: Caller, params: rq.AcceptCard) -> Task:
    card = _id(caller, params)
    return await _board(caller).approve_review(
        card, params.message, params.commit, caller.while_here
    )


@TABLE.add("council.start", token="full")
async def start_council(caller: Caller, params: rq.StartCard) -> Task:
    return await _board(caller).start(_id(caller, params), "council", params)


@TABLE.add("build.start", token="full")
async def start_build(caller: Caller, params: rq.StartCard) -> Task:
    return await _board(caller).start(_id(caller, params), "build", params)


def _board(caller: Caller) -> "Board":
    from orchestrata.flows.board.cards import Board

    return Board(caller.kernel, caller.env)


def _id(caller: Caller, params: OneTask) -> str:
    return selection.named_task(caller, params.task or "").id
