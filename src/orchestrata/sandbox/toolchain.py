"""The user's tools, as a sandbox gets them: what is on `PATH`, and what that needs."""

import functools
import os
import pwd
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.sandbox.exposure import Finder
from orchestrata.sandbox.profile import Exposure

# Variables that choose or locate a tool. They hold no secret, and every sandbox gets them.
TOOL_VARIABLES = (
    *("LANG", "LC_ALL", "TZ", "PYENV_ROOT", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION"),
    *("RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT", "VOLTA_HOME", "CONDA_PREFIX"),
    *("VIRTUAL_ENV", "CC", "CXX", "CGO_ENABLED", "GOTOOLCHAIN"),
)
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class Toolchain(Struct, frozen=True):
    env: dict[str, str]
    exposed: Exposure


def find_toolchain(env: Mapping[str, str], home: Path, checkout: Path) -> Toolchain:
    named = [each for each in env.get("PATH", "").split(":") if each.startswith("/")]
    folders = dict.fromkeys(map(Path, [*named, *_SYSTEM_PATH]))
    variables = {name: env[name] for name in TOOL_VARIABLES if name in env}
    stamps = tuple((folder, _changed_at(folder)) for folder in folders)
    exposed = _exposure(stamps, home, checkout, tuple(variables.items()))
    return Toolchain(variables | {"PATH": ":".join(map(str, folders))}, exposed)


def finder_for(home: Path, checkout: Path) -> Finder:
    return Finder([home, *_account_home()], checkout)


@functools.cache
def _account_home() -> list[Path]:
    try:
        return [Path(pwd.getpwuid(os.getuid()).pw_dir)]
    except KeyError:
        return []


@functools.lru_cache(maxsize=32)
def _exposure(
    stamps: tuple[tuple[Path, int], ...],
    home: Path,
    checkout: Path,
    variables: tuple[tuple[str, str], ...],
) -> Exposure:
    finder, env = finder_for(home, checkout), dict(variables)
    for folder, _ in stamps:
        finder.programs_in(folder)
        if os.path.exists(folder / "rustup"):
            finder.folder(Path(env.get("RUSTUP_HOME") or home / ".rustup"))
        if os.path.exists(folder / "uv"):
            finder.folder(home / ".local/share/uv/python")
        if folder == home / ".local/bin":
            for packages in home.glob(".local/lib/python*/site-packages"):
                finder.folder(packages)
    for variable, program in (("JAVA_HOME", "bin/java"), ("GOROOT", "bin/go")):
        if os.path.isabs(env.get(variable, "")):
            finder.program(Path(env[variable], program))
    return finder.exposure()


def _changed_at(folder: Path) -> int:
    return folder.stat().st_mtime_ns if os.path.isdir(folder) else 0
