"""The commits of open tasks, in a backup. They live under refs that no clone or push carries."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import Env
from orchestrata.domain.records import Task
from orchestrata.workspace import refs
from orchestrata.workspace.repository import Repository

_FOLDER = "commits"


class _Listing(Struct, frozen=True):
    """It lies beside a pack of all that the refs reach and the repository's remotes do not."""

    git_folder: str
    refs: dict[str, str]


def packed(tasks: Iterable[Task], env: Env, scratch: Path, problems: list[str]) -> dict[str, Path]:
    """Returns the files, by their names in the backup."""
    owners: dict[Path, set[str]] = defaultdict(set)
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for task in tasks:
        places[task.checkout, task.project_root].append(task.id)
    for (checkout, root), ids in places.items():
        if store := _store(checkout, env) or _store(root, env):
            owners[store.common_folder].update(ids)
        else:
            problems.append(f"{checkout} is gone, so the commits of its open tasks are left out.")
    for number, (folder, wanted) in enumerate(owners.items()):
        (place := scratch / _FOLDER / str(number) / "pack").mkdir(parents=True)
        store = Repository.without_checkout(folder, env)
        assert store is not None
        _pack(store, wanted, place)
    files = (scratch / _FOLDER).glob("*/pack/*")
    return {str(file.relative_to(scratch)): file for file in files if file.suffix != ".idx"}


def put_back(unpacked: Path, env: Env, problems: list[str]) -> None:
    """No ref that exists is moved."""
    for file in sorted((unpacked / _FOLDER).glob("*/pack/refs.json")):
        listing = msgspec.json.decode(file.read_bytes(), type=_Listing)
        try:
            store = Repository.without_checkout(Path(listing.git_folder), env)
            if store is None:
                raise OrchestrataError("It is not there.")
            there = refs.named(store, "refs/orchestrata")
            if lacking := {ref: oid for ref, oid in listing.refs.items() if ref not in there}:
                for pack in file.parent.glob("*.pack"):
                    store.git("index-pack", "--stdin", stdin=pack.read_bytes())
                whole = ("--quiet", "--objects", "--stdin", "--not", "--all")
                store.git("rev-list", *whole, stdin="\n".join(lacking.values()).encode())
                refs.point(store, lacking)
        except OrchestrataError as error:
            problems.append(
                f"The commits of open tasks were not put into {listing.git_folder}. {error}"
                " Clone or fetch the project there, and restore again."
            )


def _store(folder: str, env: Env) -> Repository | None:
    if os.path.isfile(os.path.join(folder, ".git")):
        try:
            return Repository.find(Path(folder), env)
        except OrchestrataError:
            return None
    return Repository.without_checkout(Path(folder), env)


def _pack(store: Repository, task_ids: set[str], place: Path) -> None:
    """With no remote, the user's own branches stand for what a restore can count on."""
    every = refs.named(store, "refs/orchestrata")
    pins = {ref: oid for ref, oid in every.items() if ref.split("/")[2] in task_ids}
    known = refs.named(store, "refs/remotes") or refs.named(store, "refs/heads")
    edges = [f"^{oid}" for ref, oid in known.items() if "/orchestrata" not in ref]
    revisions = "".join(f"{each}\n" for each in (*pins.values(), *edges)).encode()
    options = ("-q", "--revs", "--missing=allow-any", str(place / "pack"))
    store.borrowed_by(place.parent)("pack-objects", *options, stdin=revisions)
    listing = _Listing(str(store.common_folder), pins)
    (place / "refs.json").write_bytes(msgspec.json.encode(listing))
