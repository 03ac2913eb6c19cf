"""Changes that reach beyond the project: our own settings, files that the host runs, and links."""

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from orchestrata.config.files import (
    PROJECT_FILE,
    PROJECT_FOLDER,
    WORKFLOW_FILE,
    WORKFLOW_SETTINGS_FILE,
)
from orchestrata.config.globs import Matcher, anywhere, matcher
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.overlay import checkout_holding
from orchestrata.domain.work import Change
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.settings import filters_on

_HOST_RUNS = {
    "a git hook": anywhere(
        ".husky .githooks .git-hooks .pre-commit-config.y*ml .pre-commit-hooks.y*ml"
        " lefthook*.y*ml .lefthook* .huskyrc* .lintstagedrc* lint-staged.config.* .overcommit.yml"
    ),
    "a setting of git": anywhere(".gitmodules .lfsconfig"),
    "a CI workflow": anywhere(
        ".github/workflows .github/actions .gitlab-ci.yml .gitlab/ci .circleci .buildkite .ci"
        " .travis.yml .drone.yml .woodpecker* .forgejo .gitea Jenkinsfile azure-pipelines.y*ml"
        " bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.y*ml .cirrus.yml"
    ),
    "a file that your shell loads": anywhere(".envrc mise.toml .mise.toml .mise .autoenv*"),
    "an editor's settings": anywhere(
        ".vscode .idea .zed .devcontainer .devcontainer.json *.code-workspace .dir-locals.el"
        " .exrc .nvim.lua .nvimrc .lvimrc"
    ),
    "a harness's settings": anywhere(
        "".join(f".{kind} " for kind in HARNESSES)
        + ".cursor .kilocode .kimi-code .mcp.json opencode.json* kilo.json* .aider.conf.yml"
    ),
}
_GIT_RUNS = re.compile(
    r"(alias|filter|include|includeif|hook)\..*|core\.(fsmonitor|editor|pager|sshcommand)"
    r"|(diff|merge)\..*(textconv|command|external|driver)"
)


def configuration_of(checkout: Path, served: Iterable[Path]) -> Matcher:
    """Our own files. They include each workflow, and the file that a linked one leads to.

    A task may work in another clone than the one that holds its workflow.
    """
    usual = [checkout / WORKFLOW_FILE] if os.path.lexists(checkout / WORKFLOW_FILE) else []
    paths = {
        os.path.relpath(form(file), holder)
        for workflow in (*usual, *served)
        if (holder := checkout_holding(workflow))
        for file in (workflow, workflow.with_name(WORKFLOW_SETTINGS_FILE))
        for form in (os.path.normpath, os.path.realpath)
    }
    return matcher([PROJECT_FILE, PROJECT_FOLDER, WORKFLOW_FILE, *paths], ignore_case=True)


class HostFiles:
    """Tells which files the user's machine, or their CI, will run once a change has landed."""

    def __init__(self, repository: Repository, changes: Iterable[Change]) -> None:
        hooks = repository.setting_as_path("core.hookspath")
        folders = [hooks] if hooks else []
        linked = [
            hook for f in (*folders, repository.common_folder / "hooks") for hook in f.glob("*")
        ]
        words = [
            word.strip("!'\"")
            for key, value in repository.settings.items()
            if _GIT_RUNS.fullmatch(key)
            for word in value.split()
        ]
        named = [
            f / word for word in words for f in (repository.checkout, repository.common_folder)
        ]
        self._named = {
            os.path.relpath(form(path), repository.checkout): what
            for what, paths in (("named in your git settings", named), ("a git hook", linked))
            for path in paths
            for form in (os.path.normpath, os.path.realpath)
        }
        # A filter may be what encrypts a file, or strips it.
        written = [change.path for change in changes if change.action != "deleted"]
        for path, name in filters_on(repository, written).items():
            self._named[path] = f"stored as it is, without your git filter `{name}`"
        self._hooks = {
            os.path.relpath(form(folder), repository.checkout)
            for folder in folders
            for form in (os.path.normpath, os.path.realpath)
        }

    def describe(self, path: str) -> str | None:
        if any(f"{path}/".startswith(f"{f}/") or f.startswith(f"{path}/") for f in self._hooks):
            return "a git hook"
        for what, pattern in _HOST_RUNS.items():
            if pattern.fullmatch(path):
                return what
        return self._named.get(path)


def leads_out(link: str, target: str) -> bool:
    """Whether a symlink may lead out of the project's own files."""
    resolved = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    # Going up after going down depends on other links, so it cannot be told from the text.
    winding = ".." in re.sub(r"^(\.{1,2}/+)*(\.\.$)?", "", target).split("/")
    return winding or resolved.split("/")[0].lower() in ("", "..", ".git")
