"""The instruction files that a harness would miss in the sandbox, gathered into one text.

A harness there has a scratch home and distrusts the workspace, so it finds little by itself.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from orchestrata.config.launch import Turn

CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")

# Claude Code's rules for `@path`: at most five hops, never inside code, and `\ ` for a space.
_MAX_HOPS = 5
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_MAX_PATHS, _MAX_CHARS = 2_000, 4_000_000

# The text of each file, by the path that the model is shown.
Files = dict[str, str]
_Reader = Callable[[str], str | None]


def user_folder(turn: Turn, variable: str, default: str) -> Path:
    """Where the user keeps a harness's configuration, on the host."""
    return Path(turn.user_env.get(variable) or turn.user_home / default)


def user_files(turn: Turn, *paths: Path) -> Files:
    """The first of these files on the host that has any text, with what it imports."""

    def read(path: str) -> str | None:
        return host_text(turn.user_home / path.removeprefix("~/"))

    return _first(read, map(str, paths))


def project_files(turn: Turn, *paths: str) -> Files:
    """The first of these files in the workspace that has any text, with what it imports."""

    def read(path: str) -> str | None:
        inside = Path(os.path.normpath(turn.cwd / path))
        if not inside.is_relative_to(turn.cwd):
            return None
        return turn.project_file(str(inside.relative_to(turn.cwd)))

    return _first(read, paths)


def claude_files(turn: Turn) -> Files:
    """The project's files that Claude Code reads, apart from its rules."""
    return {k: v for path in CLAUDE_FILES for k, v in project_files(turn, path).items()}


def shared_files(turn: Turn) -> Files:
    """The project's files that every harness gets."""
    return project_files(turn, "AGENTS.md") | claude_files(turn)


def host_text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None
    except OSError:
        return None


def render(user: Files, project: Files, known: Iterable[str] = ()) -> bytes:
    """One document that holds each text once, and none that the model gets anyway (`known`)."""
    seen = set(known)
    sections = []
    for owner, files in (("The user's", user), ("This project's", project)):
        for path, text in files.items():
            if text not in seen:
                seen.add(text)
                sections.append(f"# {owner} instructions, from {path}\n\n{text}\n")
    return "\n".join(sections).encode()


def _first(read: _Reader, paths: Iterable[str]) -> Files:
    return next(filter(None, (_with_imports(read, path) for path in paths)), {})


def _with_imports(read: _Reader, start: str) -> Files:
    files: Files = {}
    paths, room = [start], _MAX_CHARS
    for _ in range(_MAX_HOPS + 1):
        texts: Files = {}
        for path in paths:
            if path not in files and len(files) < _MAX_PATHS and room > 0:
                files[path] = texts[path] = (read(path) or "").strip()
                room -= len(texts[path])
        paths = [target for path, text in texts.items() for target in _imports(path, text)]
    return {path: text for path, text in files.items() if text}


def _imports(path: str, text: str) -> Iterator[str]:
    for written in _IMPORT.findall(_CODE.sub("", text)):
        target = written.replace("\\ ", " ")
        folder = "" if target.startswith("~/") else os.path.dirname(path)
        yield os.path.normpath(os.path.join(folder, target))
