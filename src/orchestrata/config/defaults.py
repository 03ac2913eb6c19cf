"""The built-in layer: the harnesses and providers that need no configuration."""

from msgspec import Struct

from orchestrata.config.settings import Agent, AgentKind, Provider, Settings
from orchestrata.domain.usage import Api


class Harness(Struct, frozen=True):
    title: str
    api: Api
    provider: str
    install: str


HARNESSES: dict[AgentKind, Harness] = {
    "claude": Harness(
        "Claude Code", "anthropic", "anthropic", "npm install -g @anthropic-ai/claude-code"
    ),
    "codex": Harness("Codex", "openai", "openai", "npm install -g @openai/codex"),
}

BASE_URL_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}


def built_in() -> Settings:
    return Settings(
        agents={kind: Agent(kind) for kind in HARNESSES},
        providers={
            "anthropic": Provider("anthropic", "https://api.anthropic.com", "$ANTHROPIC_API_KEY"),
            "openai": Provider("openai", "https://api.openai.com/v1", "$OPENAI_API_KEY"),
            "openrouter": Provider("openai", "https://openrouter.ai/api/v1", "$OPENROUTER_API_KEY"),
            "ollama": Provider("openai", "http://127.0.0.1:11434/v1"),
        },
    )
