"""Kimi Code."""

import json

from orchestrata.config import instructions
from orchestrata.config.harness import Harness, Permission, Vendor
from orchestrata.config.launch import (
    MCP_NAME,
    MCP_TIMEOUT_MS,
    MODEL_RETRIES,
    PLACEHOLDER_KEY,
    Launch,
    Turn,
)

_UNUSABLE_TOOLS = (
    # These need the network, or a person to approve a plan.
    *("FetchURL", "WebSearch", "EnterPlanMode", "ExitPlanMode"),
    # It takes only one of its own options as the answer.
    "AskUserQuestion",
    # These go on working after the turn has ended.
    *("CronCreate", "CronDelete", "CronList"),
    *("CreateGoal", "GetGoal", "SetGoalBudget", "UpdateGoal"),
)
_ENV = {
    "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": str(MODEL_RETRIES + 1),
    # After 2 seconds it would call the model without our tools.
    "KIMI_MCP_STARTUP_WAIT_MS": "30000",
    "KIMI_DISABLE_TELEMETRY": "1",
    "KIMI_CODE_NO_AUTO_UPDATE": "1",
    "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
    "KIMI_CODE_MODEL_CATALOG_REFRESH_INTERVAL_MS": "0",
}
_LOGIN_HOSTS = ("api.kimi.com", "auth.kimi.com", "api.kimi.ai", "auth.kimi.ai")
_SETTINGS = ".kimi-code/config.toml"
_ASKS = '\n[[permission.rules]]\ndecision = "ask"\npattern = "Bash"\n'


def launch(turn: Turn) -> Launch:
    """Kimi Code distrusts a new folder by default, and so starts none of its programs."""
    unusable = (*_UNUSABLE_TOOLS, *(() if turn.has_ripgrep else ("Grep", "Glob")))
    unusable += ("Bash",) if turn.shell == "none" else ()
    env = {"KIMI_CODE_TOOLS_DISABLED": ",".join(unusable)}
    if turn.model_url:
        api = "kimi" if turn.agent.provider == "moonshot" else str(turn.api)
        env |= {"KIMI_MODEL_API_KEY": PLACEHOLDER_KEY, "KIMI_MODEL_PROVIDER_TYPE": api}
        env |= {"KIMI_MODEL_BASE_URL": turn.model_url, "KIMI_MODEL_NAME": turn.agent.model or ""}
    theirs = instructions.user_folder(turn, "KIMI_CODE_HOME", ".kimi-code")
    loaded_by_itself = map(turn.project_file, ("AGENTS.md", ".kimi-code/AGENTS.md"))
    text = instructions.render(
        instructions.user_files(turn, theirs / "AGENTS.md")
        | instructions.user_files(turn, turn.user_home / ".agents/AGENTS.md"),
        instructions.shared_files(turn),
        known=[text.strip() for text in loaded_by_itself if text],
    )
    server = {"command": turn.mcp, "deferred": False, "toolTimeoutMs": MCP_TIMEOUT_MS}
    servers = {"mcpServers": {MCP_NAME: server} if turn.mcp else {}}
    files = {
        turn.home / ".kimi-code/AGENTS.md": text,
        turn.home / ".kimi-code/mcp.json": json.dumps(servers).encode(),
    }
    if turn.shell != "free":
        settings = turn.login_settings.get(_SETTINGS, "") + _ASKS
        files[turn.home / _SETTINGS] = settings.encode()
    # Nothing is kept, since a saved conversation holds approvals that outrank our rule.
    return Launch((*turn.agent.command, "acp"), _ENV | env, files)


def command_in(asked: Permission) -> str | None:
    return next(iter(asked.texts), "") if asked.title == "Bash" else None


HARNESS = Harness(
    title="Kimi Code",
    package="@moonshot-ai/kimi-code",
    tested="2.11.1",
    apis=("anthropic", "openai"),
    provider="moonshot",
    models={"moonshot": "kimi-k2.7-code"},
    rank=4,
    launch=launch,
    own_variables=("KIMI_",),
    folder_variable="KIMI_CODE_HOME",
    mcp_in_settings=True,
    command_in=command_in,
    model_is_an_option=True,
    vendor=Vendor(
        arguments=("login",),
        credentials=".kimi-code/credentials/*.json",
        hosts={"refresh_token": _LOGIN_HOSTS},
        settings=(".kimi-code/config.toml",),
    ),
)
