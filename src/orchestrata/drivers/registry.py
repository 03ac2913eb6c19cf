"""The driver for each kind of agent."""

from orchestrata.config.settings import AgentKind
from orchestrata.drivers.base import Driver
from orchestrata.drivers.claude import ClaudeDriver
from orchestrata.drivers.codex import CodexDriver
from orchestrata.drivers.command import CommandDriver

_DRIVERS: dict[AgentKind, Driver] = {
    "claude": ClaudeDriver(),
    "codex": CodexDriver(),
    "command": CommandDriver(),
}


def driver_for(kind: AgentKind) -> Driver:
    """Every other harness speaks ACP."""
    if kind in _DRIVERS:
        return _DRIVERS[kind]
    from orchestrata.drivers.acp import AcpDriver

    return AcpDriver(kind)
