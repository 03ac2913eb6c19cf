"""The built-in layer: the harnesses and providers that need no configuration."""

import re

from msgspec import Struct

from orchestrata.config.settings import Agent, AgentKind, Provider, Role, Settings
from orchestrata.domain.usage import Api


class Harness(Struct, frozen=True):
    """`tested` is the version that the tests run, and `provider` is the default one.

    A harness with `models` has a default model only for the providers that are its keys. An empty
    name leaves the choice to the harness.
    """

    title: str
    package: str
    tested: str
    apis: tuple[Api, ...]
    provider: str
    models: dict[str, str] | None = None

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"

    def predates_tests(self, version: str) -> bool:
        versions = (version[:100], self.tested)
        given, tested = (list(map(int, re.findall(r"\d+", each)[:3])) for each in versions)
        return bool(given) and given < tested


_EITHER: tuple[Api, ...] = ("anthropic", "openai")
_ITS_OWN_CHOICE = {"anthropic": "", "openai": ""}

HARNESSES: dict[AgentKind, Harness] = {
    "claude": Harness(
        "Claude Code", "@anthropic-ai/claude-code", "2.1.358", ("anthropic",), "anthropic"
    ),
    "codex": Harness("Codex", "@openai/codex", "0.177.4", ("openai",), "openai"),
    "opencode": Harness("OpenCode", "opencode-ai", "1.19.5", _EITHER, "anthropic", _ITS_OWN_CHOICE),
    "kimi": Harness(
        "Kimi Code",
        "@moonshot-ai/kimi-code",
        "2.11.1",
        _EITHER,
        "moonshot",
        {"moonshot": "kimi-k2.7-code"},
    ),
    "kilo": Harness("Kilo", "@kilocode/cli", "7.7.7", _EITHER, "anthropic", _ITS_OWN_CHOICE),
    "gemini": Harness("Gemini CLI", "@google/gemini-cli", "0.72.0", ("gemini",), "gemini"),
}

BASE_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "moonshot": "KIMI_BASE_URL",
}

ROLES = ("planner", "coder", "reviewer", "evaluator", "router", "summariser")
# What `router` and `summariser` use unless they are assigned a model, by provider.
CHEAP_MODELS = {
    "anthropic": "claude-haiku-4-5",
    "openai": "gpt-5-mini",
    "gemini": "gemini-3.1-flash-lite",
    "openrouter": "openai/gpt-5-mini",
    "moonshot": "kimi-k2.6",
}


def built_in() -> Settings:
    return Settings(
        agents={kind: Agent(kind) for kind in HARNESSES},
        roles=dict.fromkeys(ROLES, Role()),
        providers={
            "anthropic": Provider("anthropic", "https://api.anthropic.com", "$ANTHROPIC_API_KEY"),
            "openai": Provider("openai", "https://api.openai.com/v1", "$OPENAI_API_KEY"),
            "gemini": Provider(
                "gemini", "https://generativelanguage.googleapis.com", "$GEMINI_API_KEY"
            ),
            "moonshot": Provider("openai", "https://api.moonshot.ai/v1", "$KIMI_API_KEY"),
            "openrouter": Provider("openai", "https://openrouter.ai/api/v1", "$OPENROUTER_API_KEY"),
            "ollama": Provider("openai", "http://127.0.0.1:11434/v1"),
        },
    )


# Agents that we play ourselves. No file can define a name that starts like these.
TEAM, ROUTER = "@team", "@router"
OWN_AGENTS = {TEAM: Agent("team"), ROUTER: Agent("direct", role="router")}
