"""Claude Code."""

import json
from pathlib import Path

from orchestrata.config import instructions
from orchestrata.config.harness import Harness, Vendor
from orchestrata.config.launch import (
    MCP_NAME,
    MCP_TIMEOUT_MS,
    MODEL_RETRIES,
    PLACEHOLDER_KEY,
    Launch,
    Turn,
)

SHELL_TOOLS = ("Bash", "PowerShell")
_UNUSABLE_TOOLS = (
    # These need the network, or a person to approve a plan.
    *("WebSearch", "WebFetch", "EnterPlanMode", "ExitPlanMode"),
    # These would move the work out of the tree that we collect.
    *("EnterWorktree", "ExitWorktree"),
    # These go on working after the turn has ended.
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor", "Workflow"),
)
_FLAGS = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--permission-prompt-tool", "stdio", "--permission-mode", "default"),
    # Without these, programs that the workspace's settings name would start.
    *("--setting-sources", "user", "--strict-mcp-config"),
)
_ENV = {
    "CLAUDE_CODE_MAX_RETRIES": str(MODEL_RETRIES),
    # With `--add-dir`, this loads the project's instructions, which `--setting-sources` drops.
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
    # A result can come while background tasks still run, and nothing tells a test run that is
    # worth the wait from a server that never ends. In the foreground, a result is the end.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}
# A rule that asks outranks any that allows. Hooks and skills would run commands without asking.
_GUARD = {
    "permissions": {"ask": SHELL_TOOLS},
    "disableAllHooks": True,
    "disableSkillShellExecution": True,
}


def launch(turn: Turn) -> Launch:
    off = (*_UNUSABLE_TOOLS, *(SHELL_TOOLS if turn.shell == "none" else ()))
    argv = [*turn.agent.command, *_FLAGS, f"--disallowed-tools={','.join(off)}"]
    argv.append(f"--add-dir={turn.cwd}")
    if turn.agent.model:
        argv.append(f"--model={turn.agent.model}")
    if turn.conversation:
        argv.append(f"--resume={turn.conversation}")
    if turn.mcp:
        # Without `alwaysLoad`, the model would have to search for the tools.
        server = {"command": turn.mcp, "alwaysLoad": True, "timeout": MCP_TIMEOUT_MS}
        argv.append(f"--mcp-config={json.dumps({'mcpServers': {MCP_NAME: server}})}")
    env, files = dict(_ENV), _instruction_files(turn)
    if turn.model_url:
        env |= {"ANTHROPIC_API_KEY": PLACEHOLDER_KEY, "ANTHROPIC_BASE_URL": turn.model_url}
    if turn.shell != "free":
        argv.append(f"--settings={json.dumps(_GUARD)}")
        # It would take up a change to this file while it runs.
        files[turn.home / ".claude/settings.json"] = b"{}"
    return Launch(tuple(argv), env, files, kept=(".claude/projects",))


def _instruction_files(turn: Turn) -> dict[Path, bytes]:
    """The user's own files, and the project's `AGENTS.md`, which `--add-dir` does not load."""
    theirs = instructions.user_folder(turn, "CLAUDE_CONFIG_DIR", ".claude")
    ours = turn.home / ".claude"
    memory = instructions.render(
        instructions.user_files(turn, theirs / "CLAUDE.md"),
        instructions.project_files(turn, "AGENTS.md"),
        known=instructions.claude_files(turn).values(),
    )
    rules = {
        ours / path.relative_to(theirs): text.encode()
        for path in theirs.glob("rules/**/*.md")
        if (text := instructions.host_text(path))
    }
    return {ours / "CLAUDE.md": memory, **rules}


HARNESS = Harness(
    title="Claude Code",
    package="@anthropic-ai/claude-code",
    tested="2.1.358",
    apis=("anthropic",),
    provider="anthropic",
    rank=1,
    launch=launch,
    own_variables=("ANTHROPIC_", "CLAUDE"),
    folder_variable="CLAUDE_CONFIG_DIR",
    vendor=Vendor(
        arguments=("auth", "login"),
        credentials=".claude/.credentials.json",
        hosts={"claudeAiOauth": ("api.anthropic.com", "platform.claude.com")},
    ),
)
