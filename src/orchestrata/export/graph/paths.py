"""From a path as a person or an agent types it to the name that the ledger has for it."""

import os.path
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import encodable
from orchestrata.ledger.history import Past
from orchestrata.workspace.git import Git

# As compilers, grep and links name a place in a file.
_POSITION = re.compile(r"(:\d+){1,2}:?$|#L\d+(-L?\d+)?$")


class Viewpoint(NamedTuple):
    """Where the asker stands. `redact` is the ledger's, which has also passed over its paths.

    One who is `confined` may learn nothing of the host's files. `git` is the checkout's, and has
    the renames up to the commit `tip`.
    """

    project_root: str
    checkout: str
    redact: Callable[[str], str]
    cwd: str | None = None
    confined: bool = False
    git: Git | None = None
    tip: str = "HEAD"

    def has(self, path: str) -> bool:
        return not self.confined and os.path.lexists(os.path.join(self.checkout, path))


class Named(NamedTuple):
    path: str
    exists: bool


def resolved(past: Past, view: Viewpoint, typed: str) -> Named:
    """The likeliest reading that a task has changed or that is there, or else the plainest."""
    readings = [
        Named(view.redact(encodable(path)), view.has(path))
        for path in dict.fromkeys(_readings(view, typed))
    ]
    if not readings:
        raise UsageError(
            f"{encodable(typed)} is outside the repository {view.checkout}.",
            "Name a file or a folder in it.",
        )
    for each in readings:
        if each.exists or past.has_changed(view.project_root, each.path):
            return each
    return readings[0]


def _readings(view: Viewpoint, typed: str) -> Iterator[str]:
    for text in (typed, _POSITION.sub("", typed) or typed):
        for start in (view.cwd or view.checkout, view.checkout):
            for path in _inside(view, os.path.normpath(os.path.join(start, text))):
                yield from (path, unicodedata.normalize("NFC", path))
                yield unicodedata.normalize("NFD", path)


def _inside(view: Viewpoint, path: str) -> Iterator[str]:
    """Git keeps no path that goes through a link, but a link can itself be changed."""
    if "\0" in path:
        return
    folder, name = os.path.split(path)
    real = os.path.abspath if view.confined else os.path.realpath
    for whole in (os.path.join(real(folder), name), real(path)):
        for root in (view.checkout, view.project_root):
            if os.path.commonpath([whole, root]) == root:
                yield os.path.relpath(whole, root)
                break
