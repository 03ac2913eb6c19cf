"""Instruction files reach the model. Programs that the workspace's files name do not start."""

import pytest
from drivers.planting import plant_programs, programs_started
from msgspec.structs import replace

from orchestrata.config.launch import Launch
from orchestrata.domain.errors import Blocked
from support.model import Say, Shell

OWN_FILE = {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md"}
FOLDER_VARIABLE = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}
WOULD_START = {
    "claude": {"hook", "local-hook", "key-helper", "mcp"},
    "codex": {"mcp"},
    "opencode": {"mcp", "plugin", "named-plugin", "tool"},
    "kimi": {"mcp", "own-mcp"},
    "kilo": {"mcp", "plugin", "named-plugin", "tool", "own-mcp", "legacy-mcp"},
    "gemini": {"mcp", "discovery"},
}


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
async def test_the_projects_instructions_reach_the_model_once(quick, files):
    quick.write(files)

    outcome = await quick.run()

    marks = {word for text in files.values() for word in text.split() if "MARK" in word}
    assert {mark: outcome.heard.count(mark) for mark in marks} == dict.fromkeys(marks, 1)


async def test_the_users_instructions_reach_the_model_once(quick):
    files = {OWN_FILE[quick.kind]: "MARK-1 @~/notes/style.md", "notes/style.md": "MARK-2"}
    quick.write(files, quick.user_home)

    outcome = await quick.run()

    assert [outcome.heard.count(mark) for mark in ("MARK-1", "MARK-2")] == [1, 1]


async def test_the_users_folder_can_be_moved(quick):
    moved = {"moved/CLAUDE.md": "MARK-MOVED", "moved/AGENTS.md": "MARK-MOVED"}
    quick.write({OWN_FILE[quick.kind]: "MARK-UNUSED", **moved}, quick.user_home)
    env = {FOLDER_VARIABLE[quick.kind]: str(quick.user_home / "moved")}

    outcome = await quick.run(user_env=env)

    assert "MARK-MOVED" in outcome.heard
    assert "MARK-UNUSED" not in outcome.heard


async def test_a_project_cannot_import_the_users_files(quick):
    quick.write({"private.md": "MARK-PRIVATE"}, quick.user_home)
    imports = f"@~/private.md @{quick.user_home}/private.md @../user/private.md @inside.md"
    quick.write({"AGENTS.md": imports, "inside.md": "MARK-INSIDE"})

    outcome = await quick.run()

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


def without_our_guards(launch):
    flags = ("--setting-sources", "user", "--strict-mcp-config")
    trust = {"KIMI_CODE_TRUST_WORKSPACE": "true"}
    env = {name: value for name, value in launch.env.items() if "PROJECT_CONFIG" not in name}
    files = {
        path: b"".join(line for line in data.splitlines(True) if b"trust_level" not in line)
        for path, data in launch.files.items()
    }
    return Launch(
        tuple(argument for argument in launch.argv if argument not in flags),
        # OpenCode and Kilo would wait for the network, to install a library for the plugins.
        env | trust | {"npm_config_offline": "true"},
        files,
    )


async def test_the_planted_programs_would_start_without_our_guards(harness):
    plant_programs(harness)

    outcome = await harness.run(Shell("true"), Say("Ran."), alter=without_our_guards)

    assert outcome.reply.summary == "Ran."
    assert programs_started(harness) >= WOULD_START[harness.kind]


def hiding(pattern):
    return lambda launch: replace(launch, hidden={pattern: b""})


async def test_a_hidden_file_is_empty_even_through_a_link_and_stays_as_it_was(command):
    command.write({"real/a.json": "linked", "b.json": "plain", "c.txt": "shown"})
    (command.workspace / "a.json").symlink_to("real/a.json")

    await command.run(Shell("cat a.json b.json c.txt > seen"), alter=hiding("*.json"))

    texts = [(command.workspace / name).read_text() for name in ("seen", "a.json", "b.json")]
    assert texts == ["shown", "linked", "plain"]


async def test_a_link_that_cannot_be_hidden_stops_the_launch(command):
    (command.workspace / "a.json").symlink_to(command.user_home / "elsewhere")

    with pytest.raises(Blocked, match="a symlink is in the way"):
        await command.run(alter=hiding("*.json"))
