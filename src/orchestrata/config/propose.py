"""Guess a project's checks and `setup` from its files, without running anything."""

import json
import os
import re
from collections import deque
from itertools import islice
from pathlib import Path

_ENTRIES_TO_SCAN = 4000
_ENTRIES_PER_FOLDER = 1000
_TEST_FILES_TO_READ = 20
_BYTES_TO_READ = 256 * 1024

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|tests?\.py")
_TEST_FOLDERS = ("tests", "test")
_NOT_SOURCE = ("node_modules", "venv", "env", "build", "dist", "target", "vendor", "third_party")
_PYTHON_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
# For each lock file, the command that installs from it, and the folder that this fills.
_INSTALLERS = {
    "uv.lock": ("uv sync --frozen", ".venv"),
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "node_modules"),
    "yarn.lock": ("yarn install --frozen-lockfile", "node_modules"),
    "package-lock.json": ("npm ci", "node_modules"),
}


def propose_setup(checkout: Path) -> list[str]:
    """Install commands, but none for what the checkout has already: that needs no network."""
    commands: dict[str, str] = {}
    for lock_file, (command, folder) in _INSTALLERS.items():
        if _has(checkout, lock_file) and not os.path.lexists(checkout / folder):
            commands.setdefault(folder, command)
    return list(commands.values())


def propose_checks(checkout: Path) -> list[str]:
    """One check for each language at the project's root; failing that, `make test`."""
    checks = _node(checkout)
    if _has(checkout, "Cargo.toml"):
        checks.append("cargo test")
    if _has(checkout, "go.mod"):
        checks.append("go test ./...")
    if not checks or _has(checkout, *_PYTHON_FILES, "pytest.ini"):
        checks = _python(checkout) + checks
    return checks or _make(checkout)


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.isfile(folder / name) for name in names)


def _text(file: Path) -> str:
    """The start of a file; nothing if it is absent or unreadable."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_BYTES_TO_READ)


def _node(checkout: Path) -> list[str]:
    try:
        package = json.loads(_text(checkout / "package.json"))
        script = package["scripts"]["test"].strip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
    if not script or "no test specified" in script:
        return []
    declared = str(package.get("packageManager")).partition("@")[0]
    if declared in ("npm", "pnpm", "yarn"):
        return [f"{declared} test"]
    if _has(checkout, "pnpm-lock.yaml"):
        return ["pnpm test"]
    return ["yarn test" if _has(checkout, "yarn.lock") else "npm test"]


def _make(checkout: Path) -> list[str]:
    makefile = next(filter(None, (_text(checkout / name) for name in _MAKEFILES)), "")
    has_target = re.search(r"^(?:[\w.-]+ +)*test(?: +[\w.-]+)* *::?(?![:=])", makefile, re.M)
    return ["make test"] if has_target else []


def _python(checkout: Path) -> list[str]:
    tests = _test_files(checkout)
    if not tests:
        return []
    has_venv = _has(checkout, ".venv/bin/python")
    python = ".venv/bin/python" if has_venv else "python3"
    if not _wants_pytest(checkout, tests):
        if _has(checkout, "manage.py"):
            return [f"{python} manage.py test"]
        if arguments := _unittest_arguments(checkout, tests):
            return [f"{python} -m {arguments}"]
    if not any(test.name.startswith("test_") or test.stem.endswith("_test") for test in tests):
        return []
    if _has(checkout, ".venv/bin/pytest") and has_venv:
        return [f"{python} -m pytest -q"]
    # Run as a module, pytest can import from the root even if nothing else puts it on the path.
    root_is_on_path = _has(checkout, *_PYTHON_FILES, "pytest.ini", "conftest.py") or all(
        _in_package(test, checkout) for test in tests
    )
    return ["pytest -q" if root_is_on_path else "python3 -m pytest -q"]


def _test_files(checkout: Path) -> list[Path]:
    """A sample, from a bounded search that looks in the usual folders first."""
    usual = [checkout / name for name in _TEST_FOLDERS]
    folders = deque([checkout, *usual])
    found: list[Path] = []
    scanned = 0
    while folders and scanned < _ENTRIES_TO_SCAN and len(found) < _TEST_FILES_TO_READ:
        folder = folders.popleft()
        entries = _entries(folder)
        scanned += len(entries) + 1
        inner = [path for entry in entries if (path := _source_folder(entry)) and path not in usual]
        if folder.is_relative_to(usual[0]) or folder.is_relative_to(usual[1]):
            folders.extendleft(inner)
        else:
            folders.extend(inner)
        found += [Path(entry.path) for entry in entries if _TEST_FILE.fullmatch(entry.name)]
    return found[:_TEST_FILES_TO_READ]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(islice(entries, _ENTRIES_PER_FOLDER), key=lambda entry: entry.name)
    except OSError:
        return []


def _source_folder(entry: os.DirEntry[str]) -> Path | None:
    skipped = entry.name.startswith((".", "__")) or entry.name in _NOT_SOURCE
    return None if skipped or not entry.is_dir(follow_symlinks=False) else Path(entry.path)


def _wants_pytest(checkout: Path, tests: list[Path]) -> bool:
    if _has(checkout, "pytest.ini", "conftest.py", "tests/conftest.py", "test/conftest.py"):
        return True
    manifests = (*_PYTHON_FILES, "requirements-dev.txt", "requirements-test.txt")
    if any("pytest" in _text(checkout / name) for name in manifests):
        return True
    pytest_style = re.compile(
        r"^(?:(?:async )?def test|class Test\w*:|(?:import|from) pytest)", re.M
    )
    return any(pytest_style.search(_text(test)) for test in tests)


def _unittest_arguments(checkout: Path, tests: list[Path]) -> str | None:
    """How unittest finds all of these tests, if it can: finding none would count as a pass."""
    cases = [test for test in tests if "TestCase" in _text(test)]
    if not cases or not all(test.name.startswith("test") for test in cases):
        return None
    if all(_in_package(test, checkout) for test in cases):
        return "unittest"
    for name in _TEST_FOLDERS:
        if all(_in_package(test, checkout / name) for test in cases):
            return f"unittest discover -s {name}"
    return None


def _in_package(file: Path, top: Path) -> bool:
    """Whether the file can be imported with `top` on the path, by way of regular packages."""
    return file.is_relative_to(top) and all(
        _has(top / folder, "__init__.py") for folder in file.relative_to(top).parents[:-1]
    )
