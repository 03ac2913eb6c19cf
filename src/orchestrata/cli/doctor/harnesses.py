"""Each installed harness: its version, whether it starts in the sandbox, and how it signs in."""

import asyncio
import os
import re
from pathlib import Path

from orchestrata.cli.doctor.findings import Finding
from orchestrata.config.agents import Choice, choose_agent, key_cure, missing_key, resolved_agent
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.load import Configuration
from orchestrata.config.logins import Logins
from orchestrata.config.settings import Limits
from orchestrata.config.system import which
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import expanded, home_folder
from orchestrata.domain.text import one_line
from orchestrata.sandbox.pipes import Pipes
from orchestrata.sandbox.process import Stopped, confine
from orchestrata.sandbox.profile import Profile
from orchestrata.sandbox.toolchain import find_toolchain, finder_for

_VERSION = re.compile(r"\d+\.\d+[\w.-]*")
_NOWHERE = Path("/home/agent/project")


async def examine(configuration: Configuration, logins: Logins) -> list[Finding]:
    names = [n for n, agent in configuration.settings.agents.items() if agent.kind in HARNESSES]
    found = await asyncio.gather(*(_examine(configuration, name, logins) for name in names))
    return [finding for finding in found if finding]


async def _examine(configuration: Configuration, name: str, logins: Logins) -> Finding | None:
    try:
        agent = resolved_agent(configuration, name, os.environ)
        program = which(agent.command[0], None)
        if program is None or not os.path.isabs(program):
            return None
        harness = HARNESSES[agent.kind]
        shown = configuration.settings.sandbox.read
        version = await _version([program, *agent.command[1:]], shown, harness.install)
        choice = choose_agent(configuration, name, os.environ, logins)
    except OrchestrataError as error:
        return Finding(name, "note", str(error))
    starts = f"{harness.title} {version} starts in the sandbox"
    is_ready, detail = True, f"{starts}, and uses {_credential(choice)}."
    if missing_key(choice, os.environ):
        is_ready, detail = False, f"{starts}, but has no key. {key_cure(choice, os.environ)}"
    if harness.predates_tests(version):
        is_ready = False
        detail += (
            "\nIt is older than the tested version, so its commands cannot be restricted:"
            f" `{harness.install}@{harness.tested}`."
        )
    return Finding(name, "ok" if is_ready else "note", detail)


def _credential(choice: Choice) -> str:
    provider = choice.provider
    if choice.login:
        return f"the subscription login of {choice.login.name}"
    if provider and provider.api_key_command:
        return "the key from `api_key_command`, through the gateway"
    if provider and provider.api_key:
        source = provider.api_key if provider.key_variable else "your configured key"
        return f"{source}, through the gateway"
    return "no key"


async def _version(command: list[str], shown: tuple[str, ...], install: str) -> str:
    home = Path(home_folder(os.environ))
    toolchain, finder = find_toolchain(os.environ, home, _NOWHERE), finder_for(home, _NOWHERE)
    finder.program(Path(command[0]))
    for entry in shown:
        finder.exactly(Path(expanded(entry, os.environ)).absolute())
    inside = _NOWHERE.parent if home == Path("/") else home
    profile = Profile(
        cwd=inside,
        home=inside,
        env=toolchain.env,
        exposed=toolchain.exposed | finder.exposure(),
        limits=Limits(timeout=60),
    )
    async with confine(profile, [*command, "--version"]) as sandbox:
        try:
            said = await sandbox.bounded(_output(sandbox.pipe))
        except Stopped:
            said = ""
    if version := _VERSION.search(said):
        return version[0]
    why = one_line(sandbox.pipe.stderr or "it gave no version", 400).rstrip(".")
    raise OrchestrataError(
        f"{command[0]} does not start in the sandbox: {why}.",
        f"Add what it misses to `sandbox.read`, or run `{install}`.",
    )


async def _output(pipe: Pipes) -> str:
    pipe.close_input()
    said = b""
    while (line := await pipe.read_line()) is not None:
        said = (said + line + b"\n")[:4096]
    return "" if await pipe.wait() else said.decode(errors="replace")
