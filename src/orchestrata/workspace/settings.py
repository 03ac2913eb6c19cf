"""The few of the user's git settings that a clone of ours takes over."""

import os
import re
from pathlib import Path

from orchestrata.domain.places import home_folder
from orchestrata.workspace.clutter import CACHES, INSTALLS
from orchestrata.workspace.git import nul_joined, quoted
from orchestrata.workspace.repository import Repository

CORE = ("autocrlf", "eol", "sparsecheckout", "sparsecheckoutcone")


def shared_files(repository: Repository) -> dict[str, str]:
    """For a git directory that must write files, and read them back, as the user's does."""
    config = core_settings(repository)
    if repository.lfs:
        config += _section('filter "lfs"', repository.lfs.filter())
        config += _section("lfs", {"repositoryformatversion": "0"})
    return {
        "config": config,
        "info/exclude": excludes(repository),
        **({"info/sparse-checkout": repository.sparse} if repository.sparse else {}),
    }


def clone_files(repository: Repository) -> dict[str, str]:
    """For the git directory that the agent and the checks use."""
    files, (name, email) = shared_files(repository), repository.identity
    files["config"] += _section("user", {"name": name, "email": email})
    files["config"] += _section("submodule", {"active": "."})
    if repository.is_partial:
        # Without a promisor, git refuses to commit a tree that names a blob which it lacks.
        files["config"] += _section('remote "unreachable"', {"promisor": "true"})
    return files


def core_settings(repository: Repository) -> str:
    values = {key: value for key in CORE if (value := repository.settings.get(f"core.{key}"))}
    return _section("core", {"safecrlf": "false", **values})


def _section(name: str, values: dict[str, str]) -> str:
    return f"[{name}]\n" + "".join(f"{key} = {quoted(value)}\n" for key, value in values.items())


def excludes(repository: Repository) -> str:
    """Common clutter, and what the user ignores outside the project's own `.gitignore` files."""
    env = repository.git.env
    default = Path(env.get("XDG_CONFIG_HOME") or f"{home_folder(env)}/.config", "git/ignore")
    files = [
        repository.setting_as_path("core.excludesfile") or default,
        repository.common_folder / "info/exclude",
    ]
    texts = [file.read_text("utf-8-sig", "surrogateescape") for file in files if file.is_file()]
    return "\n".join([*CACHES, *INSTALLS, *texts, ""])


def filters_on(repository: Repository, paths: list[str]) -> dict[str, str]:
    """Those of the paths that the user's own git would pass through a filter, with its name."""
    keys = (re.fullmatch(r"filter\.(.+)\.(?:clean|process)", key) for key in repository.settings)
    if not (names := {key[1] for key in keys if key} - {"lfs"}):
        return {}
    said = repository.git("check-attr", "-z", "--stdin", "filter", stdin=nul_joined(paths))
    fields = os.fsdecode(said).split("\0")[:-1]
    return {
        path: name for path, name in zip(fields[::3], fields[2::3], strict=True) if name in names
    }
