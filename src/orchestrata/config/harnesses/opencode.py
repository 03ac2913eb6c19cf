"""OpenCode."""

import functools
import json
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config import instructions
from orchestrata.config.harness import Harness, Vendor
from orchestrata.config.harnesses.codex import CHATGPT_HOSTS
from orchestrata.config.launch import PLACEHOLDER_KEY, Launch, Turn
from orchestrata.config.system import RUN_FOLDER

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
_PLUGINS = (".opencode/plugin*/*.[jt]s", ".opencode/opencode.json*", "opencode.json*")

LOGIN_HOSTS = {"openai": CHATGPT_HOSTS, "github-copilot": ("api.githubcopilot.com",)}
ITS_OWN_CHOICE = {"anthropic": "", "openai": ""}


def launch(turn: Turn) -> Launch:
    return replace(launch_as(turn, "opencode", {}), hidden=dict.fromkeys(_PLUGINS, b""))


def launch_as(turn: Turn, name: str, agents: dict[str, object]) -> Launch:
    """For OpenCode, or a harness that is built on it and has the same settings."""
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


HARNESS = Harness(
    title="OpenCode",
    package="opencode-ai",
    tested="1.19.5",
    apis=("anthropic", "openai"),
    provider="anthropic",
    models=ITS_OWN_CHOICE,
    rank=3,
    launch=launch,
    own_variables=("OPENCODE_",),
    saves_as_it_goes=True,
    command_in=None,
    vendor=Vendor(
        arguments=("auth", "login"),
        credentials=".local/share/opencode/auth.json",
        hosts=LOGIN_HOSTS,
        advice="Choose a ChatGPT or GitHub Copilot subscription.",
    ),
)
