"""One issue's file: reading it as people write it, and changing nothing but its state."""

import codecs
import json
import re
from pathlib import Path

from orchestrata.config.document import parse
from orchestrata.config.node import Node
from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import Blocker, Issue
from orchestrata.domain.text import encodable, one_line
from orchestrata.trackers.common import fold, labels

_BOMS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_OPENING = re.compile(r"\ufeff?\s*---[ \t]*(\r?\n|\Z)")
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*\r?$", re.MULTILINE)
_HEADING = re.compile(r"#{1,6}[ \t]+(.+?)(?: #+)?(?:\n|\Z)|(.+)\n=+[ \t]*(?:\n|\Z)")
_STATE = re.compile(
    r"""^[ \t]*["']?(?:state|status)["']?[ \t]*:(?P<value>[ \t]*"""
    r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s#]+(?:[ \t]+[^\s#]+)*)|)""",
    re.MULTILINE | re.IGNORECASE,
)
_PRIORITIES = {"urgent": 1, "high": 2, "medium": 3, "low": 4}


def encoding(data: bytes) -> str:
    return _BOMS.get(data[:2], "utf-8")


def decode(path: Path, data: bytes) -> str:
    """With its byte order mark and line ends as they are."""
    try:
        return data.decode(encoding(data))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not readable text.", "Save it as UTF-8.") from None


def read_issue(path: Path, data: bytes, first_state: str) -> Issue:
    """Its blockers have no state yet. A malformed file is a `UsageError`."""
    if encodable(path.name) != path.name:
        raise UsageError(f"The name of {encodable(str(path))} is not UTF-8.", "Rename it.")
    text = decode(path, data).removeprefix("\ufeff").replace("\r\n", "\n")
    if text.startswith("<<<<<<< "):
        raise UsageError(f"{path} starts with a merge conflict.", "Resolve it.")
    keys: dict[str, Node] = {}
    if span := _front_matter(path, text):
        keys = _keys(path, text[: span[1]])
        text = text[span[1] :].partition("\n")[2]
    body = text.strip()
    title = keys["title"].text().strip() if "title" in keys else ""
    if not title and (heading := _HEADING.match(body)):
        title, body = (heading[1] or heading[2]).strip(), body[heading.end() :].strip()
    title = title or one_line(body.partition("\n")[0], 100)
    if not title.strip("-#\0"):
        raise UsageError(f"{path} has no title or text.", "Write what is to be done.")
    state = keys.get("state") or keys.get("status")
    return Issue(
        id=path.stem,
        identifier=path.stem,
        title=title,
        state=(state.text().strip() if state else "") or first_state,
        description=body or None,
        priority=_priority(keys.get("priority")),
        labels=labels(_names(keys.get("labels"))),
        blocked_by=tuple(Blocker(None, name, None) for name in _names(keys.get("blocked_by"))),
        native_ref={"file": path.name},
    )


def with_state(path: Path, data: bytes, state: str) -> bytes:
    before = read_issue(path, data, "")
    text = decode(path, data)
    newline = "\r\n" if "\r\n" in text else "\n"
    value = (
        state
        if re.fullmatch(r"(?!(?i:null)$)\w+( \w+)*", state)
        else json.dumps(state, ensure_ascii=False)
    )
    if not (span := _front_matter(path, text)):
        start = int(text.startswith("\ufeff"))
        edits = [(start, start, f"---{newline}state: {value}{newline}---{newline}")]
    else:
        edits = [(*found.span("value"), f" {value}") for found in _STATE.finditer(text, *span)]
        edits.append((span[1], span[1], f"state: {value}{newline}"))
    for start, end, new in edits:
        changed = (text[:start] + new + text[end:]).encode(encoding(data))
        if _only_moved(path, changed, before, state):
            return changed
    raise UsageError(f"The state in {path} cannot be changed.", "Give `state:` a line of its own.")


def _only_moved(path: Path, data: bytes, before: Issue, state: str) -> bool:
    try:
        after = read_issue(path, data, "")
    except UsageError:
        return False
    return (after.state, after.title, after.description) == (
        state,
        before.title,
        before.description,
    )


def _front_matter(path: Path, text: str) -> tuple[int, int] | None:
    if not (opening := _OPENING.match(text)):
        return None
    if not (closing := _CLOSING.search(text, opening.end())):
        raise UsageError(f"{path}: the front matter never ends.", "Close it with a line of `---`.")
    return opening.end(), closing.start()


def _keys(path: Path, text: str) -> dict[str, Node]:
    keys: dict[str, Node] = {}
    for name, node in parse(path, text.replace("---", "", 1).encode()).entries().items():
        key = re.sub("[- ]", "_", fold(name))
        if not node.null and keys.setdefault(key, node) is not node:
            raise node.error(f"repeats the key on line {keys[key].line}", "Keep one of them.")
    return keys


def _names(node: Node | None) -> list[str]:
    texts = [item.text() for item in node.items()] if node else []
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def _priority(node: Node | None) -> int | None:
    word = fold(node.value) if node and isinstance(node.value, str) else ""
    number = re.fullmatch(r"p?([0-9]{1,9})(\.0)?", word)
    return int(number[1]) if number else _PRIORITIES.get(word)
