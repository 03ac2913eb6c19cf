"""A user's Cypher, its errors and its results, made alike for every store."""

import re
from typing import Any

from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError
from orchestrata.domain.graph import Query
from orchestrata.domain.text import one_line
from orchestrata.export.graph.model import ENDS, PROPERTIES

MEMORY_MB = 1024

_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|//[^\n]*|/\*.*?\*/""", re.S)
# How each says where, and its first column's number: Ladybug, Memgraph, Neo4j, ArcadeDB, ANTLR.
_PLACES = (
    (re.compile(r"\(line: (\d+), offset: (\d+)\).*", re.S), 0),
    (re.compile(r"^Error on line (\d+) position (\d+)\.?"), 1),
    (re.compile(r"\(line (\d+), column (\d+) .*", re.S), 1),
    (re.compile(r"at line (\d+), column (\d+).*", re.S), 0),
    (re.compile(r"(?:at )?line (\d+):(\d+)"), 0),
)
_UNKNOWN = re.compile(r"(?:Table|Variable|function|property|variable:) '?(\w+)")
_PROPERTIES = sorted({"id", "name"}.union(*PROPERTIES.values()))
# What commands and docs call these elsewhere.
_LABELS = {"task": "Intent", "file": "Artifact", "attempt": "Run", "repository": "Project"}
_MESSAGE_CHARS, _CONTEXT_CHARS = 400, 60


def checked(query: Query) -> str:
    """The one statement, without a final semicolon. Ladybug reads a missing parameter as null."""
    code = _code(query.cypher)
    statement, _, rest = code.partition(";")
    if not statement.strip():
        raise UsageError("The query is empty.", "Try `MATCH (i:Intent) RETURN i.title LIMIT 5`.")
    if rest.strip("; \t\r\n"):
        raise _at(query.cypher, len(statement), "Only one statement can be run at a time.")
    for used in re.finditer(r"\$(\w+)", code):
        if used[1] not in query.parameters:
            problem = f"{used[0]} has no value. Give one with --param {used[1]}=VALUE."
            raise _at(query.cypher, used.start(), problem)
    return query.cypher[: len(statement)]


def with_memory_limit(cypher: str) -> str:
    """Memgraph's own clause, which a query may have only once, at its end."""
    if re.search(r"(?i)\bQUERY\s+MEMORY\b", _code(cypher)):
        return cypher
    return f"{cypher}\nQUERY MEMORY LIMIT {MEMORY_MB} MB"


def mistake(cypher: str, message: str) -> UsageError:
    message = re.sub(r"^\w+ exception: ", "", message)
    for pattern, first in _PLACES:
        if place := pattern.search(message):
            before = cypher.split("\n")[: int(place[1]) - 1]
            offset = sum(len(line) + 1 for line in before) + int(place[2]) - first
            return _at(cypher, min(offset, len(cypher)), pattern.sub("", message, 1))
    if name := _UNKNOWN.search(message):
        code, is_table = _code(cypher), name[0].startswith("Table")
        lead = r"[:|]\s*" if is_table else r"\b"
        if word := re.search(rf"(?i){lead}({name[1]})\b", code):
            hint = suggest(name[1], _PROPERTIES) if name[0].startswith("property") else ""
            hint = _other_table(name[1], code[: word.start()]) if is_table else hint
            return _at(cypher, word.start(1), f"{message} {hint}")
    return UsageError(f"The query failed: {one_line(message, _MESSAGE_CHARS)}")


def only_reads() -> UsageError:
    return UsageError("The query would change the graph, which is only a view of the ledger.")


def node(label: str, properties: dict[Any, Any]) -> dict[str, Any]:
    return {"label": label} | {k: v for k, v in sorted(properties.items()) if v is not None}


def _other_table(name: str, before: str) -> str:
    """An edge's type is named in square brackets, and a node's label in round ones."""
    if before.rfind("[") > before.rfind("("):
        return suggest(name, ENDS)
    return suggest(_LABELS.get(name.lower().removesuffix("s"), name), PROPERTIES)


def _code(cypher: str) -> str:
    """With strings and comments blanked, and everything else in its place."""
    return _QUOTED.sub(lambda found: " _"[found[0][0] != "/"] * len(found[0]), cypher)


def _at(cypher: str, offset: int, problem: str) -> UsageError:
    before, after = cypher[:offset].split("\n"), cypher[offset:].split("\n")[0]
    lead = before[-1][-_CONTEXT_CHARS:].replace("\t", " ")
    return UsageError(
        f"Line {len(before)}, column {len(before[-1]) + 1} of the query:"
        f" {one_line(problem, _MESSAGE_CHARS)}\n  {lead}{after[:_CONTEXT_CHARS]}"
        f"\n  {' ' * len(lead)}^"
    )
