"""Applying one commit's change on top of another commit, with no checkout involved."""

from msgspec import Struct

from orchestrata.workspace.repository import Repository


class Merge(Struct, frozen=True):
    """The tree holds conflict markers in the files that `conflicts` names."""

    tree: str
    conflicts: tuple[str, ...]


def merge(repository: Repository, base: str, onto: str, commit: str) -> Merge:
    # Stand-in commits make `base` the merge base even if the target was rebased since.
    root = repository.commit(f"{base}^{{tree}}", [], "base")
    sides = {
        name: repository.commit(f"{side}^{{tree}}", [root], name)
        for name, side in (("target", onto), ("task", commit))
    }
    with repository.objects_only(sides) as git:
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        merging = git.using("core.fsync=committed")
        tree, *conflicts = merging.fields("merge-tree", *options, *sides, ok=(0, 1))
    return Merge(tree, tuple(filter(None, conflicts)))
