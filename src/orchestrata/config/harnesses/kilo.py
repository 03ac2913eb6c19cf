"""Kilo, which is built on OpenCode."""

from msgspec.structs import replace

from orchestrata.config.harness import Harness, Vendor
from orchestrata.config.harnesses.opencode import ITS_OWN_CHOICE, LOGIN_HOSTS, launch_as
from orchestrata.config.launch import MODEL_RETRIES, Launch, Turn

# Kilo starts the MCP servers that these name, even with its project settings off.
_SERVERS = (".kilo/mcp.json*", ".kilocode/mcp.json*")
# It always asks before it edits these. A subagent's request never reaches us, and would hang.
_PROTECTED = ("AGENTS.md", "kilo.json*", "opencode.json*", "*.kilo/*", "*.kilocode/*")
_ENV = {
    "KILO_NO_DAEMON": "1",
    "KILO_TELEMETRY_LEVEL": "off",
    "KILO_SESSION_RETRY_LIMIT": str(MODEL_RETRIES),
    **{f"KILO_DISABLE_{part}": "1" for part in ("PRESENCE", "SESSION_INGEST", "CODEBASE_INDEXING")},
}


def launch(turn: Turn) -> Launch:
    subagent = {"permission": {"edit": dict.fromkeys(_PROTECTED, "deny")}}
    shared = launch_as(turn, "kilo", {"general": subagent})
    env = _ENV | ({} if turn.shell == "free" else {"KILO_DISABLE_SKILL_SHELL": "1"})
    return replace(shared, env=shared.env | env, hidden=dict.fromkeys(_SERVERS, b""))


HARNESS = Harness(
    title="Kilo",
    package="@kilocode/cli",
    tested="7.7.7",
    apis=("anthropic", "openai"),
    provider="anthropic",
    models=ITS_OWN_CHOICE,
    rank=5,
    launch=launch,
    own_variables=("KILO_",),
    saves_as_it_goes=True,
    command_in=None,
    vendor=Vendor(
        arguments=("auth", "login"),
        credentials=".local/share/kilo/auth.json",
        hosts={"kilo": ("api.kilo.ai",), **LOGIN_HOSTS},
        advice="Choose Kilo's own account, or a ChatGPT or GitHub Copilot subscription.",
    ),
)
