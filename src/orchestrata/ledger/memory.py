"""Memory's tables: the entries, and a full-text index that also says who may read each."""

import contextlib
import hashlib
import itertools
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from orchestrata.domain.memory import Entry, Forget

# Of the entries that match, this many of the newest are ranked. It bounds the time of a search.
_WINDOW = 1_000
_CACHE_KIB = 128
_MAX_WORDS = 32
_MAX_QUERY_CHARS = 10_000
# These scripts put no space between words, so each character is indexed as one.
_UNSPACED = re.compile(r"[\u0e01-\u0e30\u3041-\u30ff\u3400-\u9fff]")
# To rank a word, the index counts every entry that has it. So the reader's marks stay out of that.
_RANKED = """
    WITH seen(id) AS (SELECT rowid FROM memory_index(:seen) ORDER BY rowid DESC LIMIT :window),
    best AS (
        SELECT rowid AS id, bm25(memory_index, 4, 1, 0) AS score FROM memory_index(:words)
        WHERE rowid >= (SELECT min(id) FROM seen) AND +rowid IN seen
        ORDER BY score, id DESC LIMIT :limit
    )
    SELECT record FROM best JOIN memory USING (id) ORDER BY score, id DESC
"""


class Reader(NamedTuple):
    """It sees its own scope, and the entries that share a tag. With no `scope`, it sees all."""

    project_root: str
    scope: str | None = None
    tags: tuple[str, ...] = ()

    def filter(self) -> str:
        names = [f"scope {self.scope}", *(f"tag {tag}" for tag in self.tags)]
        marks = _marks(self.project_root, ["all"] if self.scope is None else names)
        return f"marks:({' OR '.join(marks)})"


class Memory:
    """Any thread may ask. They take turns on one connection, whose cache is small."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._turn = threading.Lock()

    def close(self) -> None:
        with self._turn:
            self._database.close()

    def search(self, reader: Reader, text: str, limit: int) -> list[Entry]:
        """Entries with every word come first, then those with a rare one, then those with any."""
        found: dict[str, None] = {}
        with self._open() as database:
            for words in _tiers(database, _phrases(text)):
                seen = f"{reader.filter()} AND {{name text}}:({words})"
                sizes = {"window": _WINDOW, "limit": limit + len(found)}
                rows = database.execute(_RANKED, {"seen": seen, "words": words, **sizes})
                found |= dict.fromkeys(record for (record,) in rows)
                if len(found) >= limit:
                    break
        return _entries(itertools.islice(found, limit))

    def newest(self, reader: Reader, limit: int, key: str | None = None) -> list[Entry]:
        wanted = _marks(reader.project_root, [] if key is None else [f"key {key}"])
        match = " AND ".join([reader.filter(), *(f"marks:{mark}" for mark in wanted)])
        query = (
            "SELECT record FROM memory WHERE id IN"
            " (SELECT rowid FROM memory_index(?) ORDER BY rowid DESC LIMIT ?) ORDER BY id DESC"
        )
        with self._open() as database:
            return _entries(record for (record,) in database.execute(query, (match, limit)))

    def count(self, project_root: str, scope: str | None = None) -> int:
        query = "SELECT count(*) FROM memory WHERE project_root = ?"
        with self._open() as database:
            if scope is None:
                return int(database.execute(query, (project_root,)).fetchone()[0])
            rows = database.execute(f"{query} AND scope = ?", (project_root, scope))
            return int(rows.fetchone()[0])

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._turn:
            yield self._database


def store(database: sqlite3.Connection, fields: Mapping[str, Any]) -> None:
    """An entry's fields, already redacted. A rewritten entry becomes the newest."""
    root, scope, key, tags = (fields[name] for name in ("project_root", "scope", "key", "tags"))
    forget(database, Forget(root, (scope, key)))
    row = (root, scope, key, msgspec.json.encode(fields).decode())
    number = database.execute("INSERT INTO memory VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    names = ["all", f"scope {scope}", f"key {key}", *(f"tag {tag}" for tag in tags)]
    text = _indexed(" ".join([fields["value"], *tags]))
    database.execute(
        "INSERT INTO memory_index (rowid, name, text, marks) VALUES (?, ?, ?, ?)",
        (number, _indexed(key), text, " ".join(_marks(root, names))),
    )


def forget(database: sqlite3.Connection, what: Forget) -> None:
    rows = "memory WHERE project_root = ?" + (" AND scope = ? AND key = ?" if what.entry else "")
    values = (what.project_root, *(what.entry or ()))
    database.execute(f"DELETE FROM memory_index WHERE rowid IN (SELECT id FROM {rows})", values)
    database.execute(f"DELETE FROM {rows}", values)


def _marks(project_root: str, names: Iterable[str]) -> list[str]:
    """Words that stand for names within one project, whatever characters those hold."""
    digests = (hashlib.sha256(ascii((project_root, name)).encode()) for name in names)
    return [f"m{digest.hexdigest()[:24]}0" for digest in digests]


def _indexed(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def _phrases(text: str) -> list[str]:
    """Each word is quoted, so that no text is read as the syntax of a query."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:_MAX_QUERY_CHARS]))
    return [f'"{_indexed(word)}"' for word in dict.fromkeys(map(str.lower, words))][:_MAX_WORDS]


def _tiers(database: sqlite3.Connection, phrases: list[str]) -> Iterator[str]:
    if phrases:
        yield " AND ".join(phrases)
    if len(phrases) > 1:
        count = "SELECT count(*) < ?2 FROM (SELECT 1 FROM memory_index(?1) LIMIT ?2)"
        rare = [each for each in phrases if database.execute(count, (each, _WINDOW)).fetchone()[0]]
        if 0 < len(rare) < len(phrases):
            yield " OR ".join(rare)
        yield " OR ".join(phrases)


def _entries(records: Iterable[str]) -> list[Entry]:
    return [msgspec.json.decode(record, type=Entry) for record in records]
