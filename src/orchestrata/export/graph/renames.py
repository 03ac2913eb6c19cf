"""The names that a file has had. Git knows them, whether a task or a person renamed it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from orchestrata.domain.text import encodable
from orchestrata.export.graph.paths import Viewpoint
from orchestrata.ledger.history import ROOT, Past, is_under
from orchestrata.ledger.stamps import stamp_of

_RENAMES = ("log", "--follow", "--diff-filter=R", "--name-status", "--no-show-signature", "-z")
# A checkout that is gone or has no commit has no renames.
_ANY_OUTCOME = (0, 128)


class Names(NamedTuple):
    """Each of the `former` has the time of its rename, after which it is another file's."""

    path: str
    former: dict[str, str]

    def among(self, paths: Iterable[str]) -> list[str]:
        return [each for each in paths if is_under(each, self.path) or each in self.former]


def names_of(past: Past, view: Viewpoint, path: str) -> Names:
    """Commits from before the project's first task are not read."""
    names, first = Names(path, {}), past.first_task(view.project_root)
    if not (view.git and first) or path == ROOT:
        return names
    since = int(datetime.fromisoformat(first.created).timestamp())
    wanted = ("--format=%ct", f"--max-age={since}", view.tip, "--", path)
    git = view.git.using(GIT_LITERAL_PATHSPECS="1")
    fields, seconds = iter(git.fields(*_RENAMES, *wanted, ok=_ANY_OUTCOME)), 0
    for field in fields:
        if field.isdigit():
            seconds = int(field)
            continue
        old, new = (view.redact(encodable(next(fields))) for _ in range(2))
        # Git also follows a copy to its source, which is another file.
        if new == path:
            names.former.setdefault(path := old, stamp_of(seconds + 1))
    return names
