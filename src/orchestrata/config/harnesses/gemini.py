"""Gemini CLI."""

import json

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

_LOGIN = "oauth-personal"
_UNUSABLE_TOOLS = ("google_web_search", "web_fetch", "enter_plan_mode", "ask_user")
_SETTINGS: dict[str, object] = {
    "general": {"enableAutoUpdate": False, "maxAttempts": MODEL_RETRIES + 1},
    "privacy": {"usageStatisticsEnabled": False},
    "advanced": {"ignoreLocalEnv": True},
    "hooksConfig": {"enabled": False},
}
# It starts no MCP server in an untrusted folder. In a trusted one, these could start programs.
_HIDDEN = {
    ".gemini/settings.json": b"{}",
    **dict.fromkeys((".gemini/.env", ".gemini/agents/*.md", ".gemini/policies/*.toml"), b""),
}
# Under ACP, a subagent that has to ask waits for ever. An excluded tool outranks this rule.
_POLICY = b"""[[rule]]
toolName = "*"
decision = "allow"
priority = 100
allowRedirection = true
allowCommandSubstitution = true
"""
# Under a rule with no pattern, it would not ask before a command that it thinks safe.
_ASKS = b"""[[rule]]
toolName = "run_shell_command"
argsPattern = "."
decision = "ask_user"
priority = 200

[[rule]]
toolName = "run_shell_command"
subagent = "generalist"
decision = "deny"
denyMessage = "Only the main agent may run commands."
priority = 300
"""


def launch(turn: Turn) -> Launch:
    model = [f"--model={turn.agent.model}"] if turn.agent.model else []
    # It would start itself a second time, only to raise Node's limit on memory.
    env = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    if turn.model_url:
        env |= {"GEMINI_API_KEY": PLACEHOLDER_KEY, "GOOGLE_GEMINI_BASE_URL": turn.model_url}
    auth = {"selectedType": "gemini-api-key" if turn.model_url else _LOGIN}
    off = (*_UNUSABLE_TOOLS, *(("run_shell_command",) if turn.shell == "none" else ()))
    settings = _SETTINGS | {"security": {"auth": auth}, "tools": {"exclude": off}}
    if turn.mcp:
        settings["mcpServers"] = {MCP_NAME: {"command": turn.mcp, "timeout": MCP_TIMEOUT_MS}}
    policy = _POLICY + (b"" if turn.shell == "free" else _ASKS)
    theirs = instructions.user_folder(turn, "GEMINI_CLI_HOME", "") / ".gemini"
    text = instructions.render(
        instructions.user_files(turn, theirs / "GEMINI.md"),
        instructions.shared_files(turn),
        known=instructions.project_files(turn, "GEMINI.md").values(),
    )
    files = {
        turn.home / ".gemini/settings.json": json.dumps(settings).encode(),
        turn.home / ".gemini/policies/sandbox.toml": policy,
        turn.home / ".gemini/GEMINI.md": text,
    }
    # Else it asks before a command that it thinks dangerous, whatever the rules say.
    mode = "yolo" if turn.shell == "free" else "default"
    # Only with `--debug` does a command's result say that it failed.
    argv = (*turn.agent.command, "--acp", "--debug", f"--approval-mode={mode}", *model)
    return Launch(argv, env, files, _HIDDEN, kept=(".gemini/tmp", ".gemini/projects.json"))


HARNESS = Harness(
    title="Gemini CLI",
    package="@google/gemini-cli",
    tested="0.72.0",
    apis=("gemini",),
    provider="gemini",
    rank=6,
    launch=launch,
    own_variables=("GEMINI_",),
    folder_variable="GEMINI_CLI_HOME",
    saves_as_it_goes=True,
    mcp_in_settings=True,
    vendor=Vendor(
        arguments=(),
        credentials=".gemini/oauth_creds.json",
        hosts={"refresh_token": ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com")},
        before={
            ".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": _LOGIN}}})
        },
        settings=(".gemini/google_accounts.json",),
        advice="Gemini CLI signs in as it starts. Once it has, type /quit.",
    ),
)
