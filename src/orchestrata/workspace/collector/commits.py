"""The agent's own commits and stashes, which its working files may no longer show."""

import os

from orchestrata.workspace.collector.plumbing import OURS, Git, quoted, read


def own_commits(git: Git, start: str) -> tuple[Git, dict[str, str]]:
    """Git with the agent's objects too, and the name of each tip other than `start`."""
    folder = f"{git.env['GIT_WORK_TREE']}/.git"
    if moved := read(folder).removeprefix("gitdir: ").rstrip("\n"):
        # Several of git's commands move a submodule's directory into its parent's.
        folder = os.path.join(os.path.dirname(folder), moved)
    tips = {oid: name for name, oid in agent_refs(folder, len(start)) if oid != start}
    if not tips:
        return git, {}
    alternates = f"{git.env['GIT_ALTERNATE_OBJECT_DIRECTORIES']}:{quoted(f'{folder}/objects')}"
    git = git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=alternates)
    kinds = git("cat-file", "--batch-check", given="".join(f"{tip}\n" for tip in tips))
    commits = [line.split()[0] for line in kinds.splitlines() if " commit " in line]
    return git, {oid: tips[oid] for oid in commits}


def revisions(commits: dict[str, str], start: str) -> str:
    return "".join(f"{line}\n" for line in (*commits, f"^{start}"))


def pack_history(git: Git, start: str, room: int) -> None:
    git, commits = own_commits(git, start)
    if commits:
        options = ("-q", "--stdout", "--revs")
        git("pack-objects", *options, given=revisions(commits, start), into="history.pack")
        git.entries += [f"commit {oid} {name}" for oid, name in commits.items()]
        copy_lfs_objects(room)


def copy_lfs_objects(room: int) -> None:
    """Those commits hold only pointers. The host works out each object's name for itself."""
    paths = [f"{top}/{name}" for top, _, names in os.walk(".git/lfs/objects") for name in names]
    for number, path in enumerate(filter(os.path.isfile, paths)):
        if (room := room - os.path.getsize(path)) < 0:
            raise OSError("too large")
        os.makedirs(f"{OURS}/lfs/objects/of/commits", exist_ok=True)
        with open(path, "rb") as old, open(f"{OURS}/lfs/objects/of/commits/{number}", "wb") as new:
            new.writelines(iter(lambda: old.read(2**20), b""))


def agent_refs(folder: str, length: int) -> list[tuple[str, str]]:
    """Names and ids, read as plain files. A commit that HEAD is at comes last, named HEAD."""
    refs = {name: oid for oid, _, name in map(split, read(f"{folder}/packed-refs").splitlines())}
    for parent, _, names in os.walk(f"{folder}/refs"):
        paths = [f"{parent}/{name}" for name in names]
        refs |= {path.removeprefix(f"{folder}/"): read(path).strip() for path in paths}
    log = read(f"{folder}/logs/refs/stash").split("\n")
    stashes = [("refs/stash", split(split(line)[2])[0]) for line in log]
    head = read(f"{folder}/HEAD").strip()
    found = [*stashes, *refs.items(), ("HEAD", refs.get(head.removeprefix("ref: "), head))]
    return [
        (n, oid) for n, oid in found if len(oid) == length and not oid.strip("0123456789abcdef")
    ]


def split(line: str) -> tuple[str, str, str]:
    return line.partition(" ")
