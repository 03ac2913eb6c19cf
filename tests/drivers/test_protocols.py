"""Harnesses that break their protocol, or speak a newer one: real programs on real pipes."""

import json

import pytest
from drivers.bench import ANSWER, Bench
from drivers.replays import (
    ENDING,
    OPENING,
    READ,
    acp_hello,
    acp_update,
    last_heard,
    play,
    play_turn,
)

from orchestrata.domain.events import Progress
from orchestrata.drivers import channel
from orchestrata.drivers.base import Reply
from orchestrata.sandbox.pipes import MAX_LINE_BYTES


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(channel, "EXIT_SECONDS", 0.1)


async def test_lines_that_cannot_be_read_are_kept_as_progress(protocol):
    lines = ["Update available!", '{"type": "assistant", "mess', "[1]", '{"type": "novelty"}']

    outcome = await play_turn(protocol, *lines, "", "bad \udcff byte")

    assert outcome.reply == Reply(summary="Over.")
    assert outcome.events == [*map(Progress, [*lines, "bad \ufffd byte", "Over."])]


async def test_a_message_from_a_newer_harness_is_kept_as_progress(protocol):
    messages = {
        "claude": [{"type": "hologram", "session_id": "main"}],
        "codex": [{"method": "hologram/started", "params": {}}, {"id": 99, "result": {}}],
        "acp": [acp_update("hologram"), {"method": "_vendor/hologram", "params": {}}],
    }[protocol.kind]

    outcome = await play_turn(protocol, *messages)

    assert outcome.events == [*map(Progress, [*map(json.dumps, messages), "Over."])]
    assert outcome.reply == Reply(summary="Over.")


async def test_a_harness_that_never_answers_is_given_up_on(protocol, monkeypatch):
    monkeypatch.setattr(channel, "HANDSHAKE_SECONDS", 0.1)

    outcome = await play(protocol, "Welcome! Type a message.", ["linger"])

    assert "did not answer in its protocol" in outcome.reply.breach.what_it_did


async def test_an_end_that_cannot_be_read_names_the_harness_its_version_and_the_cure(protocol):
    opening, end, named, cure = {
        "claude": (
            [READ, OPENING["claude"][1] | {"claude_code_version": "9.1"}],
            {"type": "result"},
            "Claude Code 9.1 ",
            "npm install -g @anthropic-ai/claude-code@2",
        ),
        "codex": (
            [READ, {"id": 1, "result": {"userAgent": "us/9.1 (Linux)"}}, *OPENING["codex"][2:]],
            {"method": "turn/completed", "params": {}},
            "Codex 9.1 ",
            "npm install -g @openai/codex@0",
        ),
        "acp": (
            [*acp_hello(agentInfo={"version": "9.1"}), *OPENING["acp"][3:]],
            {"id": 3, "result": {}},
            f"`{protocol.command[0]}` 9.1 ",
            "starts it in ACP mode",
        ),
    }[protocol.kind]

    outcome = await play(protocol, *opening, end, ["linger"])

    assert all(part in outcome.reply.failure for part in (named, "cannot be read", cure))


async def test_a_known_message_of_the_wrong_shape_is_kept_as_progress(protocol):
    message = {
        "claude": {"type": "assistant", "message": 7},
        "codex": {"method": "item/completed", "params": 7},
        "acp": acp_update("tool_call", toolCallId=7),
    }[protocol.kind]

    outcome = await play_turn(protocol, message)

    assert outcome.events == [Progress(json.dumps(message)), Progress("Over.")]


async def test_a_huge_line_is_cut_short_and_the_turn_goes_on(protocol):
    outcome = await play_turn(protocol, {"type": "user", "padding": "x" * MAX_LINE_BYTES})

    assert outcome.reply == Reply(summary="Over.")
    assert len(outcome.events[0].text) == MAX_LINE_BYTES


async def test_noise_is_not_emitted(protocol):
    noise = {
        "claude": [{"type": "stream_event"}, {"type": "system", "subtype": "status"}],
        "codex": [{"method": "item/agentMessage/delta"}, {"method": "thread/status/changed"}],
        "acp": [acp_update("agent_thought_chunk"), acp_update("usage_update")],
    }[protocol.kind]

    outcome = await play_turn(protocol, *noise)

    assert outcome.events == [Progress("Over.")]


@pytest.mark.parametrize("status", [0, 3])
async def test_an_exit_before_the_final_message_is_a_failure(protocol, status):
    outcome = await play(
        protocol, *OPENING[protocol.kind], ENDING[protocol.kind][0], ["exit", status]
    )

    assert f"exited with status {status} before it finished" in outcome.reply.failure
    assert outcome.conversation == "main"


async def test_a_harness_that_exits_at_once_is_a_failure(protocol):
    outcome = await play(protocol, ["exit", 2], prompt="x" * 500_000)

    assert "exited with status 2" in outcome.reply.failure


@pytest.mark.parametrize("kind", ["claude", "acp"])
async def test_a_harness_may_save_its_conversation_once_its_input_ends(kind, tmp_path):
    bench = Bench(kind, tmp_path)

    await play(bench, *OPENING[kind], *ENDING[kind], ["read to the end"])

    assert last_heard(bench) == "end of input"


def question(kind, number, text):
    asked = {"questions": [{"id": "q", "question": text}]}
    if kind == "claude":
        request = {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": asked}
        return {"type": "control_request", "request_id": str(number), "request": request}
    if kind == "codex":
        return {"id": number, "method": "item/tool/requestUserInput", "params": asked}
    form = {"message": text, "requestedSchema": {"properties": {"q": {"type": "string"}}}}
    return {"id": number, "method": "elicitation/create", "params": form}


async def test_while_one_request_waits_another_is_answered_and_an_exit_is_noticed(protocol):
    kind = protocol.kind
    asks = question(kind, 7, "This is never answered."), question(kind, 8, "This one is.")

    outcome = await play(protocol, *OPENING[kind], *asks, READ, ["exit", 3])

    assert outcome.asked == ["This is never answered.", "This one is."]
    assert ANSWER in str(last_heard(protocol))
    assert "exited with status 3" in outcome.reply.failure


@pytest.mark.parametrize("withdrawn", [False, True])
async def test_open_requests_are_bounded_and_a_withdrawn_one_is_not_open(
    protocol, monkeypatch, withdrawn
):
    monkeypatch.setattr(channel, "MAX_OPEN_REQUESTS", 2)
    steps = []
    for number in (7, 8, 9):
        withdrawal = {
            "claude": {"type": "control_cancel_request", "request_id": str(number)},
            "codex": {"method": "serverRequest/resolved", "params": {"requestId": number}},
            "acp": {"method": "$/cancel_request", "params": {"requestId": number}},
        }[protocol.kind]
        steps += [question(protocol.kind, number, "never"), *[withdrawal] * withdrawn]

    outcome = await play_turn(protocol, *steps)

    assert ("more than 2 requests open" in str(outcome.reply.failure)) != withdrawn


@pytest.mark.usefixtures("short_wait")
async def test_a_harness_that_lingers_is_not_waited_for(protocol):
    outcome = await play(protocol, *OPENING[protocol.kind], *ENDING[protocol.kind], ["linger"])

    assert outcome.reply == Reply(summary="Over.")


def request_with(kind, text):
    if kind == "claude":
        asked = {"subtype": "can_use_tool", "input": {"text": text}}
        return {"type": "control_request", "request_id": "r", "request": asked}
    return {"id": "r", "method": "novelty", "params": {"text": text}}


async def test_half_an_emoji_does_not_spoil_a_request(protocol):
    outcome = await play_turn(protocol, request_with(protocol.kind, "cut \ud83d"), READ)

    assert outcome.reply == Reply(summary="Over.")
    assert "'r'" in str(last_heard(protocol))


async def test_a_request_that_cannot_be_read_ends_the_run_at_once(protocol):
    outcome = await play_turn(protocol, request_with(protocol.kind, "x" * MAX_LINE_BYTES), READ)

    assert "request that cannot be read" in outcome.reply.failure


async def test_json_that_is_nested_too_deeply_is_kept_as_progress(protocol):
    outcome = await play_turn(protocol, f'{{"params": {"[" * 100_000}{"]" * 100_000}}}')

    assert outcome.reply == Reply(summary="Over.")
