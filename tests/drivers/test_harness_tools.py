"""What only one of the real harnesses does."""

from orchestrata.domain.events import ToolCall, ToolResult
from orchestrata.drivers.base import Reply
from orchestrata.drivers.codex import MAX_INPUT, MESSAGE_FILE
from support.model import Call, Say, Shell


async def test_claude_edits_with_its_own_tools(claude):
    path = str(claude.workspace / "a.txt")

    outcome = await claude.run(Call("Write", {"file_path": path, "content": "hi\n"}))

    assert (claude.workspace / "a.txt").read_text() == "hi\n"
    assert [(call.tool, call.summary) for call in outcome.of(ToolCall)] == [("Write", path)]


async def test_claudes_subagent_finishes_before_the_turn_does(claude):
    outcome = await claude.run(
        Call("Agent", {"description": "Help", "prompt": "Write a.txt."}),
        Shell("sleep 0.3; touch a.txt"),
        Say("The subagent is done."),
        Say("All done."),
    )

    assert (claude.workspace / "a.txt").exists()
    assert outcome.reply == Reply(summary="All done.")
    assert "The subagent is done." in outcome.of(ToolResult)[-1].output


async def test_claude_is_not_offered_background_tasks(claude):
    outcome = await claude.run()

    tools = {tool["name"]: tool for tool in outcome.model.requests[-1].body["tools"]}
    for name in ("Bash", "Agent"):
        assert "run_in_background" not in tools[name]["input_schema"]["properties"]


async def test_codex_edits_with_a_patch(codex):
    patch = "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** End Patch"

    outcome = await codex.run(Call("exec", f"await tools.apply_patch({patch!r});"))

    assert (codex.workspace / "a.txt").read_text() == "hi\n"
    [call], [result] = outcome.of(ToolCall), outcome.of(ToolResult)
    assert (call.tool, call.summary) == ("apply_patch", str(codex.workspace / "a.txt"))
    assert result == ToolResult(call.call_id, True, "hi\n")


async def test_codexs_subagent_finishes_before_the_turn_does(codex):
    spawn = Call("spawn_agent", {"task_name": "helper", "message": "Help."})

    # The two agents race for these steps, and either may get the command.
    outcome = await codex.run(spawn, Say("Done."), Shell("sleep 0.3; touch a.txt"))

    assert (codex.workspace / "a.txt").exists()
    assert outcome.reply == Reply(summary="Done.")


async def test_a_prompt_beyond_codexs_limit_is_handed_over_as_a_file(codex):
    prompt = "x" * (MAX_INPUT + 1)

    outcome = await codex.run(Shell(f"cat {MESSAGE_FILE} > a.txt"), prompt=prompt)

    assert str(MESSAGE_FILE) in outcome.model.requests[0].text
    assert (codex.workspace / "a.txt").read_text() == prompt
