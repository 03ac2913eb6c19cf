"""What a checkout of a commit is made of: the project, and the submodules that the user has."""

import functools
import os
import posixpath
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import some
from orchestrata.workspace.git import GitError
from orchestrata.workspace.repository import Repository

_UPDATE = "Run `git submodule update --init --recursive` to fetch what is missing."
_GITLINK = re.compile(rb"\x00160000 commit (\w+)\t([^\0]+)")
_ATTRIBUTES = ".gitattributes"
_KEPT_LISTINGS = 64

# A commit's attribute files, its number of files, and the pin of each submodule.
_Listing = tuple[tuple[str, ...], int, dict[str, str]]
_listings: dict[tuple[Path, str], _Listing] = {}


class Part(Struct, frozen=True):
    """One repository's share of a checkout. The project's own `path` is empty.

    `attributes` changes whenever the attributes do that decide how its files are written.
    """

    path: str
    repository: Repository
    base: str
    start: str
    attributes: tuple[str, ...]
    file_count: int


class Layout(Struct, frozen=True):
    """Parents come before their submodules.

    `pins` has the commit of every submodule, also of those that are no part for lack of objects.
    """

    parts: tuple[Part, ...]
    pins: dict[str, str]

    def notices(self) -> list[str]:
        empty = some(sorted(self.pins.keys() - {part.path for part in self.parts}))
        return [f"These submodules are empty, as yours are: {empty}. {_UPDATE}"] if empty else []

    def has_path(self, path: str) -> bool:
        part = [p for p in self.parts if not p.path or path.startswith(f"{p.path}/")][-1]
        return part.repository.has_path(part.start, posixpath.relpath(f"/{path}", f"/{part.path}"))

    def files(self) -> dict[str, str]:
        """Each path, with its blob. A submodule's files take the place of its pin."""
        files = dict(self.pins)
        for part in self.parts:
            files.pop(part.path, None)
            own = part.repository.files(part.start)
            files |= {posixpath.join(part.path, path): blob for path, blob in own.items()}
        return files


def layout_of(repository: Repository, base: str, start: str) -> Layout:
    """Of commits given by their ids, as the answer is cached.

    Submodules are found from the base, so that no edit to `.gitmodules` can redirect one.
    """
    layout = _of_base(repository, base)
    if start == base:
        return layout
    changes = repository.changes(base, start)
    own, *submodules = layout.parts
    edited = [f"{c.new_blob} {c.path}" for c in changes if c.path.endswith(_ATTRIBUTES)]
    own = replace(own, start=start, attributes=(*own.attributes, *edited))
    gone = tuple(f"{change.path}/" for change in changes if change.path in layout.pins)
    return Layout(
        (own, *(part for part in submodules if not f"{part.path}/".startswith(gone))),
        {path: pin for path, pin in layout.pins.items() if not f"{path}/".startswith(gone)},
    )


def populated(parent: Repository, path: str) -> Repository | None:
    """The submodule that the user has checked out at this path."""
    folder = parent.checkout / path
    if not os.path.lexists(folder / ".git"):
        return None
    try:
        found = Repository.find(folder, parent.git.env)
    except UsageError:
        return None
    return found if found.checkout == folder else None


@functools.lru_cache(maxsize=4)
def _of_base(repository: Repository, base: str) -> Layout:
    parts: list[Part] = []
    pins: dict[str, str] = {}

    def visit(path: str, source: Repository, commit: str, homes: list[Path]) -> None:
        attributes, count, links = _listing(source, commit)
        parts.append(Part(path, source, commit, commit, attributes, count))
        names = _names(source, commit) if links else {}
        for link, pin in links.items():
            pins[inner := posixpath.join(path, link)] = pin
            stores = [home / "modules" / names[link] for home in homes] if link in names else []
            if found := _holder(repository, inner, pin, stores):
                visit(inner, found, pin, [found.git_folder, *stores])

    visit("", repository, base, [repository.git_folder, repository.common_folder])
    return Layout(tuple(parts), pins)


def _listing(repository: Repository, commit: str) -> _Listing:
    """A commit never changes, and most tasks start from the same one as the last."""
    if (known := _listings.get(key := (repository.common_folder, commit))) is None:
        files = b"\0" + repository.git("ls-tree", "-r", "-z", commit)
        links = {os.fsdecode(name): pin.decode() for pin, name in _GITLINK.findall(files)}
        if len(_listings) >= _KEPT_LISTINGS:
            _listings.clear()
        known = _listings[key] = _attributes(files), files.count(0) - 1, links
    return known


def _attributes(listing: bytes) -> tuple[str, ...]:
    ends = (found.end() - 1 for found in re.finditer(rb"\.gitattributes\0", listing))
    return tuple(os.fsdecode(listing[listing.rfind(0, 0, end) + 1 : end]) for end in ends)


def _names(repository: Repository, commit: str) -> dict[str, str]:
    """Each submodule's name, by its path. As in git, a name that leads elsewhere is ignored."""
    query = (f"--blob={commit}:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    try:
        entries = repository.git.fields("config", "-z", "--no-includes", *query)
    except GitError:
        return {}
    pairs = (entry.partition("\n") for entry in entries)
    names = {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in pairs}
    return {path: name for path, name in names.items() if not {"", ".."} & set(name.split("/"))}


def _holder(project: Repository, path: str, pin: str, stores: list[Path]) -> Repository | None:
    """A repository of the user's that has the submodule's commit."""
    own = populated(project, path)
    others = (Repository.without_checkout(store, project.git.env) for store in stores)
    for candidate in filter(None, (own, *others)):
        if candidate.git("rev-parse", "-q", "--verify", f"{pin}^{{commit}}", ok=(0, 1, 128)):
            return candidate
    if own:
        raise UsageError(f"The submodule {path} lacks its pinned commit {pin[:12]}.", _UPDATE)
    return None
