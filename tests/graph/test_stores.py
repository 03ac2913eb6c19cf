import contextlib
import os
import signal
from pathlib import Path

import pytest

from orchestrata.client import Client
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.graph import Query, Table
from orchestrata.export.graph import cypher
from orchestrata.server.methods import TABLE
from support.bolt import PASSWORD, BoltServer
from support.user import eventually, processes_with

ENDLESS = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a * b % 7)"
CHAIN = """
    MATCH (p:Project)-[:HAS_SESSION]->(:Session)-[:HAS_INTENT]->(i:Intent)-[:PRODUCED]->(a:Artifact)
    WHERE a.path = $path AND p.name = 'project'
    MATCH (i)-[:HAS_RUN]->(r:Run)-[:RUN_BY]->(agent:Agent), (r)-[:HAS_VERDICT]->(v:Verdict)
    RETURN i.title AS title, r.attempt AS attempt, agent.name AS agent, v.outcome AS outcome
    ORDER BY title, attempt; // The end; of it.
"""
EDGES = "MATCH (a)-[e]->(b) RETURN a, e, b"
FILES = "MATCH (a:Artifact) WHERE a.project = 'other' RETURN a.path AS path"


def rows(client, text, timeout=30, **parameters):
    return client.call("graph.query", Query(text, parameters, timeout), Table).rows


def children(user):
    found = []
    for pid in processes_with("orchestrata.export.graph"):
        with contextlib.suppress(OSError):
            found += [pid] * (Path(f"/proc/{pid}/cwd").readlink() == user.repo)
    return found


def contract(world, client):
    """What holds on every store. Returns all of the graph."""
    found = world.user.json("graph", "query", "-", "--param", "path=src/dates.py", stdin=CHAIN)
    assert [tuple(row.values()) for row in found] == [
        ("Odd names ' }) //", 1, "shell", "held"),
        ("Parse dates", 1, "shell", "refused"),
        ("Parse dates", 2, "shell", "passed"),
        ("Parse dates", 3, "shell", "passed"),
    ]
    with pytest.raises(UsageError, match=r"Line 2, column 3 .*\n    RETRN i\n    \^$"):
        rows(client, "MATCH (i:Intent)\n  RETRN i")
    with pytest.raises(UsageError, match="would change the graph"):
        rows(client, "MATCH (i:Intent) DETACH DELETE i")

    scrap = world.user.intent(text="Make scrap", cwd=world.other)
    assert ["scrap.txt"] in rows(client, FILES)
    world.user.run("respond", "Undo it", "--task", scrap["id"])
    assert ["scrap.txt"] not in rows(client, FILES)

    edges = rows(client, EDGES)
    assert world.odd_path in [b.get("path") for _, _, b in edges]
    assert [a["id"] for a, e, _ in edges if e == {"type": "DELEGATED"}] == [world.parent]
    assert world.token not in str(edges)
    return sorted(edges, key=str)


def test_the_same_queries_give_the_same_graph_on_both_stores(world, client, tmp_path):
    user, server = world.user, BoltServer(tmp_path)
    kept_up = contract(world, client)
    assert user.json("graph", "rebuild")["store"] == "embedded"
    assert sorted(rows(client, EDGES), key=str) == kept_up

    user.configure(graph=server.settings)
    try:
        assert "$BOLT, which is not set" in user.error("graph", "rebuild")
        user.env["BOLT"] = PASSWORD
        assert server.url in user.error("graph", "query", EDGES, code=1)
        while_down = user.intent(cwd=world.other)

        server.start()
        server.rows("CREATE (:Intent {id: 'theirs', ledger: 'another'})")
        arrived = "MATCH (i:Intent {id: $id}) RETURN i.status"
        eventually(lambda: server.rows(arrived, id=while_down["id"]) == [["resolved"]])

        with contextlib.closing(Client.open(str(user.repo), user.env)) as with_password:
            on_the_server = contract(world, with_password)
            assert user.json("graph", "rebuild")["store"] == server.url
            assert server.rows(arrived, id="theirs")
    finally:
        user.env.pop("BOLT", None)
        user.configure(graph=None)
        server.stop()
    assert sorted(rows(client, EDGES), key=str) == on_the_server
    assert PASSWORD.encode() not in user.stored_bytes()


def test_a_runaway_query_is_stopped_and_the_daemon_never_loads_the_store(world, client):
    pid = world.user.daemon_pid()
    for text, timeout, message in [
        (ENDLESS, 0.2, r"stopped after 0\.2 seconds"),
        ("RETURN size(range(1, 300000000))", 30, "memory"),
        ("UNWIND range(1, 5000) AS n RETURN n, repeat('x', 1000)", 30, "larger than 4 MiB"),
    ]:
        with pytest.raises(OrchestrataError, match=message):
            rows(client, text, timeout)
    assert "ladybug" not in Path(f"/proc/{pid}/maps").read_text()

    asking = world.user.start("graph", "query", ENDLESS)
    eventually(lambda: children(world.user))
    os.kill(asking.pid, signal.SIGKILL)
    asking.communicate()
    eventually(lambda: not children(world.user), 10)
    assert world.user.daemon_pid() == pid


def test_a_damaged_store_is_made_again(world, client):
    count = "MATCH (i:Intent) RETURN count(i)"
    before = rows(client, count)
    (file,) = (world.user.state / "graph").iterdir()
    file.write_bytes(b"junk" * 5_000)
    file.with_name("mine.txt").touch()
    assert rows(client, count) == before != [[0]]
    assert file.with_name("mine.txt").exists()


def test_no_token_may_send_cypher():
    assert "graph.query" in TABLE.entries and "graph.query" not in TABLE.scopes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" // Nothing\n", "empty"),
        ("RETURN ';'; RETURN 2", "column 11 .* one statement"),
        ("RETURN '$a', $b", "column 14 .* --param b=VALUE"),
    ],
)
def test_a_query_that_no_store_should_get(text, message):
    with pytest.raises(UsageError, match=message):
        cypher.checked(Query(text))


@pytest.mark.parametrize(
    "message",
    [
        "Error on line 2 position 10. The underlying parsing error is extraneous input",
        "line 2:9 mismatched input",
        "Invalid input 'titel' (line 2, column 10 (offset: 26))",
        "Binder exception: Cannot find property titel for i.",
    ],
)
def test_each_stores_way_of_giving_a_position(message):
    error = cypher.mistake("MATCH (i:Intent)\nRETURN i.titel", message)
    assert str(error).startswith("Line 2, column 10 of the query")


@pytest.mark.parametrize(
    ("text", "name", "hint"),
    [
        ("MATCH (task:Task) RETURN task", "Task", "column 13 .* nearest is `Intent`"),
        ("MATCH ()-[:HAS_RUN]->(r:Runs) RETURN r", "Runs", "nearest is `Run`"),
        ("MATCH (:Intent)-[:RUNS]->(r) RETURN r", "RUNS", "nearest is `RUN_BY`"),
    ],
)
def test_a_label_and_a_type_of_edge_are_each_told_their_own_kind(text, name, hint):
    with pytest.raises(UsageError, match=hint):
        raise cypher.mistake(text, f"Binder exception: Table {name} does not exist.")


def test_memgraph_gets_one_limit_on_memory():
    limited = cypher.with_memory_limit(cypher.checked(Query("RETURN 'QUERY MEMORY' // A note\n;")))
    assert limited.endswith("note\n\nQUERY MEMORY LIMIT 1024 MB")
    assert cypher.with_memory_limit(limited) == limited
