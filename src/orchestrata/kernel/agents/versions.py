"""Asking a harness for its version, when it broke its protocol before giving one."""

import re
import shlex

from msgspec.structs import replace

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.settings import Agent
from orchestrata.drivers.base import Reply
from orchestrata.kernel.environment.access import Access
from orchestrata.kernel.environment.shell import run_shell
from orchestrata.sandbox.profile import Profile

_SECONDS = 20
_VERSION = re.compile(r"\d+\.\d+(\.\d+)?(-[\w.]+)?", re.ASCII)


async def with_version(reply: Reply, agent: Agent, access: Access, profile: Profile) -> Reply:
    """Only the harnesses that we know are asked: `--version` may mean anything to another."""
    if not reply.breach or reply.breach.version or agent.kind not in HARNESSES:
        return reply
    brief = replace(profile, limits=replace(profile.limits, timeout=_SECONDS))
    said = await run_shell(access, brief, f"{shlex.join(agent.command)} --version 2>/dev/null")
    found = _VERSION.search(said.output) if said.exit_code == 0 else None
    return replace(reply.breach, version=found[0]).reply() if found else reply
