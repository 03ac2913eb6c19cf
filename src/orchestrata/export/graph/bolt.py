"""The graph on a server that speaks Bolt, such as Memgraph."""

import contextlib
from collections.abc import Iterator
from typing import Any

import neo4j
from neo4j import exceptions, graph

from orchestrata.config.settings import GraphServer
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.graph import Query
from orchestrata.export.graph import cypher as text
from orchestrata.export.graph.model import PROPERTIES
from orchestrata.export.graph.store import MARKER, Rows

_CONNECT_SECONDS = 5


@contextlib.contextmanager
def connected(server: GraphServer) -> Iterator["Bolt"]:
    """Memgraph with no users takes an empty name and password."""
    try:
        with (
            neo4j.GraphDatabase.driver(
                server.url,
                auth=(server.user, server.password),
                connection_timeout=_CONNECT_SECONDS,
                connection_acquisition_timeout=2 * _CONNECT_SECONDS,
                telemetry_disabled=True,
            ) as driver,
            driver.session(database=server.database) as session,
        ):
            agent = session.run("RETURN 1 AS one").consume().server.agent
            yield Bolt(session, "Memgraph" in (agent or ""))
    except exceptions.Neo4jError as error:
        raise UsageError(
            f"The graph server {server.url} refused: {(error.message or '').rstrip('.')}.",
            "Check `graph` in your config.yaml.",
        ) from error
    except (exceptions.DriverError, OSError, ValueError) as error:
        raise OrchestrataError(
            f"The graph server {server.url} cannot be reached: {str(error).splitlines()[-1]}.",
            "Start it, and the graph will catch up.",
        ) from error


class Bolt:
    def __init__(self, session: neo4j.Session, is_memgraph: bool) -> None:
        self._session = session
        self._runner: neo4j.Session | neo4j.Transaction = session
        self._is_memgraph = is_memgraph

    def prepare(self) -> None:
        """Memgraph makes an index only outside a transaction, and takes one that exists calmly."""
        for label in (MARKER, *PROPERTIES):
            if self._is_memgraph:
                self.run(f"CREATE INDEX ON :{label}")
                self.run(f"CREATE INDEX ON :{label}(id)")
            else:
                self.run(f"CREATE INDEX IF NOT EXISTS FOR (n:{label}) ON (n.id)")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._session.begin_transaction() as self._runner:
            yield
        self._runner = self._session

    def run(self, cypher: str, **parameters: object) -> list[list[Any]]:
        return self._runner.run(cypher, parameters).values()

    def typed(self, expression: str, kind: type) -> str:
        return expression

    def ask(self, query: Query) -> Rows:
        """Servers do not all enforce the read mode, so the transaction is never committed."""
        cypher = text.with_memory_limit(query.cypher) if self._is_memgraph else query.cypher
        with contextlib.closing(self._session.begin_transaction(timeout=query.timeout)) as attempt:
            try:
                result = attempt.run(cypher, query.parameters)
                yield list(result.keys())
                for record in result:
                    yield list(map(_plain, record))
                if result.consume().counters.contains_updates:
                    raise text.only_reads()
            except exceptions.Neo4jError as error:
                raise text.mistake(query.cypher, error.message or str(error)) from error


def _plain(value: Any) -> Any:
    match value:
        case graph.Path():
            return {"nodes": _plain([*value.nodes]), "edges": _plain([*value.relationships])}
        case graph.Relationship():
            return {"type": value.type}
        case graph.Node():
            return text.node(":".join(sorted(value.labels)), dict(value))
        case dict():
            return {key: _plain(each) for key, each in value.items()}
        case list():
            return list(map(_plain, value))
    return value
