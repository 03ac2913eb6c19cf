"""What `doctor` looks at. It tries things for real, and needs no daemon for the machine's part."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

from msgspec import Struct

from orchestrata.cli.common import connect
from orchestrata.cli.output import note
from orchestrata.config import system
from orchestrata.config.agents import choose_agent, installed_harnesses, missing_key
from orchestrata.config.load import load, rule_folders, user_file
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.requests import Params, Setting
from orchestrata.domain.text import some
from orchestrata.policy.facts import TaskFacts
from orchestrata.policy.gates import Gates, rule_files
from orchestrata.sandbox.process import confine
from orchestrata.sandbox.profile import Profile
from orchestrata.workspace.repository import Repository

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_SAMPLE = TaskFacts(
    id="tsk_000000",
    text="doctor",
    project="doctor",
    agent="doctor",
    harness="command",
    model=None,
    labels=(),
    allow=(),
    checks=(),
    read_only=False,
    attempt=1,
)


class Finding(Struct, frozen=True):
    """A problem stops every task. A note stops only some."""

    subject: str
    status: Literal["ok", "note", "problem"]
    detail: str


def examine() -> list[Finding]:
    findings = {program.name: _program(program) for program in system.PROGRAMS}
    usable = {name for name, finding in findings.items() if finding.status == "ok"}
    checkout = _checkout() if "git" in usable else None
    return [
        *findings.values(),
        *([asyncio.run(_sandbox())] if "bwrap" in usable else []),
        *([asyncio.run(_gates(checkout))] if "swipl" in usable else []),
        *(
            Finding("harness", "ok", f"{k} at {p}")
            for k, p in installed_harnesses(os.environ).items()
        ),
        *_configuration(checkout),
    ]


def install_missing() -> None:
    missing = [program for program in system.PROGRAMS if _program(program).status != "ok"]
    for command in system.install_commands(missing) if missing else []:
        note(f"Installing {some([each.title for each in missing])}: {' '.join(command)}")
        try:
            subprocess.run(command, stdout=sys.stderr, check=command[-1] != "update")
        except (OSError, subprocess.CalledProcessError) as error:
            raise UsageError(
                f"`{' '.join(command)}` did not work.", "Install the packages as root, by hand."
            ) from error


def _program(program: system.Program) -> Finding:
    try:
        path = system.locate(program, None)
        said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    except (UsageError, OSError) as error:
        return Finding(program.title, "problem", str(error))
    version = re.search(r"(\d+)\.(\d+)[.\d]*", said)
    if version and (int(version[1]), int(version[2])) >= program.minimum:
        return Finding(program.title, "ok", f"{version[0]} at {path}")
    found, wanted = (
        version[0] if version else "of no known version",
        ".".join(map(str, program.minimum)),
    )
    return Finding(program.title, "problem", f"{path} is {found}. Install {wanted} or later.")


async def _sandbox() -> Finding:
    try:
        async with confine(Profile(cwd=Path("/"), home=Path("/tmp")), ["true"]) as sandbox:
            await sandbox.bounded(sandbox.pipe.wait())
    except OrchestrataError as error:
        cure = (
            "It needs unprivileged user namespaces: allow them with sysctl, or, in a container, "
            "start that with `--security-opt seccomp=unconfined --security-opt "
            "apparmor=unconfined --security-opt systempaths=unconfined`."
        )
        if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
            cure = (
                "AppArmor restricts user namespaces here. As root, put `abi <abi/4.0>, profile "
                "bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, "
                "and run `apparmor_parser -r` on that file."
            )
        return Finding("sandbox", "problem", f"{error.cause} {cure}")
    return Finding("sandbox", "ok", "it starts")


async def _gates(checkout: Path | None) -> Finding:
    files = rule_files(*rule_folders(os.environ, checkout))
    gates = Gates(system.locate(system.PROLOG, None))
    try:
        ruling = await gates.may_execute(_SAMPLE, files)
    finally:
        await gates.close()
    if ruling.broken:
        return Finding("gates", "problem", " ".join(ruling.refusals))
    return Finding("gates", "ok", f"they answer, with {len(files)} rule files of yours")


def _checkout() -> Path | None:
    try:
        return Repository.find(Path.cwd(), os.environ).checkout
    except (OrchestrataError, OSError):
        return None


def _configuration(checkout: Path | None) -> list[Finding]:
    try:
        settings = connect().call("project.settings", Params(), list[Setting]) if checkout else []
        trusted = [setting.digest for setting in settings if setting.trusted]
        configuration = load(user_file(os.environ), checkout, trusted)
    except OrchestrataError as error:
        return [Finding("configuration", "problem", str(error))]
    findings = [Finding("configuration", "ok", "it loads")]
    if withheld := [power.key for power in configuration.withheld]:
        findings.append(Finding("trust", "note", f"{some(withheld)}: run `orchestrata trust`."))
    try:
        choice = choose_agent(configuration, None, os.environ)
    except UsageError as error:
        return [*findings, Finding("agent", "note", str(error))]
    if key := missing_key(choice, os.environ):
        return [
            *findings,
            Finding("agent", "note", f"{choice.name} needs ${key}, which is not set."),
        ]
    return [*findings, Finding("agent", "ok", f"tasks go to {choice.name}")]
