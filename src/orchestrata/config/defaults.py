"""The built-in layer: the agents and providers that need no configuration."""

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.settings import Agent, Provider, Role, Settings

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


# Orchestrata's own agents. No file can define a name that starts with `@`.
TEAM, ROUTER = "@team", "@router"
OWN_AGENTS = {TEAM: Agent("team"), ROUTER: Agent("direct", role="router")}
