"""What Kilo is told of FreeAuto: a provider, and an agent for each role."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from orchestrata.cli.kilo.settings import PROVIDER
from orchestrata.domain.errors import UsageError


class _Agent(NamedTuple):
    """An agent only ever loses permissions: granting one would override the user's own rules."""

    description: str
    prompt: str = ""
    mode: str = "subagent"
    denied: tuple[str, ...] = ()


_AGENTS = {
    "planner": _Agent(
        "Studies the code and plans a change, without making it.",
        "Read the code that the request touches, then give a plan: small steps in order, the files"
        " of each, and the check that shows it is done. Say what you are unsure of. Edit nothing.",
        "all",
        ("edit",),
    ),
    # With no prompt of its own, it has Kilo's, which is made for this.
    "coder": _Agent("Makes a change and runs its checks.", mode="all"),
    "reviewer": _Agent(
        "Reviews a change that another agent made.",
        "Read the change and the code around it. Report faults, the gravest first, each with its"
        " file, its line and the input that shows it. Say so if you find none. Edit nothing.",
        "all",
        ("edit",),
    ),
    "evaluator": _Agent(
        "Judges whether finished work meets its acceptance criteria.",
        "For each criterion, find evidence by reading the code or running its checks, and answer"
        " met, unmet or unverified. The author's word is not evidence. Edit nothing.",
        denied=("edit",),
    ),
    "router": _Agent(
        "Says which agent is best suited to a request.",
        "Name the one agent that should take the request, with a sentence of reason. Do not do"
        " the work.",
        denied=("edit", "bash"),
    ),
    "summariser": _Agent(
        "Summarises files, logs or findings.",
        "Summarise what you are given. Keep decisions, names, paths, numbers and open questions"
        " exactly, and add nothing.",
        denied=("edit", "bash"),
    ),
}


def provider_entry(url: str, token_file: str, roles: Iterable[str]) -> dict[str, Any]:
    """It names the token's file, because settings are often shared or kept in git."""
    if not set(token_file).isdisjoint('}"\\\n'):
        raise UsageError(
            f"Kilo's settings cannot name {token_file}.",
            "Set ORCHESTRATA_HOME to a folder with no brace, quote or backslash in its path.",
        )
    models = {role: {"name": f"FreeAuto {role}", "tool_call": True} for role in roles}
    if "summariser" in models:
        # Kilo takes a model of this family for a session's title. If a provider has none, it sends
        # the conversation's start to its own service.
        models["summariser"]["family"] = "gpt-nano"
    return {
        "name": "Orchestrata FreeAuto",
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": f"{{file:{token_file}}}"},
        "models": models,
    }


def agent_file(role: str) -> tuple[str, bytes]:
    """Its name and its contents."""
    agent = _AGENTS.get(role, _Agent(f"Works with the free models of the role {role}.", mode="all"))
    lines = [
        f"description: {json.dumps(agent.description, ensure_ascii=False)}",
        f"mode: {agent.mode}",
        f"model: {PROVIDER}/{role}",
        *(["permission:"] if agent.denied else []),
        *(f"  {permission}: deny" for permission in agent.denied),
    ]
    text = "\n".join(["---", *lines, "---", agent.prompt]).rstrip() + "\n"
    return f"{PROVIDER}-{role}.md", text.encode()
