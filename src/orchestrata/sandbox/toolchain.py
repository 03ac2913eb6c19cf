"""The user's tools, as a sandbox gets them: what is on `PATH`, and the project's own installs."""

import functools
import os
import pwd
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.sandbox.exposure import Finder, within
from orchestrata.sandbox.profile import Exposure

# Variables that choose or locate a tool. They hold no secret, and every sandbox gets them.
TOOL_VARIABLES = (
    "LANG",
    "LC_ALL",
    "TZ",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "NODENV_VERSION",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "JAVA_HOME",
    "VOLTA_HOME",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
)
_PROJECT_INSTALLS = (".venv", "venv", "node_modules")
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class Toolchain(Struct, frozen=True):
    """`installs` are folders of the checkout, such as `.venv`, to lay over a workspace."""

    env: dict[str, str]
    exposed: Exposure
    installs: tuple[Path, ...]


def find_toolchain(env: Mapping[str, str], home: Path, checkout: Path) -> Toolchain:
    folders = [Path(each) for each in env.get("PATH", "").split(":") if each.startswith("/")]
    installs = _project_installs(checkout, folders)
    venvs = [each for each in installs if _is_venv(each)]
    variables = {name: env[name] for name in TOOL_VARIABLES if name in env}
    if venvs:
        # A sync would need the network, and a folder that it can write to.
        variables |= {"VIRTUAL_ENV": str(venvs[0]), "UV_NO_SYNC": "1"}
    path = dict.fromkeys([*(v / "bin" for v in venvs), *folders, *map(Path, _SYSTEM_PATH)])
    variables["PATH"] = ":".join(map(str, path))
    stamps = tuple((folder, _changed_at(folder)) for folder in path)
    exposed = _exposure(stamps, home, checkout, tuple(venvs), env.get("RUSTUP_HOME"))
    return Toolchain(variables, exposed, installs)


def finder_for(home: Path, checkout: Path) -> Finder:
    accounts = [Path(account.pw_dir) for account in _own_account()]
    return Finder([home, *accounts], checkout)


@functools.cache
def _own_account() -> list[pwd.struct_passwd]:
    try:
        return [pwd.getpwuid(os.getuid())]
    except KeyError:
        return []


@functools.lru_cache(maxsize=32)
def _exposure(
    stamps: tuple[tuple[Path, int], ...],
    home: Path,
    checkout: Path,
    venvs: tuple[Path, ...],
    rustup_home: str | None,
) -> Exposure:
    finder = finder_for(home, checkout)
    for folder, _ in stamps:
        finder.programs_in(folder)
        if os.path.exists(folder / "rustup"):
            finder.folder(Path(rustup_home or home / ".rustup"))
        if folder == home / ".local/bin":
            for packages in home.glob(".local/lib/python*/site-packages"):
                finder.folder(packages)
    for venv in venvs:
        finder.interpreter_of(venv)
    return finder.exposure()


def _project_installs(checkout: Path, folders: list[Path]) -> tuple[Path, ...]:
    active = [each.parent for each in folders if within(each.parent.parent, [checkout])]
    candidates = dict.fromkeys([*active, *(checkout / name for name in _PROJECT_INSTALLS)])
    return tuple(each for each in candidates if _is_venv(each) or _is_node_modules(each))


def _is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def _is_node_modules(folder: Path) -> bool:
    return os.path.isdir(folder) and folder.resolve().name == "node_modules"


def _changed_at(folder: Path) -> int:
    return folder.stat().st_mtime_ns if os.path.isdir(folder) else 0
