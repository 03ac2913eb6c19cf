"""Edits inside submodules. No commit of the project can hold them, so they are set aside."""

import os

from orchestrata.workspace.collector.commits import own_commits, revisions
from orchestrata.workspace.collector.files import CHANGE_BUDGET, FILE_BYTES, Files, ignored
from orchestrata.workspace.collector.plumbing import OURS, Failed, Git, is_content, is_folder

PATCH = "orchestrata-commits.patch"
_CHANGED = ("ls-files", "--modified", "--others", "--exclude-standard")


def set_aside(files: Files, submodules: dict[str, tuple[str, str]]) -> tuple[bool, list[str]]:
    """`submodules` has the pin and our index of each, by its path.

    Returns whether anything was added to the project's index, and the submodules' ignored paths.
    """
    edited, outside, added = [], [], False
    for path, (pin, index) in submodules.items():
        if not is_folder(path):
            continue
        index = f"{OURS}/{index}"
        git = files.git.using(GIT_WORK_TREE=os.path.abspath(path), GIT_INDEX_FILE=index)
        if os.path.exists(index):
            # This makes git look at a file that a sparse checkout left out, if it is there now.
            names = git.listing("-c", "core.sparseCheckout=true", *_CHANGED)
            edited += [f"{path}/{name}" for name in dict.fromkeys(names)]
            outside += [f"{path}/{name}" for name in ignored(git)]
        else:
            edited += files.files_at(path, CHANGE_BUDGET[1])
        added |= _keep_commits(files.git, git, path, pin)
    # A nested submodule shows in its parent once its HEAD has moved.
    edited = [path for path in edited if not (path in submodules and is_folder(path))]
    return _keep_files(files, edited) or added, outside


def _keep_files(files: Files, paths: list[str]) -> bool:
    groups = {}
    for path in paths:
        # A nested repository is listed as a folder.
        if is_folder(os.path.dirname(path)) and (is_content(path) or path.endswith("/")):
            groups[path] = files.files_at(path, CHANGE_BUDGET[1])
            files.entries.append(f"submodule {path}")
        else:
            files.entries.append(f"submodule the deletion of {path}")
    return bool(files.add(groups, CHANGE_BUDGET))


def _keep_commits(project: Git, git: Git, path: str, pin: str) -> bool:
    """As a patch: their parents are not in the project's repository."""
    try:
        git, commits = own_commits(git, pin)
        if not commits:
            return False
        options = ("--stdin", "--reverse", "--binary", "--diff-merges=first-parent")
        git("log", *options, "--format=email", given=revisions(commits, pin), into="patch")
        if not (size := os.path.getsize(f"{OURS}/patch")):
            return False
        if size > FILE_BYTES:
            raise Failed
        blob = project("hash-object", "-w", "--no-filters", f"{OURS}/patch").strip()
    except Failed:
        project.entries.append(f"submodule {path}/.git/ (not saved)")
        return False
    project.update("--index-info", paths=[f"100644 {blob}\t{path}/{PATCH}"])
    project.entries.append(f"submodule {path}/{PATCH}")
    return True
