"""Codex."""

import json

from orchestrata.config import instructions
from orchestrata.config.harness import Harness, Vendor
from orchestrata.config.launch import (
    MCP_NAME,
    MCP_TIMEOUT_MS,
    MODEL_RETRIES,
    NO_GIT,
    PLACEHOLDER_KEY,
    Launch,
    ShellGuard,
    Turn,
)
from orchestrata.config.system import RUN_FOLDER

# `turn/start` refuses more characters than this, so a longer message is handed over as a file.
MAX_INPUT = 1024 * 1024
MESSAGE_FILE = RUN_FOLDER / "message.md"

CHATGPT_HOSTS = ("chatgpt.com", "auth.openai.com")

_KEY_VARIABLE = "CODEX_PROVIDER_KEY"
# Its databases are slow to create on disk, and it resumes a conversation without them.
_ENV = {_KEY_VARIABLE: PLACEHOLDER_KEY, "CODEX_SQLITE_HOME": "/tmp/codex-state"}
_AGENTS_FILES = ("AGENTS.override.md", "AGENTS.md")
_SETTINGS: dict[str, object] = {
    "model_provider": "gateway",
    "model_providers.gateway.name": "gateway",
    "model_providers.gateway.wire_api": "responses",
    # Each retry of a stream would start the retries of its request over again.
    "model_providers.gateway.request_max_retries": 0,
    "model_providers.gateway.stream_max_retries": MODEL_RETRIES,
    "features.unbounded_connection_retries": False,
    "cli_auth_credentials_store": "file",
    # A login shell resets `PATH`.
    "allow_login_shell": False,
    # By default, its question tool works only in plan mode.
    "features.default_mode_request_user_input": True,
    "suppress_unstable_features_warning": True,
    # A goal starts more turns after the one that we asked for.
    "features.goals": False,
    # These need the network.
    "web_search": "disabled",
    "skills.bundled.enabled": False,
    "features.apps": False,
    "features.plugins": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.metrics_exporter": "none",
    "check_for_update_on_startup": False,
}
_GUARDS: dict[ShellGuard, dict[str, object]] = {
    "free": {},
    "each": {
        "features.hooks": False,
        # Without a terminal, a command has no input that more commands could be written to.
        "features.unified_exec_tty": False,
        "shell_environment_policy.exclude": list(NO_GIT),
    },
    "none": {"features.hooks": False, "features.shell_tool": False},
}


def launch(turn: Turn) -> Launch:
    files = {
        turn.home / ".codex/config.toml": _config(turn),
        turn.home / ".codex/AGENTS.md": _instructions(turn),
    }
    if len(turn.message) > MAX_INPUT:
        files[MESSAGE_FILE] = turn.message.encode()
    # It runs `git status` by itself. The model's commands still have git.
    env = _ENV | ({} if turn.shell == "free" else NO_GIT)
    argv = (*turn.agent.command, *turn.agent.flags, "app-server")
    return Launch(argv, env, files, kept=(".codex/sessions",))


def _config(turn: Turn) -> bytes:
    # With no URL, a provider that wants OpenAI's login is ChatGPT.
    provider: dict[str, object] = {"requires_openai_auth": True}
    if turn.model_url:
        provider = {"base_url": turn.model_url, "env_key": _KEY_VARIABLE}
    settings = {
        **_SETTINGS,
        **{f"model_providers.gateway.{key}": value for key, value in provider.items()},
        **_tools(turn),
        # OpenAI's own models may get a question tool that does not wait, in place of that one.
        "tools.experimental_request_user_input.enabled": "gpt-" not in (turn.agent.model or "gpt-"),
        # In a trusted project, programs that the workspace's settings name would start.
        f"projects.{_toml(str(turn.cwd))}.trust_level": "untrusted",
    }
    return "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items()).encode()


def _tools(turn: Turn) -> dict[str, object]:
    server = {
        "command": turn.mcp,
        "required": True,
        "default_tools_approval_mode": "approve",
        "tool_timeout_sec": MCP_TIMEOUT_MS // 1000,
        "supports_parallel_tool_calls": True,
        # The model would have to search for them, and to poll a script that waits for one.
        "omit_tools_from": ["deferred", "code_mode"],
    }
    settings = {f"mcp_servers.{MCP_NAME}.{key}": value for key, value in server.items()}
    return (settings if turn.mcp else {}) | _GUARDS[turn.shell]


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _instructions(turn: Turn) -> bytes:
    """Codex skips an untrusted project's instructions, so they go in with the user's."""
    folder = instructions.user_folder(turn, "CODEX_HOME", ".codex")
    return instructions.render(
        instructions.user_files(turn, *(folder / name for name in _AGENTS_FILES)),
        instructions.project_files(turn, *_AGENTS_FILES) | instructions.claude_files(turn),
    )


HARNESS = Harness(
    title="Codex",
    package="@openai/codex",
    tested="0.177.4",
    apis=("openai",),
    provider="openai",
    rank=2,
    launch=launch,
    own_variables=("OPENAI_", "CODEX_"),
    folder_variable="CODEX_HOME",
    vendor=Vendor(
        arguments=("login",),
        credentials=".codex/auth.json",
        hosts={"tokens": CHATGPT_HOSTS},
        before={".codex/config.toml": 'cli_auth_credentials_store = "file"\n'},
    ),
)
