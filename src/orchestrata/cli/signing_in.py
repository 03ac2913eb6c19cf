"""Running a vendor's own login in a scratch home, and keeping only its credentials."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from orchestrata.cli.output import note
from orchestrata.config.agents import resolved_agent
from orchestrata.config.credentials import parsed, refresh_tokens_in, without_api_keys
from orchestrata.config.harnesses import HARNESSES, VENDORS
from orchestrata.config.load import load, user_file
from orchestrata.config.logins import Login, Logins
from orchestrata.config.settings import Agent
from orchestrata.config.system import which
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import home_folder, state_folder

# These would lead a harness to the user's own login, or have it use a key in place of one.
_WITHHELD_PREFIXES = (
    *(prefix for harness in HARNESSES.values() for prefix in harness.own_variables),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
)
# Version managers find their installs through the home folder.
_TOOL_HOMES = {"VOLTA_HOME": ".volta", "ASDF_DATA_DIR": ".asdf", "XAUTHORITY": ".Xauthority"}


def sign_in(name: str, arguments: tuple[str, ...]) -> Login:
    agent = _agent(name)
    vendor, state = VENDORS[agent.kind], Path(state_folder(os.environ))
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=state, prefix="login-") as folder:
        home = Path(folder)
        for path, text in vendor.before.items():
            (home / path).parent.mkdir(parents=True)
            (home / path).write_text(text)
        if vendor.advice:
            note(vendor.advice)
        status = _run(agent, [*vendor.arguments, *arguments], home)
        login = _collect(name, agent, home)
    if login is None:
        title = HARNESSES[agent.kind].title
        what = f"exited with status {status}" if status else "stored no subscription that we know"
        raise OrchestrataError(
            f"{title} {what}, so nothing was changed.",
            "Try again. An API key needs no login: export it, and it stays out of the sandbox.",
        )
    Logins(state).add(login)
    return login


def sign_out(name: str) -> None:
    _agent(name)
    if not Logins(Path(state_folder(os.environ))).remove(name):
        raise UsageError(f"`{name}` has no login.", "`orchestrata doctor` shows which agents do.")


def _agent(name: str) -> Agent:
    """Its program runs outside the sandbox, so a project's file has no say in it."""
    agent = resolved_agent(load(user_file(os.environ), None, ()), name, os.environ)
    if agent.kind not in VENDORS:
        raise UsageError(
            f"The agent `{name}` is of the kind `{agent.kind}`, which has no login.",
            f"These have one: {', '.join(VENDORS)}.",
        )
    if agent.provider:
        raise UsageError(
            f"The agent `{name}` uses the provider `{agent.provider}`, and so no login.",
            f"Remove `agents.{name}.provider`, or log in as another agent.",
        )
    return agent


def _run(agent: Agent, arguments: list[str], home: Path) -> int:
    program = which(agent.command[0], None)
    if program is None:
        harness = HARNESSES[agent.kind]
        raise UsageError(f"{harness.title} is not installed.", f"Run `{harness.install}`.")
    theirs = {name: Path(home_folder(os.environ), path) for name, path in _TOOL_HOMES.items()}
    env = {name: str(path) for name, path in theirs.items() if path.exists()}
    env |= {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD_PREFIXES)}
    # A harness draws its prompts on stdout. Ours is for the result, unless it is the terminal.
    return subprocess.run(
        [program, *agent.command[1:], *arguments],
        cwd=home,
        env=env | {"HOME": str(home)},
        stdout=None if sys.stdout.isatty() else sys.stderr,
    ).returncode


def _collect(name: str, agent: Agent, home: Path) -> Login | None:
    vendor = VENDORS[agent.kind]
    credentials = {
        str(file.relative_to(home)): document
        for file in home.glob(vendor.credentials)
        if refresh_tokens_in(document := without_api_keys(parsed(file.read_text("utf-8"))))
    }
    hosts = [h for each in credentials.values() for key in each for h in vendor.hosts.get(key, ())]
    if not hosts:
        return None
    return Login(
        id=secrets.token_hex(8),
        name=name,
        kind=agent.kind,
        command=agent.command,
        hosts=tuple(dict.fromkeys(hosts)),
        credentials=credentials,
        settings={p: (home / p).read_text("utf-8") for p in vendor.settings if (home / p).exists()},
    )
