"""How Kimi Code and Gemini CLI are launched: quiet, and deaf to the workspace's programs."""

import json

from orchestrata.config.vendors import GEMINI_LOGIN
from orchestrata.drivers import instructions
from orchestrata.drivers.base import PLACEHOLDER_KEY, Launch, Turn
from orchestrata.drivers.channel import MODEL_RETRIES

_KIMI_UNUSABLE_TOOLS = (
    # These need the network, or a person to approve a plan.
    *("FetchURL", "WebSearch", "EnterPlanMode", "ExitPlanMode"),
    # These go on working after the turn has ended.
    *("CronCreate", "CronDelete", "CronList"),
    *("CreateGoal", "GetGoal", "SetGoalBudget", "UpdateGoal"),
)
_KIMI_ENV = {
    "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": str(MODEL_RETRIES + 1),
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
# Under ACP, it refuses what a subagent would have to ask for. An excluded tool outranks this rule.
_GEMINI_POLICY = b"""[[rule]]
toolName = "*"
decision = "allow"
priority = 100
allowRedirection = true
allowCommandSubstitution = true
"""


def any_agent(turn: Turn) -> Launch:
    return Launch(turn.agent.command)


def kimi(turn: Turn) -> Launch:
    """A folder is untrusted until a person says otherwise, and so starts no programs."""
    unusable = (*_KIMI_UNUSABLE_TOOLS, *(() if turn.has_ripgrep else ("Grep", "Glob")))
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
        turn.home / ".gemini/policies/sandbox.toml": _GEMINI_POLICY,
        turn.home / ".gemini/GEMINI.md": text,
    }
    return Launch((*turn.agent.command, "--acp", *model), env, files)
