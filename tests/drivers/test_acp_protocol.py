"""Rare turns of the Agent Client Protocol, from a program that replays them."""

import pytest
from drivers.bench import ANSWER
from drivers.replays import (
    OPENING,
    READ,
    acp_hello,
    acp_says,
    acp_update,
    last_heard,
    play,
    play_turn,
)

from orchestrata.domain.events import Progress, ToolCall, ToolResult
from orchestrata.drivers.acp_transcript import MAX_MESSAGE_CHARS
from orchestrata.drivers.base import ConversationLost, Reply


def permission(*kinds):
    options = [{"optionId": f"my-{kind}", "name": kind, "kind": kind} for kind in kinds]
    params = {"sessionId": "main", "toolCall": {"toolCallId": "t"}, "options": options}
    return {"id": 0, "method": "session/request_permission", "params": params}


@pytest.mark.parametrize(
    ("kinds", "chosen"),
    [
        (("allow_always", "allow_once"), {"outcome": "selected", "optionId": "my-allow_once"}),
        (("reject_once", "allow_always"), {"outcome": "selected", "optionId": "my-allow_always"}),
        (("reject_once",), {"outcome": "cancelled"}),
    ],
)
async def test_the_narrowest_permission_is_given(acp, kinds, chosen):
    await play_turn(acp, permission(*kinds), READ)

    assert last_heard(acp) == {"jsonrpc": "2.0", "id": 0, "result": {"outcome": chosen}}


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (("UTC", ANSWER.upper()), {"outcome": "selected", "optionId": "1"}),
        (("UTC", "Local"), {"outcome": "cancelled"}),
    ],
)
async def test_a_choice_among_permissions_is_left_to_a_person(acp, names, chosen):
    request = permission()
    request["params"]["toolCall"]["title"] = "Which zone?"
    request["params"]["options"] = [
        {"optionId": str(number), "name": name, "kind": "allow_once"}
        for number, name in enumerate(names)
    ]

    outcome = await play_turn(acp, request, READ)

    assert outcome.asked[0].startswith(f"Which zone?\n- UTC\n- {names[1]}\n")
    assert last_heard(acp)["result"] == {"outcome": chosen}


@pytest.mark.parametrize(
    ("field", "result"),
    [
        ({"type": "string"}, {"action": "accept", "content": {"q": ANSWER}}),
        (
            {"type": "array", "items": {"anyOf": [{"const": "jp", "title": ANSWER}]}},
            {"action": "accept", "content": {"q": ["jp"]}},
        ),
        ({"type": "string", "enum": ["UTC"]}, {"action": "cancel"}),
        ({"type": "integer"}, {"action": "decline"}),
    ],
)
async def test_a_form_gets_only_what_it_takes(acp, field, result):
    schema = {"properties": {"q": field, "optional": {"type": "string"}}, "required": ["q"]}
    form = {"mode": "form", "message": "Which zone?", "requestedSchema": schema}

    await play_turn(acp, {"id": 0, "method": "elicitation/create", "params": form}, READ)

    assert last_heard(acp)["result"] == result


async def test_a_request_for_what_we_did_not_offer_gets_an_error(acp):
    request = {"id": "r", "method": "fs/read_text_file", "params": {"path": "/a.txt"}}

    outcome = await play_turn(acp, request, READ)

    assert (last_heard(acp)["id"], last_heard(acp)["error"]["code"]) == ("r", -32601)
    assert outcome.reply == Reply(summary="Over.")


async def test_another_version_of_the_protocol_is_refused(acp):
    outcome = await play(acp, *acp_hello(protocolVersion=2, agentInfo={"version": "7.0"}))

    assert "7.0 speaks version 2 of ACP, and not 1" in outcome.reply.failure


async def test_a_session_that_does_not_open_is_the_agents_fault(acp):
    refusal = {"id": 2, "error": {"code": -32000, "message": "Authentication required"}}

    outcome = await play(acp, *acp_hello(), refusal)

    assert outcome.reply.breach.what_it_did == "refused session/new: Authentication required"


@pytest.mark.parametrize("reason", ["max_tokens", "refusal", "cancelled"])
async def test_a_turn_that_ends_any_other_way_is_a_failure(acp, reason):
    end = {"id": 3, "result": {"stopReason": reason}}

    outcome = await play(acp, *OPENING["acp"], acp_says("Half"), end)

    assert outcome.reply.failure.endswith(f"its turn ended as {reason}.")
    assert outcome.events == [Progress("Half")]


async def test_an_agent_that_resumes_nothing_has_lost_the_conversation(acp):
    with pytest.raises(ConversationLost):
        await play(acp, *acp_hello(), conversation="main", follow_up="Go on.")


async def test_fragments_become_whole_events(acp):
    outcome = await play_turn(
        acp,
        acp_says("One ", messageId="a"),
        acp_says("message.", messageId="a"),
        acp_says("Another.", messageId="b"),
        acp_update("tool_call", toolCallId="t", title="edit", kind="edit", status="pending"),
        acp_update("tool_call_update", toolCallId="t", rawInput={"filePath": "a.txt"}),
        acp_update("tool_call_update", toolCallId="t", content=[{"type": "diff", "newText": "x"}]),
        acp_update("tool_call_update", toolCallId="t", status="completed"),
    )

    said = [Progress("One message."), Progress("Another.")]
    edit = [ToolCall("t", "edit", "a.txt"), ToolResult("t", True, "x")]
    assert outcome.events == [*said, *edit, Progress("Over.")]


async def test_an_endless_message_is_emitted_in_parts(acp):
    piece = f"half\n{'x' * MAX_MESSAGE_CHARS}\nfirst-"
    outcome = await play_turn(acp, *[acp_says(piece)] * 3)

    # No line is parted, as it may hold a secret.
    starts = [event.text.split()[0] for event in outcome.events[:-1]]
    assert starts == ["half", "first-half", "first-half"]


async def test_an_error_with_no_id_ends_the_turn(acp):
    error = {"id": None, "error": {"code": -32700, "message": "Parse error"}}
    outcome = await play(acp, *OPENING["acp"], error, ["linger"])
    assert "Parse error" in outcome.reply.failure


async def test_usage_that_cannot_be_read_does_not_spoil_a_turn(acp):
    end = {"id": 3, "result": {"stopReason": "end_turn", "usage": {"inputTokens": None}}}
    assert (await play(acp, *OPENING["acp"], end)).reply.failure is None
