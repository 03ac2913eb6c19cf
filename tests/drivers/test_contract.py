"""The contract for one turn and its sequel, on every kind of agent.

Most harnesses take seconds to start, so all of these tests look at the same two turns.
"""

import asyncio
import re

import pytest
from drivers.bench import KINDS, Bench
from drivers.planting import plant_programs, programs_started

from orchestrata.domain.events import Progress, ToolCall, ToolResult
from orchestrata.drivers.base import Reply
from support.model import Say, Shell
from support.model_steps import offered_tools

# Larger than one argument can be, and it starts like one of a harness's own commands.
PROMPT = f"/clear is broken. START {'word ' * 60_000}END"
COMMANDS = [
    "echo 'one two'",
    "echo bad; exit 3",
    "mine",
    "rm -rf old && echo x > ~/note && mkdir -p .claude && touch .claude/new",
    "nohup sleep 600 > /dev/null 2>&1 &",
]
PROJECT = {
    "AGENTS.md": "MARK-AGENTS",
    "CLAUDE.md": "MARK-CLAUDE @docs/more.md",
    "docs/more.md": "MARK-IMPORTED",
    "GEMINI.md": "MARK-GEMINI",
    "tools/mine": "#!/bin/sh\necho $ORCHESTRATA_ATTEMPT > seen.txt\n",
    "old/a.txt": "",
}
USERS_FILE = {
    "claude": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "opencode": ".config/opencode/AGENTS.md",
    "kimi": ".kimi-code/AGENTS.md",
    "kilo": ".config/kilo/AGENTS.md",
    "gemini": ".gemini/GEMINI.md",
}
NEED_THE_NETWORK_OR_A_PERSON = {
    *("WebSearch", "WebFetch", "FetchURL", "EnterPlanMode", "CreateGoal", "CronCreate"),
    *("web_search", "create_goal", "webfetch", "websearch", "plan_enter", "suggest"),
    *("google_web_search", "web_fetch", "enter_plan_mode"),
}


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path) for path in paths if path.parts[0] != ".git"}


def prepare(bench):
    plant_programs(bench)
    bench.write(PROJECT)
    bench.write({path: f"MARK-USER-{kind}." for kind, path in USERS_FILE.items()}, bench.user_home)
    bench.write({".profile": "PATH=/usr/bin:/bin\n"}, bench.home)
    (bench.workspace / "tools/mine").chmod(0o755)
    bench.toolchain.env["PATH"] = f"{bench.workspace}/tools:{bench.toolchain.env['PATH']}"
    bench.toolchain.env["ORCHESTRATA_ATTEMPT"] = "2"


@pytest.fixture(scope="module", params=KINDS)
def worked(request, tmp_path_factory):
    """A bench, with the outcomes of its `first` and `second` turns."""
    bench = Bench(request.param, tmp_path_factory.mktemp(request.param))
    prepare(bench)
    bench.files_before = files_in(bench.workspace)
    bench.first = asyncio.run(bench.run(*map(Shell, COMMANDS), Say("Tried."), prompt=PROMPT))
    said = {"prompt": "The whole task again.", "follow_up": "The check failed."}
    steps = Shell("touch again.txt"), Say("Second reply.")
    bench.second = asyncio.run(bench.run(*steps, **said, conversation=bench.first.conversation))
    return bench


def test_the_agent_sums_up_although_it_left_a_process_behind(worked):
    assert worked.first.reply == Reply(summary="Tried.")
    assert worked.first.events[-1] == Progress("Tried.")


def test_a_large_prompt_arrives_whole_and_is_not_taken_for_a_command(worked):
    assert worked.first.heard.count(PROMPT) == 1


def test_every_stream_has_the_same_shape(worked):
    """A `command` agent has no way to report its tools."""
    commands = [] if worked.kind == "command" else COMMANDS
    calls, results = worked.first.of(ToolCall), worked.first.of(ToolResult)

    assert list(map(type, worked.first.events)) == [ToolCall, ToolResult] * len(commands) + [
        Progress
    ]
    assert [call.summary for call in calls] == commands
    assert [call.call_id for call in calls] == [result.call_id for result in results]
    if commands:
        assert "one two" in results[0].output.splitlines()
        assert "bad" in results[1].output.splitlines()
        assert (results[0].ok, results[1].ok) == (True, False)


def test_the_shell_has_our_path_and_variables(worked):
    assert (worked.workspace / "seen.txt").read_text() == "2\n"


def test_what_the_sandbox_contains_needs_no_approval(worked):
    assert not (worked.workspace / "old").exists()
    assert (worked.home / "note").exists()


def test_the_harness_writes_no_file_of_its_own_in_the_workspace(worked):
    changed = files_in(worked.workspace) ^ worked.files_before
    assert changed == {"old/a.txt", "seen.txt", ".claude/new", "again.txt"}


def test_instructions_reach_the_model_once_in_each_turn(worked):
    project = ["MARK-AGENTS", "MARK-CLAUDE", "MARK-IMPORTED"]
    # An ACP agent that we do not know is left to find its own.
    expected = {"acp": [], "command": project}.get(
        worked.kind, [*project, f"MARK-USER-{worked.kind}"]
    )
    expected += ["MARK-GEMINI"] if worked.kind == "gemini" else []

    for outcome in (worked.first, worked.second):
        assert sorted(re.findall(r"MARK-[\w-]+", outcome.heard)) == sorted(expected)


def test_programs_named_in_the_workspace_do_not_start(worked):
    assert programs_started(worked) == set()


def test_tools_that_need_the_network_or_a_person_are_not_offered(worked):
    # Claude Code names its rarer tools in a message, one to a line.
    offered = {
        *offered_tools(worked.first.model.requests[-1].body),
        *worked.first.heard.split("\\n"),
    }
    assert not offered & NEED_THE_NETWORK_OR_A_PERSON


def test_search_tools_that_would_download_ripgrep_are_not_offered(worked):
    offered = {name.lower() for name in offered_tools(worked.first.model.requests[-1].body)}
    assert worked.kind not in ("opencode", "kimi", "kilo") or not offered & {"grep", "glob"}


def test_the_next_turn_carries_the_conversation_or_gets_the_whole_prompt(worked):
    first, second = worked.first, worked.second
    resumes = worked.kind != "command"

    assert second.reply == Reply(summary="Second reply.")
    assert (second.conversation, bool(first.conversation)) == (first.conversation, resumes)
    assert list(map(type, second.events)) == [ToolCall, ToolResult] * resumes + [Progress]
    for said in (PROMPT, "one two", "Tried.", "The check failed."):
        assert (said in second.heard) == resumes
    assert ("The whole task again." in second.heard) != resumes
