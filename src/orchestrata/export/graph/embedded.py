"""The graph in a file of the state folder, kept by Ladybug."""

import contextlib
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import ladybug

from orchestrata.domain.graph import Query
from orchestrata.export.graph import cypher as text
from orchestrata.export.graph.model import ENDS, PROPERTIES
from orchestrata.export.graph.store import MARKER, Rows

_TYPES = {str: "STRING", int: "INT64", float: "DOUBLE", bool: "BOOLEAN"}
_BUFFER_BYTES = 512 * 2**20
# It reserves this much address space. Its default, 8 TiB, is more than some machines allow.
_MAX_BYTES = 2**35
_THREADS = 2


class Embedded:
    """`opened` is called once a user's query is all that is left to allocate memory."""

    def __init__(self, folder: Path, edition: str, afresh: bool, opened: Callable[[], None]):
        self._file = folder / f"{edition}-{ladybug.Database.get_storage_version()}.lbug"
        self._opened = opened
        if not afresh:
            # A file that is damaged or of another edition holds nothing that the ledger lacks.
            with contextlib.suppress(RuntimeError, IndexError):
                if self._file.exists():
                    self._open(read_only=False)
                    self.prepare()
                    return
        folder.mkdir(mode=0o700, exist_ok=True)
        for file in folder.glob("*.lbug*"):
            file.unlink()
        self._open(read_only=False)
        self.prepare()

    def prepare(self) -> None:
        shared = {"ledger": str, "name": str}
        tables = {MARKER: {"edition": str, "seq": int}}
        tables |= {label: shared | properties for label, properties in PROPERTIES.items()}
        for label, properties in tables.items():
            columns = ", ".join(f"{name} {_TYPES[kind]}" for name, kind in properties.items())
            self.run(f"CREATE NODE TABLE IF NOT EXISTS {label}(id STRING PRIMARY KEY, {columns})")
        for relation, (source, target) in ENDS.items():
            self.run(f"CREATE REL TABLE IF NOT EXISTS {relation}(FROM {source} TO {target})")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN TRANSACTION")
        yield
        self.run("COMMIT")

    def run(self, cypher: str, **parameters: object) -> list[list[Any]]:
        return list(self._rows(cypher, parameters))[1:]

    def typed(self, expression: str, kind: type) -> str:
        """A field that is null in every row would be taken for a string."""
        return f"CAST({expression} AS {_TYPES[kind]})"

    def ask(self, query: Query) -> Rows:
        self.close()
        self._open(read_only=True)
        self._opened()
        try:
            for row in self._rows(query.cypher, query.parameters):
                yield list(map(_plain, row))
        except RuntimeError as error:
            if "bad_alloc" in str(error) or "Unable to allocate memory" in str(error):
                raise MemoryError from error
            if "read-only database" in str(error):
                raise text.only_reads() from error
            raise text.mistake(query.cypher, str(error)) from error

    def close(self) -> None:
        self._connection.close()
        self._database.close()

    def _open(self, read_only: bool) -> None:
        self._database = ladybug.Database(
            self._file,
            buffer_pool_size=_BUFFER_BYTES,
            max_num_threads=_THREADS,
            max_db_size=_MAX_BYTES,
            read_only=read_only,
        )
        self._connection = ladybug.Connection(self._database)

    def _rows(self, cypher: str, parameters: dict[str, Any]) -> Rows:
        result = self._connection.execute(cypher, parameters)
        assert not isinstance(result, list)
        with result:
            yield result.get_column_names()
            while result.has_next():
                yield list(result.get_next())


def _plain(value: Any) -> Any:
    """As a Bolt server's result is shown."""
    match value:
        case {"_NODES": nodes, "_RELS": edges}:
            return {"nodes": _plain(nodes), "edges": _plain(edges)}
        case {"_SRC": _, "_LABEL": relation}:
            return {"type": relation}
        case {"_ID": _, "_LABEL": label, **properties}:
            return text.node(label, properties)
        case dict():
            return {str(key): _plain(each) for key, each in value.items()}
        case list():
            return list(map(_plain, value))
        case Decimal():
            return int(value) if value == int(value) else float(value)
    return value
