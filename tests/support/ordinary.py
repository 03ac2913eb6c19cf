"""An ordinary user, for tests that root runs. As a program, it runs its arguments as one."""

import os
import sys
from pathlib import Path

from support.user import ROOT

NOBODY = "54321"


def as_ordinary_user():
    """Where root runs the tests: a prefix that drops to a user who can still read this Python."""
    if os.getuid() != 0:
        return []
    needed = [Path(sys.base_prefix), ROOT]
    closed = {f for path in needed for f in path.parents if not f.stat().st_mode & 0o001}
    outermost = [folder for folder in closed if not closed & set(folder.parents)]
    return [
        *("bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL"),
        *(word for folder in outermost for word in ("--tmpfs", folder)),
        *(word for path in needed for word in ("--dir", path, "--bind", path, path)),
        *("setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", "--inh-caps=-all"),
    ]


if __name__ == "__main__":
    command = [*as_ordinary_user(), *sys.argv[1:]]
    os.execvpe(command[0], command, {"PATH": os.environ["PATH"], "HOME": "/nonexistent"})
