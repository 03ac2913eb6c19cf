"""The system's programs, the sandbox and the gates. None of this needs the daemon."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from orchestrata.cli.doctor.findings import Finding
from orchestrata.cli.output import note
from orchestrata.config import system
from orchestrata.config.load import rule_folders
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.text import some
from orchestrata.policy.facts import TaskFacts
from orchestrata.policy.gates import Gates, rule_files
from orchestrata.sandbox import self_test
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


def examine() -> tuple[list[Finding], Path | None]:
    """Also gives the checkout that the current folder is in."""
    findings = {program.name: _program(program) for program in system.PROGRAMS}
    usable = [name for name, finding in findings.items() if finding.status == "ok"]
    checkout = _checkout() if system.GIT.name in usable else None
    return [
        *findings.values(),
        *([asyncio.run(_sandbox())] if system.SANDBOX.name in usable else []),
        *([asyncio.run(_gates(checkout))] if system.PROLOG.name in usable else []),
    ], checkout


def install_missing() -> None:
    missing = [program for program in system.PROGRAMS if _program(program).status != "ok"]
    missing = [program for program in missing if program.packages]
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
        version = system.version_of(path) if program.minimum else ()
    except (UsageError, OSError) as error:
        return Finding(program.title, "problem", str(error))
    if program.minimum and not version:
        return Finding(program.title, "problem", f"{path} gives no version. Install it again.")
    return Finding(program.title, "ok", f"{system.dotted(version)} at {path}".strip())


async def _sandbox() -> Finding:
    try:
        wrong = await self_test.flaws(None)
    except OrchestrataError as error:
        if system.SANDBOX != system.BUBBLEWRAP:
            return Finding("sandbox", "problem", error.cause)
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
    if wrong:
        return Finding("sandbox", "problem", f"It failed its self-test: it {', and '.join(wrong)}.")
    return Finding("sandbox", "ok", "it passes its self-test")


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
