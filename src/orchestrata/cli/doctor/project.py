"""The configuration, the agent that it leads to, and the project's checks."""

import asyncio
import contextlib
import os
import shutil
import textwrap
from pathlib import Path

from orchestrata.cli.common import connect
from orchestrata.cli.doctor import harnesses
from orchestrata.cli.doctor.findings import Finding
from orchestrata.cli.output import note
from orchestrata.client import Client
from orchestrata.config.agents import choose_agent, key_cure, missing_key
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.load import Configuration, load, user_file
from orchestrata.config.logins import Logins
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import state_folder
from orchestrata.domain.project import Setting, Trial
from orchestrata.domain.requests import FeedStatus, Params
from orchestrata.domain.text import some

_NOT_THE_SANDBOX = "Nothing in its output points to the sandbox. Only committed files are there."


def examine(checkout: Path | None, *, can_confine: bool) -> list[Finding]:
    try:
        settings = connect().call("project.settings", Params(), list[Setting]) if checkout else []
        trusted = [setting.digest for setting in settings if setting.trusted]
        configuration = load(user_file(os.environ), checkout, trusted)
    except OrchestrataError as error:
        return [Finding("configuration", "problem", str(error))]
    findings = [Finding("configuration", "ok", "it loads")]
    if withheld := [power.key for power in configuration.withheld]:
        findings.append(Finding("trust", "note", f"{some(withheld)}: run `orchestrata trust`."))
    logins = Logins(Path(state_folder(os.environ)))
    if can_confine:
        findings += asyncio.run(harnesses.examine(configuration, logins))
    return [*findings, _agent(configuration, logins), *_feeds()]


def _feeds() -> list[Finding]:
    """Only a daemon that has been up for a while can tell how they fare."""
    if not (client := Client.running(os.environ)):
        return []
    with contextlib.closing(client), contextlib.suppress(OrchestrataError):
        return [
            Finding(feed.name, "note", f"{feed.behind:,} events wait. {feed.problem}")
            for feed in client.call("feed.list", Params(), list[FeedStatus])
            if feed.problem
        ]
    return []


def _agent(configuration: Configuration, logins: Logins) -> Finding:
    try:
        choice = choose_agent(configuration, None, os.environ, logins)
    except UsageError as error:
        return Finding("agent", "note", str(error))
    if (harness := HARNESSES.get(choice.agent.kind)) and not shutil.which(choice.agent.command[0]):
        return Finding("agent", "note", f"{choice.name} is not installed. Run `{harness.install}`.")
    if missing_key(choice, os.environ):
        return Finding("agent", "note", f"{choice.name} has no key. {key_cure(choice, os.environ)}")
    return Finding("agent", "ok", f"tasks go to {choice.name}")


def try_checks() -> list[Finding]:
    note("Trying the checks on your last commit, in the sandbox. --no-checks skips this.")
    try:
        trials = connect().call("project.try", Params(), list[Trial])
    except OrchestrataError as error:
        return [Finding("check", "note", str(error))]
    none = Finding("check", "note", "There is none, so every change will wait for your review.")
    return [*map(_finding, trials)] or [none]


def _finding(trial: Trial) -> Finding:
    if trial.passed:
        return Finding("check", "ok", f"`{trial.check}` passes")
    output = textwrap.indent(trial.output, "| ", lambda _: True)
    lines = [f"`{trial.check}` fails", output, *(trial.causes or [_NOT_THE_SANDBOX])]
    return Finding("check", "note", "\n".join(filter(None, lines)))
