"""What a task's sandboxes show of the user's machine and environment."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.config.settings import Agent, Limits, Settings
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import config_folder, expanded, home_folder
from orchestrata.kernel.commands import executed, simple_commands
from orchestrata.sandbox.exposure import SYSTEM_FOLDERS, within
from orchestrata.sandbox.profile import Profile
from orchestrata.sandbox.toolchain import find_toolchain, finder_for

_STAND_IN_HOME = Path("/home/agent")


class Surroundings(Struct, frozen=True):
    """A profile that lacks only its workspace, and the project's installs to lay over that."""

    profile: Profile
    installs: tuple[Path, ...]


def survey(
    settings: Settings,
    limits: Limits,
    programs: list[str],
    checkout: Path,
    state: Path,
    env: Mapping[str, str],
) -> Surroundings:
    """`programs` are files that the user named for us to run, wherever they lie."""
    home = Path(home_folder(env))
    toolchain = find_toolchain(env, home, checkout)
    finder = finder_for(home, checkout)
    for path in (Path(expanded(each, env)) for each in programs):
        if path.is_absolute() and os.path.isfile(path):
            finder.exactly(path)
            finder.program(path)
    for entry in settings.sandbox.read:
        finder.exactly(_readable(entry, home, checkout, env))
    passed = {name: env[name] for name in settings.sandbox.env if name in env}
    unusable = home == Path("/") or within(home, (checkout, *SYSTEM_FOLDERS, "/dev", "/proc"))
    profile = Profile(
        cwd=checkout,
        home=_STAND_IN_HOME if unusable else home.resolve(),
        env=toolchain.env | passed,
        exposed=toolchain.exposed | finder.exposure(),
        hidden=(state, Path(config_folder(env)).resolve()),
        limits=limits,
        host_path=env.get("PATH"),
    )
    return Surroundings(profile, toolchain.installs)


def named_programs(agent: Agent, own_checks: tuple[str, ...]) -> list[str]:
    commands = [agent.command, *(each for check in own_checks for each in simple_commands(check))]
    return [name for command in commands for name in executed(command)]


def _readable(entry: str, home: Path, checkout: Path, env: Mapping[str, str]) -> Path:
    path = Path(os.path.normpath(checkout / expanded(entry, env)))
    if within(home.resolve(), [path.resolve()]):
        raise UsageError(
            f"`sandbox.read` names {entry}, which holds your whole home folder.",
            "Name the folders in it that the task needs.",
        )
    if within(path.resolve(), [checkout]):
        raise UsageError(
            f"`sandbox.read` names {entry}, which is inside the project.",
            "Commit that file, or move it out of the project.",
        )
    return path
