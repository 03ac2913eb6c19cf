import time
import unicodedata

import pytest

from orchestrata.domain.errors import UsageError
from orchestrata.domain.graph import Around, History, Neighbourhood, Why
from support.team import OBEY
from support.user import eventually


def test_why_tells_what_was_asked_done_and_judged(world):
    user = world.user
    history = user.json("why", "src")
    *_, odd, dates = history["changes"]
    assert (history["total"], odd["task"], dates["task"]) == (4, world.odd, world.dates)
    assert dates["text"] == "Parse dates\n\nBilling needs UTC."
    assert (dates["responses"], dates["summary"]) == (["Keep the old name"], "Reads ISO dates")
    assert (dates["landed"], dates["verdict"], dates["verified"]) == (True, "passed", True)
    assert (dates["commit"], dates["checks"]) == (world.commit, {"grep -qv 1 src/dates.py": True})
    assert (odd["landed"], odd["verdict"], odd["paths"]) == (False, "held", ["src/dates.py"])

    said = user.run("why", "dates.py", "--limit", "1", cwd=user.repo / "src")
    assert said.stdout.startswith("2 tasks changed src/dates.py.") and "--limit" in said.stderr
    assert "\x1b" not in said.stdout and world.token not in said.stdout and "Red" in said.stdout


def test_a_child_has_landed_only_if_its_parent_has(world, client):
    changes = client.call("why.show", Why("src/helper.py"), History).changes
    (child,) = (each for each in changes if each.part_of)
    assert (child.status, child.landed, child.part_of.task) == ("landed", False, world.parent)


def test_paths_are_taken_as_people_type_them(world, client):
    repo, link = world.user.repo, world.user.home / "link"
    link.symlink_to(repo)
    for typed, cwd, path, total in [
        ("./src/dates.py", repo, "src/dates.py", 2),
        ("src/dates.py:12:4", repo, "src/dates.py", 2),
        ("src/dates.py", repo / "src", "src/dates.py", 2),
        (f"{link}/src//dates.py", repo, "src/dates.py", 2),
        ("../src-old/", repo / "src", "src-old", 1),
        (unicodedata.normalize("NFD", world.odd_path), repo, world.odd_path, 1),
        (".", repo / "src", "src", 4),
        (str(link), repo, ".", 5),
        ("sr", repo, "sr", 0),
        ("%", repo, "%", 0),
        ("README.md", repo, "README.md", 0),
    ]:
        history = client.call("why.show", Why(typed, cwd=str(cwd)), History)
        assert (history.path, history.total) == (path, total), typed
    assert client.call("why.show", Why("Dates.py"), History).similar == ("src/dates.py",)
    for outside in ("..", str(world.other), "a\0b"):
        with pytest.raises(UsageError, match="outside the repository"):
            client.call("why.show", Why(outside), History)


def test_an_agent_sees_its_own_project_and_nothing_of_the_host(world):
    folder, misplaced, ignored = world.answers
    tasks = {each["task"] for each in folder["changes"]}
    assert {world.dates, world.odd} < tasks and world.elsewhere not in tasks
    assert misplaced["similar"] == ["src/dates.py"]
    assert ignored["path"] == ".env:1"
    assert "outside the repository" in world.refusal


def test_the_graph_around_a_file_or_a_task(world, client):
    def around(**request):
        graph = client.call("graph.show", Around(**request), Neighbourhood)
        nodes = {node.id: node for node in graph.nodes}
        assert {*graph.centre} <= nodes.keys()
        assert all({edge.source, edge.target} <= nodes.keys() for edge in graph.edges)
        return graph, lambda label: [node.name for node in graph.nodes if node.label == label]

    graph, names = around(path="src/dates.py")
    assert names("Intent") == ["Odd names ' }) //", "Parse dates"] and not graph.truncated
    assert names("Verdict") == ["held", "refused", "passed", "passed"]
    assert around(path="src/dates.py", limit=1)[0].truncated
    graph, names = around(task=world.parent[4:9])
    assert graph.centre == (world.parent,) and names("Agent") == ["shell", "child"]
    assert [edge.source for edge in graph.edges if edge.type == "DELEGATED"] == [world.parent]
    assert around(path="README.md")[0].nodes == ()


def test_a_file_is_followed_through_renames_but_not_into_the_next_file_of_an_old_name(user):
    user.agent(OBEY)
    made = user.json("approve", user.intent(text="seq 50 > '[old].py'")["id"])
    moved = user.json("approve", user.intent(text="mv '[old].py' mid.py")["id"])
    user.git("mv", "mid.py", "new.py")
    user.git("commit", "-qm", "Rename it by hand")
    renamed = int(user.git("log", "-1", "--format=%ct"))
    eventually(lambda: time.time() > renamed + 1)
    user.intent(text="echo another > mid.py")

    changes = user.json("why", "new.py")["changes"]
    assert [(each["task"], each["paths"], each["landed"]) for each in changes] == [
        (moved["id"], ["[old].py", "mid.py"], True),
        (made["id"], ["[old].py"], True),
    ]
