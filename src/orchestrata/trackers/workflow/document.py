"""From the files on disk to a tree of settings and a template."""

import os
import re
import stat
from pathlib import Path

from msgspec import Struct

from orchestrata.config.document import parse
from orchestrata.config.files import WORKFLOW_SETTINGS_FILE
from orchestrata.config.node import Node
from orchestrata.domain.text import decoded
from orchestrata.trackers.workflow.errors import WorkflowError, named_as

# All that is taken from a `workflow.yaml` that lies beside the named file.
_CONDUIT_KEYS = ("agents", "default_agent", "egress_allowlist", "security", "memory")
_LARGEST_FILE = 1024 * 1024
_OPENING = re.compile(r"(?>\s*<!--(?s:.*?)-->)*+\s*^-{3,}[ \t]*$", re.MULTILINE)
_CLOSING = re.compile(r"^(-{3,}|\.{3})[ \t]*$", re.MULTILINE)
_BAD_YAML = "workflow_parse_error"


class Document(Struct, frozen=True):
    path: Path
    keys: dict[str, Node]
    template: str
    template_line: int


def read_texts(path: Path) -> dict[Path, str]:
    """The file, then the `workflow.yaml` beside it if there is one."""
    beside = path.with_name(WORKFLOW_SETTINGS_FILE)
    files = [path, beside] if not _is_yaml(path) and os.path.lexists(beside) else [path]
    return {file: _decoded(file, _contents(file)) for file in files}


def document_of(texts: dict[Path, str]) -> Document:
    (path, text), *beside = texts.items()
    front, body = (text, "") if _is_yaml(path) else _split(path, text)
    keys = _keys(path, front)
    for file, more in beside:
        for name, node in _keys(file, more).items():
            if name in _CONDUIT_KEYS and keys.setdefault(name, node) is not node:
                with named_as(_BAD_YAML):
                    raise node.error(
                        f"is also in {path.name}, on line {keys[name].line}", "Keep one of them."
                    )
    line = text.count("\n", 0, len(text) - len(body.lstrip())) + 1
    return Document(path, keys, body.strip(), line)


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _contents(file: Path) -> bytes:
    try:
        status = file.stat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
            return file.read_bytes()
        problem = "it is not an ordinary file of at most 1 MiB"
    except OSError as error:
        problem = str(error.strerror)
    raise WorkflowError(
        "missing_workflow_file",
        f"{file} cannot be read: {problem}.",
        "Give the path of a workflow file.",
    )


def _decoded(file: Path, data: bytes) -> str:
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WorkflowError(
            _BAD_YAML, f"{file}, line {line}: this is not UTF-8.", "Save the file as UTF-8."
        ) from None


def _split(path: Path, text: str) -> tuple[str, str]:
    """The front matter keeps its line numbers."""
    if not (opening := _OPENING.match(text)):
        return "", text
    above = opening[0].count("\n")
    if not (closing := _CLOSING.search(text, opening.end())):
        raise WorkflowError(
            _BAD_YAML,
            f"{path}, line {above + 1}: the front matter is never closed.",
            "Put a line of `---` between the settings and the prompt.",
        )
    return "\n" * above + text[opening.end() : closing.start()], text[closing.end() :]


def _keys(file: Path, text: str) -> dict[str, Node]:
    with named_as(_BAD_YAML):
        root = parse(file, text.encode())
    if not isinstance(root.value, dict):
        raise WorkflowError(
            "workflow_front_matter_not_a_map",
            f"{file}, line {root.line}: the settings are not a mapping.",
            "Write `key: value` pairs, with a space after each colon.",
        )
    return root.value
