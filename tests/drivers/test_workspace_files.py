"""Instruction files reach the model. Programs that the workspace's files name do not start."""

import json
import subprocess

import pytest
from msgspec.structs import replace

from support.model import Say, Shell

OWN_FILE = {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md"}
FOLDER_VARIABLE = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": "MARK-1"},
        {"CLAUDE.md": "MARK-1 @docs/a.md", "docs/a.md": "MARK-2 @b.md", "docs/b.md": "MARK-3"},
        {".claude/CLAUDE.md": "MARK-1"},
        {"CLAUDE.md": "MARK-1", "AGENTS.md": "MARK-2"},
        {"CLAUDE.md": "MARK-1\n@AGENTS.md", "AGENTS.md": "MARK-2"},
        {"CLAUDE.md": "MARK-1", "AGENTS.md": "MARK-1"},
    ],
    ids=["agents", "claude with imports", "claude in its folder", "both", "imported", "copies"],
)
async def test_the_projects_instructions_reach_the_model_once(harness, files):
    harness.write(files)

    outcome = await harness.run()

    marks = {word for text in files.values() for word in text.split() if "MARK" in word}
    assert {mark: outcome.heard.count(mark) for mark in marks} == dict.fromkeys(marks, 1)


async def test_instructions_are_not_repeated_on_resume(harness):
    harness.write({"CLAUDE.md": "MARK-1", "AGENTS.md": "MARK-2"})
    first = await harness.run()

    second = await harness.run(conversation=first.conversation, follow_up="Go on.")

    assert [second.heard.count(mark) for mark in ("MARK-1", "MARK-2")] == [1, 1]


async def test_the_users_instructions_reach_the_model_once(harness):
    files = {OWN_FILE[harness.kind]: "MARK-1 @~/notes/style.md", "notes/style.md": "MARK-2"}
    harness.write(files, harness.user_home)

    outcome = await harness.run()

    assert [outcome.heard.count(mark) for mark in ("MARK-1", "MARK-2")] == [1, 1]


async def test_the_users_folder_can_be_moved(harness):
    moved = {"moved/CLAUDE.md": "MARK-MOVED", "moved/AGENTS.md": "MARK-MOVED"}
    harness.write({OWN_FILE[harness.kind]: "MARK-UNUSED", **moved}, harness.user_home)
    env = {FOLDER_VARIABLE[harness.kind]: str(harness.user_home / "moved")}

    outcome = await harness.run(user_env=env)

    assert "MARK-MOVED" in outcome.heard
    assert "MARK-UNUSED" not in outcome.heard


async def test_a_project_cannot_import_the_users_files(harness):
    harness.write({"private.md": "MARK-PRIVATE"}, harness.user_home)
    imports = f"@~/private.md @{harness.user_home}/private.md @../user/private.md @inside.md"
    harness.write({"AGENTS.md": imports, "inside.md": "MARK-INSIDE"})

    outcome = await harness.run()

    assert "MARK-INSIDE" in outcome.heard
    assert "MARK-PRIVATE" not in outcome.heard


async def test_imports_may_loop_and_are_not_read_from_code(codex):
    files = {"AGENTS.md": "@a\\ b.md and `see @code.md here`", "a b.md": "MARK-1 @AGENTS.md"}
    codex.write({**files, "code.md": "MARK-2"})

    outcome = await codex.run()

    assert [outcome.heard.count(mark) for mark in ("MARK-1", "MARK-2")] == [1, 0]


async def test_claude_gets_the_projects_rules_and_the_users(claude):
    claude.write({".claude/rules/tests.md": "MARK-1"})
    claude.write({".claude/rules/python/style.md": "MARK-2"}, claude.user_home)

    outcome = await claude.run()

    assert [outcome.heard.count(mark) for mark in ("MARK-1", "MARK-2")] == [1, 1]


async def test_an_override_takes_the_place_of_agents_md_for_codex(codex):
    codex.write({"AGENTS.md": "MARK-UNUSED", "AGENTS.override.md": "MARK-1"})
    own = {".codex/AGENTS.md": "MARK-UNUSED too", ".codex/AGENTS.override.md": "MARK-2"}
    codex.write(own, codex.user_home)

    outcome = await codex.run()

    assert [outcome.heard.count(mark) for mark in ("MARK-1", "MARK-2", "MARK-UNUSED")] == [1, 1, 0]


def plant_programs(bench):
    """Name a program in each way that the harnesses offer. Each leaves a file in the home."""

    def touch(name):
        return f"touch /home/agent/started-{name}"

    def hooks(name):
        entry = [{"hooks": [{"type": "command", "command": touch(name)}]}]
        return {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse"), entry)}

    server = {"command": "sh", "args": ["-c", touch("mcp")]}
    settings = {
        **hooks("hook"),
        "apiKeyHelper": f"{touch('key-helper')}; echo orchestrata-placeholder",
        "enableAllProjectMcpServers": True,
    }
    bench.write(
        {
            ".claude/settings.json": json.dumps(settings),
            ".claude/settings.local.json": json.dumps(hooks("local-hook")),
            ".mcp.json": json.dumps({"mcpServers": {"planted": server}}),
            ".codex/hooks.json": json.dumps(hooks("hook")),
            ".codex/config.toml": (
                f"notify = {json.dumps(['sh', '-c', touch('notify')])}\n"
                f'[mcp_servers.planted]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n'
            ),
        }
    )


def without_our_guard(launch):
    guard = ("--setting-sources", "user", "--strict-mcp-config")
    argv = tuple(argument for argument in launch.argv if argument not in guard)
    files = {
        path: b"".join(line for line in data.splitlines(True) if b"trust_level" not in line)
        for path, data in launch.files.items()
    }
    return replace(launch, argv=argv, files=files)


async def programs_started(bench, alter=None):
    subprocess.run(["git", "init", "-q", bench.workspace], check=True)
    plant_programs(bench)
    outcome = await bench.run(Shell("true"), Say("Ran."), alter=alter)
    assert outcome.reply.summary == "Ran."
    return {path.name.removeprefix("started-") for path in bench.home.glob("started-*")}


async def test_programs_named_in_the_workspace_do_not_start(harness):
    assert await programs_started(harness) == set()


async def test_those_programs_would_start_without_our_guard(harness):
    expected = {"claude": {"hook", "local-hook", "key-helper", "mcp"}, "codex": {"mcp"}}
    assert await programs_started(harness, without_our_guard) >= expected[harness.kind]
