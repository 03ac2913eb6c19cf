"""Finding the checks that cannot run in the sandbox, before anything is spent."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrata.domain.errors import UsageError
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.environment.check_commands import executed, python_module, simple_commands
from orchestrata.kernel.environment.surroundings import Surroundings
from orchestrata.kernel.evidence.checks import Checker
from orchestrata.sandbox.exposure import SYSTEM_FOLDERS, within
from orchestrata.workspace.layout import layout_of
from orchestrata.workspace.repository import Repository

_FIND_MODULE = "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))"
_PLAIN = re.compile(r"[\w./][\w ./:=,-]*")
_SCRIPT = re.compile(r"[\w./-]+\.(py|sh|[cm]?js|rb|pl|php)")

# Probes that have passed, by checkout and PATH. One that failed is always tried again.
_passed: set[tuple[Path, str, str]] = set()


class Preflight:
    def __init__(
        self, repository: Repository, around: Surroundings, checker: Checker, base: str, text: str
    ) -> None:
        self._repository = repository
        self._around = around
        self._path = around.env["PATH"]
        self._checker = checker
        self._base = base
        self._text = text

    async def missing(self, checks: Sequence[str]) -> dict[str, str]:
        """For each check that cannot run, the program that it lacks."""
        found = {}
        for position, check in enumerate(checks):
            if not _PLAIN.fullmatch(check):
                await off_loop(_require_a_command, check)
            commands = simple_commands(check)
            lacking = await off_loop(self._lacking, commands, first=position == 0)
            if lacking := lacking or await self._probe(commands):
                found[check] = lacking
        return found

    def _lacking(self, commands: list[list[str]], *, first: bool) -> str | None:
        for command in commands:
            if "/" not in command[0] and not self._around.which(command[0]):
                return command[0]
        # Any later command may run a file that an earlier one builds.
        names = executed(commands[0]) if first and commands else []
        files = [n for n in names[:1] if "/" in n] + [n for n in names[1:] if _SCRIPT.fullmatch(n)]
        return next((name for name in files if not self._exists(name)), None)

    def _exists(self, name: str) -> bool:
        checkout = self._repository.checkout
        path = Path(os.path.normpath(checkout / name))
        if within(path, [each.target for each in (*self._around.layers, *self._around.seeds)]):
            return os.path.lexists(self._around.on_host(path))
        if within(path, [checkout]):
            relative = str(path.relative_to(checkout))
            layout = layout_of(self._repository, self._base, self._base)
            return self._asked_for(path.name) or layout.has_path(relative)
        visible = (*SYSTEM_FOLDERS, *self._around.profile.exposed.paths)
        return path.exists() and (within(path, visible) or within(path.resolve(), visible))

    def _asked_for(self, name: str) -> bool:
        """The task may be to write the very thing that its check runs."""
        return name in self._text

    async def _probe(self, commands: list[list[str]]) -> str | None:
        for name, probe in self._probes(commands):
            if (key := (self._repository.checkout, self._path, probe)) not in _passed:
                (result,) = await self._checker.run([probe], self._base, self._base)
                if not result.passed:
                    return name
                _passed.add(key)
        return None

    def _probes(self, commands: list[list[str]]) -> Iterator[tuple[str, str]]:
        """Commands that find a missing Python module or an empty shim, which `PATH` cannot show."""
        for command in commands[:1]:
            program = shlex.quote(command[0])
            module = (python_module(command) or "").partition(".")[0]
            if module and module not in sys.stdlib_module_names and not self._asked_for(module):
                yield module, f"{program} -c {shlex.quote(_FIND_MODULE)} {shlex.quote(module)}"
            elif not module and "/shims/" in (self._around.which(command[0]) or ""):
                # A version manager has a shim for a program even if only another version has it.
                yield command[0], f"{program} --version || [ $? != 127 ]"


def _require_a_command(check: str) -> None:
    if all(line.lstrip().startswith("#") for line in check.strip().splitlines()):
        raise UsageError(f"The check `{check}` is only a comment.", "Take the # away.")
    # With -n, bash runs nothing.
    command = ["bash", "-n", "-O", "extglob", "-c", check]
    parsed = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    if parsed.returncode:
        said = parsed.stderr.partition("\n")[0].removeprefix("bash: -c: ")
        raise UsageError(f"The check `{check}` is not valid bash: {said}.", "Mend its quoting.")
