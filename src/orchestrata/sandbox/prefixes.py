"""What an install can hold beside its programs: settings, and old copies of the project."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from orchestrata.sandbox.exposure import within
from orchestrata.sandbox.profile import HAS_NAMESPACES, Exposure

_SYSTEM = (Path("/usr"), Path("/usr/local"))
# Where version managers, conda and Homebrew keep one install inside another.
_NESTED = ("versions/*", "versions/*/envs/*", "installs/*/*", "opt/maven", "opt/maven/libexec")
_PACKAGE_FOLDERS = ("lib/python*/site-packages", "lib/python*/dist-packages")
_FOLDER_DEPENDENCY = re.compile(r"^  '?(@?[^@\s']+)@file:([^:('\s]+)'?:$", re.MULTILINE)
_NOT_SOURCE = ("test", "tests", "doc", "docs", "examples", "build")


def shown_prefixes(exposed: Exposure) -> list[Path]:
    """The root of each install that a sandbox can see, in whole or in part."""
    depths = {"lib": 1, "site-packages": 3}
    folders = (path for path in exposed.paths if os.path.isdir(path))
    outer = {
        path.parents[depths[path.name] - 1] if path.name in depths else path for path in folders
    }
    inner = {found for prefix in outer for pattern in _NESTED for found in prefix.glob(pattern)}
    return sorted({*_SYSTEM, *outer, *inner})


def package_folders(prefixes: Iterable[Path]) -> list[Path]:
    return [
        f for prefix in prefixes for each in _PACKAGE_FOLDERS for f in sorted(prefix.glob(each))
    ]


def copied_sources(prefixes: Iterable[Path], checkout: Path, root: Path) -> Iterator[Path]:
    """Source folders of the checkout whose installed code would not be the workspace's.

    That is a copy, or an install of the project's `root` when the checkout is a linked worktree.
    """
    for packages in package_folders(prefixes):
        for record in sorted(packages.glob("*.dist-info/direct_url.json")):
            try:
                origin = json.loads(record.read_bytes())
                folder = Path(unquote(origin["url"]).removeprefix("file://"))
                is_linked = origin["dir_info"].get("editable") and HAS_NAMESPACES
                if within(folder, [root]) and not within(folder, [checkout]):
                    folder, is_linked = checkout / folder.relative_to(root), False
                if within(folder, [checkout]) and not is_linked:
                    yield _source_folder(folder, record.with_name("RECORD"))
            except (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error):
                continue


def copied_packages(modules: Path) -> Iterator[tuple[Path, str]]:
    """pnpm copies a `file:` dependency. Each copy in `node_modules`, with its folder as written."""
    lock = modules / ".pnpm/lock.yaml"
    text = lock.read_text(errors="replace") if os.path.isfile(lock) else ""
    for name, folder in dict.fromkeys(_FOLDER_DEPENDENCY.findall(text)):
        for copy in lock.parent.glob(f"{name.replace('/', '+')}@file+*/node_modules/{name}"):
            yield copy.relative_to(modules), folder


def _source_folder(project: Path, listing: Path) -> Path:
    """The folder that has the most of the installed modules. The usual ones win a tie."""
    rows = csv.reader(listing.read_text().splitlines() if listing.exists() else ())
    modules = [row[0] for row in rows if row and row[0].endswith(".py")]
    others = (each for each in sorted(project.iterdir()) if each.name not in _NOT_SOURCE)
    folders = filter(os.path.isdir, [project / "src", project, *others])
    return max(folders, key=lambda folder: sum(os.path.isfile(folder / each) for each in modules))
