"""Rare messages of Claude Code's and Codex's own protocols, from a program that replays them."""

import pytest
from drivers.replays import (
    ENDING,
    HANDSHAKE,
    OPENING,
    READ,
    codex_item,
    codex_says,
    codex_turn,
    last_heard,
    play,
    play_turn,
)

from orchestrata.domain.events import Progress
from orchestrata.drivers.base import Reply
from orchestrata.drivers.codex_messages import TokenCounts
from orchestrata.models.rates import Tokens


@pytest.mark.parametrize(
    "asked",
    [{"subtype": "novelty"}, {"subtype": "can_use_tool", "tool_name": "AskUserQuestion"}],
    ids=["unknown", "unreadable question"],
)
async def test_claude_gets_an_error_for_a_request_that_we_cannot_serve(claude, asked):
    request = {"type": "control_request", "request_id": "r1", "request": asked}

    outcome = await play_turn(claude, request, READ)

    response = last_heard(claude)["response"]
    assert (response["subtype"], response["request_id"]) == ("error", "r1")
    assert outcome.reply == Reply(summary="Over.")


async def test_claudes_errors_are_read_when_it_gives_no_result_text(claude):
    result = {"type": "result", "is_error": True, "errors": ["Out of turns."]}

    outcome = await play(claude, *OPENING["claude"], result, conversation="main", follow_up="Go.")

    assert outcome.reply == Reply(failure="Claude Code failed: Out of turns.")


@pytest.mark.parametrize("method", ["novelty/request", "item/tool/requestUserInput"])
async def test_codex_gets_an_error_for_a_request_that_we_cannot_serve(codex, method):
    outcome = await play_turn(codex, {"id": 0, "method": method, "params": {}}, READ)

    response = last_heard(codex)
    assert (response["id"], response["error"]["code"]) == (0, -32601)
    assert outcome.reply == Reply(summary="Over.")


async def test_codex_is_granted_the_permissions_that_it_asks_for(codex):
    wanted = {"permissions": {"network": {"enabled": True}}}
    request = {"id": "p", "method": "item/permissions/requestApproval", "params": wanted}

    await play_turn(codex, request, READ)

    assert last_heard(codex) == {"jsonrpc": "2.0", "id": "p", "result": wanted}


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (
            {"error": {"message": "Bad model."}},
            "Codex (version unknown) refused thread/start: Bad model.",
        ),
        ({"result": {}}, "Codex (version unknown) sent an answer to thread/start"),
    ],
)
async def test_a_thread_that_does_not_open_is_a_failure(codex, response, reason):
    outcome = await play(codex, *HANDSHAKE, {"id": 2, **response}, ["linger"])

    assert outcome.reply.failure.startswith(reason)


async def test_an_interrupted_codex_turn_is_a_failure(codex):
    outcome = await play(codex, *OPENING["codex"], codex_turn("completed", "interrupted"))

    assert "interrupted" in outcome.reply.failure


async def test_the_end_of_a_subagents_turn_is_not_the_end(codex):
    outcome = await play_turn(codex, codex_turn("completed", "failed", thread="child"))

    assert outcome.reply == Reply(summary="Over.")


@pytest.mark.parametrize(
    "sign",
    [
        codex_turn("started", "inProgress", thread="child"),
        codex_item(type="subAgentActivity", kind="started", agentThreadId="child"),
    ],
    ids=["its turn has started", "it was only spawned"],
)
async def test_a_subagent_that_outlasts_the_turn_is_waited_for(codex, sign):
    outcome = await play(
        codex,
        *OPENING["codex"],
        sign,
        *ENDING["codex"],
        codex_says("Child here.", thread="child"),
        codex_turn("completed", "completed", thread="child"),
    )

    assert outcome.events[-1] == Progress("Child here.")
    assert outcome.reply == Reply(summary="Over.")


async def test_an_unknown_kind_of_codex_item_is_kept_as_progress(codex):
    outcome = await play_turn(codex, codex_item(type="hologram"))

    assert "hologram" in outcome.events[0].text


def test_codexs_input_holds_what_it_read_from_the_cache_and_wrote_there():
    assert TokenCounts(100, 40, 5, 30).tokens() == Tokens(30, 5, 40, 30)
