"""What every driver promises, shown on the real harnesses against a scripted model."""

import asyncio

import pytest

from orchestrata.domain.events import Progress, ToolCall, ToolResult
from orchestrata.drivers.base import ConversationLost, Reply
from orchestrata.drivers.channel import MODEL_RETRIES
from orchestrata.drivers.questions import ANSWER_LATER
from orchestrata.sandbox.process import Stopped
from support.model import Ask, Fail, Hang, Say, Shell
from support.model_steps import offered_tools

NAMED_MODELS = {"claude": "claude-sonnet-4-5", "codex": "a-local-model"}


async def test_an_agent_changes_a_file_and_sums_up(agent):
    outcome = await agent.run(Shell("echo hi > a.txt"), Say("Wrote it."), prompt="Write a.txt.")

    assert (agent.workspace / "a.txt").read_text() == "hi\n"
    assert outcome.reply == Reply(summary="Wrote it.")
    assert outcome.events[-1] == Progress("Wrote it.")
    assert outcome.heard.count("Write a.txt.") == 1


async def test_harnesses_give_the_same_stream(harness):
    outcome = await harness.run(Shell("echo 'one two'"), Shell("echo bad; exit 3"), Say("Tried."))

    kinds = [type(event) for event in outcome.events]
    assert kinds == [ToolCall, ToolResult, ToolCall, ToolResult, Progress]
    calls, results = outcome.of(ToolCall), outcome.of(ToolResult)
    assert [call.summary for call in calls] == ["echo 'one two'", "echo bad; exit 3"]
    assert [call.call_id for call in calls] == [result.call_id for result in results]
    assert [result.ok for result in results] == [True, False]
    assert [result.output.splitlines()[-1] for result in results] == ["one two", "bad"]


async def test_the_configured_model_is_the_one_called(harness):
    name = NAMED_MODELS[harness.kind]
    outcome = await harness.run(Shell("touch a.txt"), model=name)

    assert {request.body["model"] for request in outcome.model.requests} == {name}
    assert (harness.workspace / "a.txt").exists()


async def test_the_shell_has_our_path_and_variables(agent):
    agent.write({"tools/mine": "#!/bin/sh\necho $ORCHESTRATA_ATTEMPT > seen.txt\n"})
    (agent.workspace / "tools/mine").chmod(0o755)
    agent.write({".profile": "PATH=/usr/bin:/bin\n"}, agent.home)
    agent.toolchain.env["PATH"] = f"{agent.workspace}/tools:{agent.toolchain.env['PATH']}"
    agent.toolchain.env["ORCHESTRATA_ATTEMPT"] = "2"

    await agent.run(Shell("mine"))

    assert (agent.workspace / "seen.txt").read_text() == "2\n"


async def test_what_the_sandbox_contains_needs_no_approval(agent):
    agent.write({"old/a.txt": ""})

    await agent.run(Shell("rm -rf old && echo x > ~/note && mkdir .claude && touch .claude/x"))

    assert [path.name for path in agent.workspace.iterdir()] == [".claude"]
    assert (agent.home / "note").exists()


async def test_a_process_left_behind_does_not_hold_up_the_end(agent):
    outcome = await agent.run(Shell("nohup sleep 600 > /dev/null 2>&1 &"), Say("Serving."))

    assert outcome.reply == Reply(summary="Serving.")


async def test_a_large_prompt_arrives_whole(agent):
    prompt = f"START {'word ' * 200_000}END"
    outcome = await agent.run(Say("Read it."), prompt=prompt)

    assert outcome.reply == Reply(summary="Read it.")
    assert outcome.heard.count(prompt) == 1


async def test_a_prompt_is_never_taken_for_a_command_of_the_harness(agent):
    outcome = await agent.run(Say("Fixed."), prompt="/clear is broken")

    assert outcome.reply == Reply(summary="Fixed.")
    assert "/clear is broken" in outcome.heard


async def test_a_refused_model_call_is_a_failure(agent):
    outcome = await agent.run(Fail(400, "Out of credit."), Say("Never reached."))

    assert outcome.reply.failure
    assert agent.kind == "command" or "Out of credit." in outcome.reply.failure


async def test_an_exhausted_quota_is_a_failure(harness):
    outcome = await harness.run(Fail(429, "You exceeded your quota."), Say("Never reached."))

    assert "quota" in outcome.reply.failure.lower()
    assert len(outcome.model.requests) <= MODEL_RETRIES + 1


async def test_a_server_error_is_retried_a_few_times(harness):
    outcome = await harness.run(Fail(500), Say("Never reached."))

    assert outcome.reply.failure
    assert len(outcome.model.requests) == MODEL_RETRIES + 1


@pytest.mark.parametrize("error", [Fail(429, times=1, retry_after=1), Fail(500, times=1)])
async def test_a_passing_error_is_reported_and_survived(harness, error):
    outcome = await harness.run(error, Say("Recovered."))

    assert outcome.reply == Reply(summary="Recovered.")
    assert len(outcome.of(Progress)) == 2


async def test_a_resumed_turn_carries_the_conversation(harness):
    first = await harness.run(Shell("echo out$((6 * 7))"), Say("First reply."), prompt="Task one.")
    second = await harness.run(
        Shell("touch again.txt"),
        Say("Second reply."),
        prompt="The whole task again.",
        follow_up="The check failed.",
        conversation=first.conversation,
    )

    assert second.reply == Reply(summary="Second reply.")
    assert second.conversation == first.conversation
    assert [type(event) for event in second.events] == [ToolCall, ToolResult, Progress]
    for said in ("Task one.", "out42", "First reply.", "The check failed."):
        assert said in second.heard
    assert "The whole task again." not in second.heard
    assert (harness.workspace / "again.txt").exists()


async def test_a_conversation_that_was_never_saved_is_lost(harness):
    with pytest.raises(ConversationLost):
        await harness.run(conversation="0b1c2d3e-4f50-4617-8283-949596979899", follow_up="Go on.")

    assert harness.latest.model.requests == []


async def test_a_killed_turn_is_resumed_or_known_to_be_lost(harness):
    stop = asyncio.get_running_loop().create_future()
    running = asyncio.create_task(harness.run(Shell("true"), Hang(), prompt="Task one.", stop=stop))
    await asyncio.sleep(0)
    while len(harness.latest.model.requests) < 2 and not running.done():
        await asyncio.sleep(0.01)
    stop.set_result("Cancelled.")
    with pytest.raises(Stopped):
        await running
    conversation = harness.latest.conversation
    assert conversation

    try:
        outcome = await harness.run(Say("Back."), conversation=conversation, follow_up="Go on.")
    except ConversationLost:
        outcome = await harness.run(Say("Back."), prompt="Task one.")

    assert outcome.reply == Reply(summary="Back.")
    assert "Task one." in outcome.heard


@pytest.mark.parametrize("named", [False, True], ids=["default model", "named model"])
async def test_a_question_is_kept_for_a_person(harness, named):
    model = NAMED_MODELS[harness.kind] if named else None
    outcome = await harness.run(Ask("Which zone?", ("UTC", "Local")), Say("Waiting."), model=model)

    assert outcome.reply == Reply("Waiting.", questions=("Which zone?\n- UTC\n- Local",))
    assert ANSWER_LATER in outcome.heard


async def test_tools_that_need_the_network_or_a_person_are_not_offered(harness):
    outcome = await harness.run(model=NAMED_MODELS[harness.kind])

    # Claude Code names its rarer tools in a message, one to a line.
    lines = outcome.heard.split("\\n")
    offered = {*offered_tools(outcome.model.requests[-1].body), *lines}
    assert offered & {"NotebookEdit", "exec_command"}
    assert not offered & {"WebSearch", "WebFetch", "EnterPlanMode", "web_search", "create_goal"}
