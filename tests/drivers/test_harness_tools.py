"""The harnesses' own tools, which differ from one to the next."""

import pytest
from drivers.bench import Bench, own_calls

from orchestrata.domain.events import ToolCall, ToolResult
from orchestrata.drivers.base import Reply
from orchestrata.drivers.codex import MAX_INPUT, MESSAGE_FILE
from support.model import Call, Say, Shell
from support.model_steps import offered_tools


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


@pytest.mark.parametrize("kind", ["opencode", "kimi", "kilo", "gemini"])
async def test_an_acp_harness_and_its_subagent_edit_with_their_own_tools(kind, tmp_path):
    bench = Bench(kind, tmp_path)
    bench.write({"rg": ""}, bench.user_home)
    (bench.user_home / "rg").chmod(0o755)
    write, start, finish = own_calls(kind, bench.workspace)
    # Kilo asks before it writes AGENTS.md, and loses such a request from a subagent.
    helping = write("AGENTS.md"), write("b.txt"), Shell("rm -rf /tmp/x; echo hi > c.txt")
    steps = start, *helping, finish, write("AGENTS.md"), Say("All done.")

    outcome = await bench.run(*steps, user_env={"PATH": str(bench.user_home)})

    assert outcome.reply == Reply(summary="All done.")
    written = {path.name: path.read_text() for path in bench.workspace.iterdir()}
    assert written == dict.fromkeys(("AGENTS.md", "b.txt", "c.txt"), "hi\n")
    assert "Helped." in outcome.heard
    assert (outcome.of(ToolCall)[-1].tool, outcome.of(ToolResult)[-1].ok) == ("edit", True)
    assert "glob" in map(str.lower, offered_tools(outcome.model.requests[-1].body))
