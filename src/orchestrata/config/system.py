"""The system's programs that Orchestrata needs, and how to install them."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from orchestrata.domain.errors import UsageError

# Our own files in every sandbox live under this folder.
RUN_FOLDER = Path("/run/orchestrata")


class Program(NamedTuple):
    """`packages` names it for each package manager."""

    name: str
    title: str
    minimum: tuple[int, ...]
    packages: dict[str, str]


_INSTALLERS = {
    "apt-get": ("install", "-y", "--no-install-recommends"),
    "dnf": ("install", "-y"),
    "pacman": ("-S", "--needed"),
    "zypper": ("install", "-y"),
    "brew": ("install",),
}

GIT = Program("git", "git", (2, 38), dict.fromkeys(_INSTALLERS, "git"))
GIT_LFS = Program("git-lfs", "Git LFS", (3, 0), dict.fromkeys(_INSTALLERS, "git-lfs"))
BUBBLEWRAP = Program("bwrap", "bubblewrap", (0, 8), dict.fromkeys(_INSTALLERS, "bubblewrap"))
PROLOG = Program(
    "swipl",
    "SWI-Prolog",
    (9, 0),
    {
        "apt-get": "swi-prolog-core-packages",
        "dnf": "pl",
        "pacman": "swi-prolog",
        "zypper": "swipl",
        "brew": "swi-prolog",
    },
)
# It is a part of macOS, and has no version of its own.
SEATBELT = Program("sandbox-exec", "Seatbelt", (), {})
SANDBOX = SEATBELT if sys.platform == "darwin" else BUBBLEWRAP
PROGRAMS = (GIT, SANDBOX, PROLOG)


def install_commands(programs: list[Program]) -> list[list[str]]:
    """For this system's package manager, or for Debian's if it has none that we know."""
    usual = "brew" if SANDBOX == SEATBELT else "apt-get"
    manager = next((name for name in _INSTALLERS if shutil.which(name)), usual)
    start = [manager] if os.geteuid() == 0 or manager == "brew" else ["sudo", manager]
    install = [*start, *_INSTALLERS[manager], *(each.packages[manager] for each in programs)]
    return [[*start, "update"], install] if manager == "apt-get" else [install]


def which(name: str, search_path: str | None) -> str | None:
    """Looks on `search_path`, by default our own `PATH`, but never in a relative folder."""
    folders = os.get_exec_path(None if search_path is None else {"PATH": search_path})
    return shutil.which(name, path=":".join(filter(os.path.isabs, folders)))


def locate(program: Program, search_path: str | None) -> str:
    """The program's path. Raises if it is missing or too old. An unknown version is accepted."""
    path = which(program.name, search_path)
    if path is None and not program.packages:
        raise UsageError(f"`{program.name}` is not on PATH.", "Put /usr/bin on it.")
    if path is None:
        raise UsageError(
            f"{program.title} is not installed (`{program.name}` is not on PATH).",
            f"Run `orchestrata doctor --fix`, or `{' '.join(install_commands([program])[-1])}`.",
        )
    found = version_of(path) if program.minimum else ()
    if found and found < program.minimum:
        raise UsageError(
            f"{program.title} {dotted(program.minimum)} or later is needed, "
            f"and {path} is {dotted(found)}.",
            "Put a newer one first on PATH. If your system has none, conda-forge does.",
        )
    return path


def version_of(path: str) -> tuple[int, ...]:
    return _version(path, os.stat(path).st_ctime_ns)


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


@functools.cache
def _version(path: str, _changed_at: int) -> tuple[int, ...]:
    said = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    found = re.search(rb"\d+(\.\d+)+", said)
    return tuple(map(int, found[0].split(b"."))) if found else ()
