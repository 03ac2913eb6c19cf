"""How each ACP harness is launched: on the gateway, quiet, and deaf to the workspace's programs."""

import json
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.vendors import GEMINI_LOGIN
from orchestrata.drivers import instructions
from orchestrata.drivers.base import PLACEHOLDER_KEY, Launch, Turn
from orchestrata.drivers.channel import MODEL_RETRIES

_OPENCODE_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "SHARE"),
    # Without this, programs that the workspace's settings name would start.
    "PROJECT_CONFIG",
)
_OPENCODE_SETTINGS = {
    "permission": {
        **dict.fromkeys(("bash", "read", "external_directory", "doom_loop"), "allow"),
        # These need the network, or a person at the screen.
        **dict.fromkeys(("webfetch", "websearch", "plan_enter", "plan_exit", "suggest"), "deny"),
    },
    # A title costs a model call, and snapshots copy the tree for an undo that nobody can ask for.
    "agent": {"title": {"disable": True}},
    "snapshot": False,
}
# OpenCode loads the plugins that these hold or name, even with its project settings off.
_OPENCODE_PLUGINS = (".opencode/plugin*/*.[jt]s", ".opencode/opencode.json*", "opencode.json*")

# Kilo starts the MCP servers that these name, even with its project settings off.
_KILO_SERVERS = (".kilo/mcp.json*", ".kilocode/mcp.json*")
_KILO_ENV = {
    "KILO_NO_DAEMON": "1",
    "KILO_TELEMETRY_LEVEL": "off",
    "KILO_SESSION_RETRY_LIMIT": str(MODEL_RETRIES),
    **{f"KILO_DISABLE_{part}": "1" for part in ("PRESENCE", "SESSION_INGEST", "CODEBASE_INDEXING")},
}

_KIMI_UNUSABLE_TOOLS = (
    # These need the network, or a person to approve a plan.
    *("FetchURL", "WebSearch", "EnterPlanMode", "ExitPlanMode"),
    # These go on working after the turn has ended.
    *("CronCreate", "CronDelete", "CronList"),
    *("CreateGoal", "GetGoal", "SetGoalBudget", "UpdateGoal"),
)
_KIMI_ENV = {
    "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": str(MODEL_RETRIES + 1),
    "KIMI_CODE_TOOLS_DISABLED": ",".join(_KIMI_UNUSABLE_TOOLS),
    "KIMI_DISABLE_TELEMETRY": "1",
    "KIMI_CODE_NO_AUTO_UPDATE": "1",
    "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
    "KIMI_CODE_MODEL_CATALOG_REFRESH_INTERVAL_MS": "0",
}

_GEMINI_SETTINGS: dict[str, object] = {
    "general": {"enableAutoUpdate": False, "maxAttempts": MODEL_RETRIES + 1},
    "privacy": {"usageStatisticsEnabled": False},
    "tools": {"exclude": ["google_web_search", "web_fetch", "enter_plan_mode"]},
}


def any_agent(turn: Turn) -> Launch:
    return Launch(turn.agent.command)


def opencode(turn: Turn) -> Launch:
    return replace(_opencode_family(turn, "opencode"), hidden=_OPENCODE_PLUGINS)


def kilo(turn: Turn) -> Launch:
    launch = _opencode_family(turn, "kilo")
    return replace(launch, env=launch.env | _KILO_ENV, hidden=_KILO_SERVERS)


def kimi(turn: Turn) -> Launch:
    """A folder is untrusted until a person says otherwise, and so starts no programs."""
    env = {"KIMI_MODEL_NAME": turn.agent.model or ""} if turn.model_url else {}
    if turn.model_url:
        api = "kimi" if turn.agent.provider == "moonshot" else str(turn.api)
        env |= {"KIMI_MODEL_API_KEY": PLACEHOLDER_KEY, "KIMI_MODEL_PROVIDER_TYPE": api}
        env |= {"KIMI_MODEL_BASE_URL": turn.model_url}
    theirs = instructions.user_folder(turn, "KIMI_CODE_HOME", ".kimi-code")
    loaded_by_itself = map(turn.project_file, ("AGENTS.md", ".kimi-code/AGENTS.md"))
    text = instructions.render(
        instructions.user_files(turn, theirs / "AGENTS.md")
        | instructions.user_files(turn, turn.user_home / ".agents/AGENTS.md"),
        instructions.shared_files(turn),
        known=[text.strip() for text in loaded_by_itself if text],
    )
    files = {turn.home / ".kimi-code/AGENTS.md": text}
    return Launch((*turn.agent.command, "acp"), _KIMI_ENV | env, files)


def gemini(turn: Turn) -> Launch:
    """It skips an untrusted project's instructions, so they go in with the user's."""
    model = [f"--model={turn.agent.model}"] if turn.agent.model else []
    # It would start itself a second time, only to raise Node's limit on memory.
    env = {"GEMINI_CLI_NO_RELAUNCH": "true"}
    if turn.model_url:
        env |= {"GEMINI_API_KEY": PLACEHOLDER_KEY, "GOOGLE_GEMINI_BASE_URL": turn.model_url}
    auth = {"selectedType": "gemini-api-key" if turn.model_url else GEMINI_LOGIN}
    # In a trusted folder, programs that the workspace's settings name would start.
    settings = _GEMINI_SETTINGS | {"security": {"auth": auth, "folderTrust": {"enabled": True}}}
    theirs = instructions.user_folder(turn, "GEMINI_CLI_HOME", "") / ".gemini"
    text = instructions.render(
        instructions.user_files(turn, theirs / "GEMINI.md"),
        instructions.project_files(turn, "GEMINI.md") | instructions.shared_files(turn),
    )
    files = {
        turn.home / ".gemini/settings.json": json.dumps(settings).encode(),
        turn.home / ".gemini/GEMINI.md": text,
    }
    return Launch((*turn.agent.command, "--acp", *model), env, files)


def _opencode_family(turn: Turn, name: str) -> Launch:
    """Kilo is built on OpenCode, and has the same settings under its own name."""
    variables = {
        "CONFIG_CONTENT": json.dumps(_OPENCODE_SETTINGS | _opencode_model(turn)),
        "ENABLE_QUESTION_TOOL": "1",
        **{f"DISABLE_{part}": "1" for part in _OPENCODE_OFF},
        # These are what use a login.
        **({"DISABLE_DEFAULT_PLUGINS": "1"} if turn.model_url else {}),
    }
    env = {f"{name.upper()}_{key}": value for key, value in variables.items()}
    theirs = instructions.user_folder(turn, "XDG_CONFIG_HOME", ".config") / name
    text = instructions.render(
        instructions.user_files(turn, theirs / "AGENTS.md", turn.user_home / ".claude/CLAUDE.md"),
        instructions.shared_files(turn),
    )
    ours = turn.home / ".config" / name
    files: dict[Path, bytes] = {
        ours / "AGENTS.md": text,
        # It installs a library for plugins into this folder. The agent's own npm stays online.
        ours / ".npmrc": b"offline=true\n",
    }
    return Launch((*turn.agent.command, "acp"), env, files)


def _opencode_model(turn: Turn) -> dict[str, object]:
    """The harness knows the two vendors' models by their providers' names, and picks a default."""
    if turn.model_url is None:
        # Left to itself, it would prefer its maker's free models to the subscription.
        model = turn.agent.model
        named = model if not model or "/" in model else f"{turn.login_entries[0]}/{model}"
        return {"enabled_providers": turn.login_entries, **({"model": named} if named else {})}
    options = {"baseURL": turn.model_url, "apiKey": PLACEHOLDER_KEY}
    if turn.api == "anthropic":
        name, library = "anthropic", "anthropic"
        options["baseURL"] += "/v1"
    elif turn.agent.provider == "openai":
        name, library = "openai", "openai"
    else:
        name, library = "gateway", "openai-compatible"
    model = turn.agent.model
    models: dict[str, object] = {model: {}} if model else {}
    return {
        "enabled_providers": [name],
        "provider": {name: {"npm": f"@ai-sdk/{library}", "options": options, "models": models}},
        **({"model": f"{name}/{model}"} if model else {}),
    }
