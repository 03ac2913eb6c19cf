"""Harnesses that break their protocol, or speak a newer one: real programs on real pipes."""

import json

import pytest

from orchestrata.domain.events import Progress
from orchestrata.drivers import channel
from orchestrata.drivers.base import Reply
from orchestrata.sandbox.pipes import MAX_LINE_BYTES

READ = ["read"]


def codex_item(thread="main", **item):
    return {"method": "item/completed", "params": {"threadId": thread, "item": {"id": "i", **item}}}


def codex_says(text, thread="main"):
    return codex_item(thread, type="agentMessage", text=text)


def codex_turn(event, status, thread="main"):
    return {"method": f"turn/{event}", "params": {"threadId": thread, "turn": {"status": status}}}


HANDSHAKE = [READ, {"id": 1, "result": {}}, READ, READ]
OPENING = {
    "claude": [READ, {"type": "system", "subtype": "init", "session_id": "main"}],
    "codex": [
        *HANDSHAKE,
        {"id": 2, "result": {"thread": {"id": "main"}}},
        READ,
        {"id": 3, "result": {}},
    ],
}
ENDING = {
    "claude": [
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Over."}]}},
        {"type": "result", "is_error": False, "result": "Over."},
    ],
    "codex": [codex_says("Over."), codex_turn("completed", "completed")],
}


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(channel, "EXIT_SECONDS", 0.1)


async def play(bench, *steps, **fields):
    bench.write({"script.json": json.dumps(steps)})
    bench.command = bench.program("replay.py")
    return await bench.run(timeout=10, **fields)


async def play_turn(bench, *steps):
    return await play(bench, *OPENING[bench.kind], *steps, *ENDING[bench.kind])


def last_heard(bench):
    return json.loads((bench.workspace / "heard.jsonl").read_text().splitlines()[-1])


async def test_lines_that_cannot_be_read_are_kept_as_progress(harness):
    lines = ["Update available!", '{"type": "assistant", "mess', "[1]", '{"type": "novelty"}']

    outcome = await play_turn(harness, *lines, "", "bad \udcff byte")

    assert outcome.reply == Reply(summary="Over.")
    assert outcome.events == [*map(Progress, [*lines, "bad \ufffd byte", "Over."])]


async def test_a_known_message_of_the_wrong_shape_is_kept_as_progress(harness):
    message = {
        "claude": {"type": "assistant", "message": 7},
        "codex": {"method": "item/completed", "params": 7},
    }[harness.kind]

    outcome = await play_turn(harness, message)

    assert outcome.events == [Progress(json.dumps(message)), Progress("Over.")]


async def test_a_huge_line_is_cut_short_and_the_turn_goes_on(harness):
    outcome = await play_turn(harness, {"type": "user", "padding": "x" * MAX_LINE_BYTES})

    assert outcome.reply == Reply(summary="Over.")
    assert len(outcome.events[0].text) == MAX_LINE_BYTES


async def test_noise_is_not_emitted(harness):
    noise = {
        "claude": [{"type": "stream_event"}, {"type": "system", "subtype": "status"}],
        "codex": [{"method": "item/agentMessage/delta"}, {"method": "thread/status/changed"}],
    }[harness.kind]

    outcome = await play_turn(harness, *noise)

    assert outcome.events == [Progress("Over.")]


@pytest.mark.parametrize("status", [0, 3])
async def test_an_exit_before_the_final_message_is_a_failure(harness, status):
    outcome = await play(harness, *OPENING[harness.kind], ENDING[harness.kind][0], ["exit", status])

    assert f"exited with status {status} before it finished" in outcome.reply.failure
    assert outcome.conversation == "main"


async def test_a_harness_that_exits_at_once_is_a_failure(harness):
    outcome = await play(harness, ["exit", 2], prompt="x" * 500_000)

    assert "exited with status 2" in outcome.reply.failure


async def test_a_harness_may_save_its_conversation_once_its_input_ends(harness):
    await play(harness, *OPENING[harness.kind], *ENDING[harness.kind], ["read to the end"])

    assert last_heard(harness) == "end of input"


@pytest.mark.usefixtures("short_wait")
async def test_a_harness_that_lingers_is_not_waited_for(harness):
    outcome = await play(harness, *OPENING[harness.kind], *ENDING[harness.kind], ["linger"])

    assert outcome.reply == Reply(summary="Over.")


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
        ({"error": {"message": "Bad model."}}, "Codex refused thread/start: Bad model."),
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
