"""What tools leave behind, and no diff should hold even if the project has no `.gitignore`."""

import fnmatch
import re

# Of no worth to anyone: never listed, never saved.
CACHES = (
    *("__pycache__", "*.pyc", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", "*.egg-info", ".coverage", ".eslintcache", ".gradle", ".DS_Store"),
)
# Left out of the diff like any ignored file, and listed as such.
INSTALLS = (".venv", "node_modules")

_NAME = re.compile("|".join(map(fnmatch.translate, (*CACHES, *INSTALLS))))


def is_clutter(path: str) -> bool:
    return any(_NAME.match(part) for part in path.split("/"))
