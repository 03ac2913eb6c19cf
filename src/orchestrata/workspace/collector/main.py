"""The collector, from its request to its result."""

import marshal
import os
import stat
import sys

from orchestrata.workspace.collector.commits import pack_history
from orchestrata.workspace.collector.files import CHANGE_BUDGET, Files, ignored
from orchestrata.workspace.collector.plumbing import OURS, Failed, Git

# If git fails, the agent locked a file away or gave it attributes that git cannot honour.
_OVERRULED = ("-working-tree-encoding", "-working-tree-encoding -filter")


def main() -> None:
    with open(f"{OURS}/request", "rb") as file:
        request = marshal.load(file)
    if not os.read(0, 1):
        sys.exit("It was not asked to begin.")
    try:
        entries = collect(*request)
    except (Failed, OSError) as error:
        sys.exit(str(error))
    with open(f"{OURS}/result", "wb") as result:
        result.write(os.fsencode("\0".join(entries)))


def collect(
    program: str, start: str, caches: tuple[str, ...], submodules: dict[str, tuple[str, str]]
) -> list[str]:
    git = Git(program, [], dict(os.environ))
    tree = git.env["GIT_WORK_TREE"]
    for attributes in (*_OVERRULED, None):
        try:
            os.chdir(tree)
            pack_files(Files(git, start, caches), submodules)
            break
        except (Failed, PermissionError):
            if attributes is None:
                raise
            git.entries.clear()
            make_readable(tree)
            with open(f"{OURS}/info/attributes", "w") as file:
                file.write(f"* {attributes}\n")
    try:
        pack_history(git, start, CHANGE_BUDGET[0])
    except (Failed, OSError):
        git.entries.append("unsaved .git/")
    return git.entries


def pack_files(files: Files, submodules: dict[str, tuple[str, str]]) -> None:
    files.add_change()
    files.write_tree("tree")
    outside, is_more = ignored(files.git), False
    # What is left out goes into a copy, so that a second try starts from the change alone.
    with open(f"{OURS}/index", "rb") as index, open(f"{OURS}/whole", "wb") as copy:
        copy.write(index.read())
    files = Files(files.git.using(GIT_INDEX_FILE=f"{OURS}/whole"), files.start, files.caches)
    if submodules:
        from orchestrata.workspace.collector.submodules import set_aside

        is_more, in_submodules = set_aside(files, submodules)
        outside += in_submodules
    if files.add_ignored(outside) or is_more:
        files.write_tree("whole")
    loose = "".join(
        f"{fan}{name}\n"
        for fan in os.listdir(f"{OURS}/objects")
        if len(fan) == 2
        for name in os.listdir(f"{OURS}/objects/{fan}")
    )
    files.git("pack-objects", "-q", "--stdout", "--window=0", given=loose, into="work.pack")


def make_readable(folder: str) -> None:
    os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            make_readable(entry.path)
        elif entry.is_file(follow_symlinks=False):
            os.chmod(entry, entry.stat().st_mode | stat.S_IRUSR)
