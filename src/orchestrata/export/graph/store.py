"""What the graph needs of a database, and the Cypher that keeps one in step with the ledger.

Only our own names go into a statement's text. Every value is a parameter.
"""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from orchestrata.domain.graph import Label, Node, Query
from orchestrata.export.graph.model import ENDS, PROPERTIES, Subgraph
from orchestrata.ledger.history import Identity, past_of

MARKER = "Ledger"
# The columns, and then each row.
Rows = Iterator[list[Any]]

_TASKS, _ROWS = 1_000, 5_000
_UNCHANGING = ("Artifact", "Agent", "Verdict")
_SHAPE = hashlib.sha256(ascii((PROPERTIES, ENDS)).encode()).hexdigest()[:8]


class Store(Protocol):
    def prepare(self) -> None:
        """Make the tables or the indexes that are lacking."""

    def transaction(self) -> contextlib.AbstractContextManager[None]: ...

    def run(self, cypher: str, **parameters: object) -> list[list[Any]]: ...

    def typed(self, expression: str, kind: type) -> str:
        """The expression, as it can be assigned to a property of that type."""

    def ask(self, query: Query) -> Rows:
        """Run a user's query, which must change nothing."""


def edition_of(identity: Identity) -> str:
    """A graph of another edition was made by another version, or from a ledger since restored."""
    return f"{_SHAPE}-{identity.epoch}"


class Mirror:
    """The store holds its own position, so one that lost its data fills up again by itself.

    Each node names its ledger, so a server can hold the graphs of several users, and other data.
    `beat` is called after each step.
    """

    def __init__(
        self, store: Store, ledger: Path, identity: Identity, beat: Callable[[], object]
    ) -> None:
        self._store = store
        self._ledger = ledger
        self._identity = identity
        self._beat = beat

    def catch_up(self, afresh: bool) -> int:
        """Returns the number of tasks that were written."""
        marker = f"MATCH (n:{MARKER} {{id: $ledger}})"
        with past_of(self._ledger) as past:
            last = past.last_seq()
        found = [] if afresh else self._marker(marker)
        if not found or found[0][0] != edition_of(self._identity) or found[0][1] > last:
            self._store.prepare()
            self._run(f"{marker} DELETE n")
            self._clear()
            self._mark(0)
        with past_of(self._ledger) as past:
            behind = past.tasks_after(self._marker(marker)[0][1])
        for start in range(0, len(behind), _TASKS):
            batch = behind[start : start + _TASKS]
            graph = self._subgraph([task_id for task_id, _ in batch])
            with self._store.transaction():
                self._write(graph)
                self._mark(batch[-1][1])
        return len(behind)

    def _marker(self, match: str) -> list[list[Any]]:
        return self._run(f"{match} RETURN n.edition AS edition, n.seq AS seq")

    def _mark(self, seq: int) -> None:
        cypher = f"MERGE (n:{MARKER} {{id: $ledger}}) SET n.edition = $edition, n.seq = $seq"
        self._run(cypher, edition=edition_of(self._identity), seq=seq)

    def _clear(self) -> None:
        """In pieces, as a server keeps all of a transaction in memory."""
        for label in PROPERTIES:
            ours = f"MATCH (n:{label} {{ledger: $ledger}})"
            while self._run(f"{ours} RETURN n.id AS id LIMIT 1"):
                self._run(f"{ours} WITH n LIMIT {_ROWS} DETACH DELETE n")

    def _subgraph(self, task_ids: list[str]) -> Subgraph:
        """With their ancestors, as a parent's latest event can come after its child's."""
        graph = Subgraph()
        with past_of(self._ledger) as past:
            for task in map(past.task, task_ids):
                for each in (task, *past.ancestors(task)):
                    if each.id not in graph.nodes:
                        graph.add(past, each, each.artifacts)
        return graph

    def _write(self, graph: Subgraph) -> None:
        """What is new is created outright, as the time of Ladybug's MERGE grows with the graph."""
        held: set[str] = set()
        for label in PROPERTIES:
            held |= self._write_nodes(label, [n for n in graph.nodes.values() if n.label == label])
        self._drop_undone(graph, held)
        for relation, (source, target) in ENDS.items():
            ends = f"MATCH {_node('a', source, 'a')} MATCH {_node('b', target, 'b')}"
            rows: dict[str, list[dict[str, Any]]] = {"MERGE": [], "CREATE": []}
            for edge in graph.edges:
                if edge.type == relation:
                    verb = "MERGE" if edge.source in held and edge.target in held else "CREATE"
                    rows[verb].append({"a": edge.source, "b": edge.target})
            for verb, some in rows.items():
                self._each(some, f"{ends} {verb} (a)-[:{relation}]->(b)")

    def _write_nodes(self, label: Label, nodes: list[Node]) -> set[str]:
        """Returns the ids of those that the store already held."""
        match = f"MATCH {_node('n', label, 'id')}"
        found = self._each([{"id": node.id} for node in nodes], f"{match} RETURN n.id AS id")
        held = {each for (each,) in found}
        values = {
            name: self._store.typed(f"row.{name}", kind)
            for name, kind in ({"id": str, "name": str} | PROPERTIES[label]).items()
        }
        rows = [{"id": node.id, "name": node.name, **node.properties} for node in nodes]
        properties = ", ".join(f"{name}: {value}" for name, value in values.items())
        new = [row for row in rows if row["id"] not in held]
        self._each(new, f"CREATE (:{label} {{ledger: $ledger, {properties}}})")
        if label not in _UNCHANGING:
            changes = ", ".join(f"n.{name} = {values[name]}" for name in values if name != "id")
            self._each([row for row in rows if row["id"] in held], f"{match} SET {changes}")
        return held

    def _drop_undone(self, graph: Subgraph, held: set[str]) -> None:
        """A later attempt can undo an earlier one's change to a file."""
        intents = [{"a": each} for each in held if graph.nodes[each].label == "Intent"]
        intent, artifact = _node("a", "Intent", "a"), _node("b", "Artifact", "b")
        made = self._each(intents, f"MATCH {intent}-[:PRODUCED]->(b) RETURN a.id AS a, b.id AS b")
        kept = {(edge.source, edge.target) for edge in graph.edges}
        undone = [{"a": a, "b": b} for a, b in made if (a, b) not in kept]
        self._each(undone, f"MATCH {intent}-[r:PRODUCED]->{artifact} DELETE r")
        self._each(
            [row for row in undone if row["b"] not in graph.nodes],
            f"MATCH {artifact} OPTIONAL MATCH (a:Intent)-[:PRODUCED]->(b)"
            " WITH b, count(a) AS makers WHERE makers = 0 DETACH DELETE b",
        )

    def _each(self, rows: list[dict[str, Any]], cypher: str) -> list[list[Any]]:
        pieces = (rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS))
        cypher = f"UNWIND $rows AS row {cypher}"
        return [found for piece in pieces for found in self._run(cypher, rows=piece)]

    def _run(self, cypher: str, **parameters: object) -> list[list[Any]]:
        self._beat()
        return self._store.run(cypher, ledger=self._identity.origin, **parameters)


def _node(variable: str, label: Label, field: str) -> str:
    return f"({variable}:{label} {{id: row.{field}, ledger: $ledger}})"
