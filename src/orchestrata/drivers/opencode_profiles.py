"""How OpenCode and Kilo are launched. Kilo is built on OpenCode, and has the same settings."""

import functools
import json
from pathlib import Path

from msgspec.structs import replace

from orchestrata.drivers import instructions
from orchestrata.drivers.base import PLACEHOLDER_KEY, Launch, Turn
from orchestrata.drivers.channel import MODEL_RETRIES
from orchestrata.sandbox.profile import RUN_FOLDER

_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "SHARE"),
    # Without this, programs that the workspace's settings name would start.
    "PROJECT_CONFIG",
)
_GUARD = RUN_FOLDER / "guard.js"
_ALLOWED = ("read", "external_directory", "doom_loop")
# These need the network, or a person at the screen.
_DENIED = ("webfetch", "websearch", "plan_enter", "plan_exit", "suggest", "question")
# OpenCode loads the plugins that these hold or name, even with its project settings off.
_OPENCODE_PLUGINS = (".opencode/plugin*/*.[jt]s", ".opencode/opencode.json*", "opencode.json*")

# Kilo starts the MCP servers that these name, even with its project settings off.
_KILO_SERVERS = (".kilo/mcp.json*", ".kilocode/mcp.json*")
# It always asks before it edits these. A subagent's request never reaches us, and would hang.
_KILO_PROTECTED = ("AGENTS.md", "kilo.json*", "opencode.json*", "*.kilo/*", "*.kilocode/*")
_KILO_ENV = {
    "KILO_NO_DAEMON": "1",
    "KILO_TELEMETRY_LEVEL": "off",
    "KILO_SESSION_RETRY_LIMIT": str(MODEL_RETRIES),
    **{f"KILO_DISABLE_{part}": "1" for part in ("PRESENCE", "SESSION_INGEST", "CODEBASE_INDEXING")},
}


def opencode(turn: Turn) -> Launch:
    return replace(_launch(turn, "opencode", {}), hidden=dict.fromkeys(_OPENCODE_PLUGINS, b""))


def kilo(turn: Turn) -> Launch:
    subagent = {"permission": {"edit": dict.fromkeys(_KILO_PROTECTED, "deny")}}
    launch = _launch(turn, "kilo", {"general": subagent})
    env = _KILO_ENV | ({} if turn.shell == "free" else {"KILO_DISABLE_SKILL_SHELL": "1"})
    return replace(launch, env=launch.env | env, hidden=dict.fromkeys(_KILO_SERVERS, b""))


def _launch(turn: Turn, name: str, agents: dict[str, object]) -> Launch:
    denied = (*_DENIED, *(() if turn.has_ripgrep else ("grep", "glob")))
    permission = dict.fromkeys(_ALLOWED, "allow") | dict.fromkeys(denied, "deny")
    settings = {
        "permission": permission | {"bash": "allow" if turn.shell == "free" else "deny"},
        # A title costs a model call. A snapshot copies the tree, for an undo that nobody can use.
        "agent": {"title": {"disable": True}, **agents},
        "snapshot": False,
        **({} if turn.shell == "free" else _guarded(turn)),
    }
    variables = {
        "CONFIG_CONTENT": json.dumps(settings | _model(turn)),
        **{f"DISABLE_{part}": "1" for part in _OFF},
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
    if turn.shell != "free":
        files[_GUARD] = _plugin()
    return Launch((*turn.agent.command, "acp"), env, files, kept=(f".local/share/{name}/*.db*",))


def _guarded(turn: Turn) -> dict[str, object]:
    """Formatters and language servers would run the workspace's programs after an edit."""
    plugin = (str(_GUARD), {"offersShell": turn.shell == "each"})
    return {"plugin": [plugin], "formatter": False, "lsp": False}


@functools.cache
def _plugin() -> bytes:
    return Path(__file__).with_name("opencode_guard.js").read_bytes()


def _model(turn: Turn) -> dict[str, object]:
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
