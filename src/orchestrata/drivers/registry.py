"""The driver for each kind of agent."""

from orchestrata.config.settings import AgentKind
from orchestrata.drivers import acp_profiles, gemini_profile, opencode_profiles
from orchestrata.drivers.acp import AcpDriver
from orchestrata.drivers.base import Driver
from orchestrata.drivers.claude import ClaudeDriver
from orchestrata.drivers.codex import CodexDriver
from orchestrata.drivers.command import CommandDriver

_DRIVERS: dict[AgentKind, Driver] = {
    "claude": ClaudeDriver(),
    "codex": CodexDriver(),
    "opencode": AcpDriver("opencode", opencode_profiles.opencode, saves_as_it_goes=True),
    "kimi": AcpDriver("kimi", acp_profiles.kimi),
    "kilo": AcpDriver("kilo", opencode_profiles.kilo, saves_as_it_goes=True),
    "gemini": AcpDriver("gemini", gemini_profile.gemini, saves_as_it_goes=True),
    "acp": AcpDriver("acp", acp_profiles.any_agent),
    "command": CommandDriver(),
}


def driver_for(kind: AgentKind) -> Driver:
    return _DRIVERS[kind]
