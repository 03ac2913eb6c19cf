"""The methods that screens are drawn from. Whatever they offer can be done just as it is given."""

import contextlib
import json

import pytest

from orchestrata.client import Client
from orchestrata.domain.errors import OrchestrataError
from support.user import eventually


class Screen:
    def __init__(self, user):
        self.client = Client.open(str(user.repo), user.env)

    def __call__(self, method, **params):
        return self.client.call(method, params, object)

    def start(self, text):
        return self("task.create", text=text, checks=["true"], limits={"attempts": "1"})["id"]

    def need(self, kind):
        needs = eventually(lambda: [n for n in self("inbox.list")["needs"] if n["kind"] == kind])
        return needs[0]

    def take(self, offer, text=None):
        return self(offer["method"], **offer["params"], **({offer["text"]: text} if text else {}))


@pytest.fixture
def screen(user):
    screen = Screen(user)
    with contextlib.closing(screen.client):
        yield screen


def names(offers):
    return [offer["name"] for offer in offers]


def test_the_inbox_has_the_urgent_first_and_is_emptied_by_its_own_offers(user, screen):
    screen.start("exit 1 # ÉCHEC")
    screen.start("tool ask_human question=Which > a.txt")
    screen.start("tool memory_upsert key=k value=v; echo b > b.txt")
    eventually(lambda: screen("task.search")["counts"].get("waiting") == 2)
    stuck, question, approval = map(screen.need, ("stuck", "question", "approval"))
    assert screen("inbox.list")["needs"] == [approval, question, stuck]
    assert screen("inbox.list", limit=1)["total"] == 3
    assert screen("inbox.list", project_root="/elsewhere")["needs"] == []
    assert question["texts"] == ["Which"]
    assert names(stuck["actions"]) == ["respond", "resume", "reject"]
    assert screen("task.show", task=approval["task"]["id"])["needs"] == [approval]

    screen.take(stuck["actions"][-1])
    screen.take(question["actions"][0], "This one")
    first = screen.need("review")["actions"]
    assert names(first) == ["approve", "respond", "reject"]
    assert screen.take(first[0])["status"] == "landed"
    assert "This one" in (user.repo / "a.txt").read_text()
    screen.take(approval["actions"][0])
    screen.take(screen.need("review")["actions"][-1])
    assert screen("inbox.list")["total"] == 0

    page = screen("task.search", limit=2)
    rest = screen("task.search", before=page["next"])
    assert [row["standing"] for row in page["rows"]] == ["Rejected", "Landed"]
    assert ([row["id"] for row in rest["rows"]], rest["next"]) == ([stuck["id"]], None)
    landed = screen("task.search", statuses=["landed"])
    assert (len(landed["rows"]), landed["counts"]) == (1, {"landed": 1, "rejected": 2})
    assert screen("task.search", text="échec EXIT")["rows"] == rest["rows"]
    assert screen("task.search", text="%")["rows"] == []


def test_a_roadmap_is_a_tree_before_and_after_it_starts(screen):
    steps = [
        {"id": "last", "task": "echo 2 > two.txt", "depends_on": ["first"]},
        {"id": "first", "task": "echo 1 > one.txt"},
    ]
    intent = {"text": "Count", "checks": ["true"]}
    task = screen("roadmap.create", intent=intent, steps=json.dumps({"steps": steps}))["id"]
    plan = screen.need("plan")
    tree = {node["step"]: node for node in screen("task.show", task=task)["tree"]}
    assert (tree["last"]["after"], tree["last"]["rank"]) == ([tree["first"]["id"]], 1)
    assert tree["first"]["task"] is None

    screen.take(plan["actions"][0])
    review = screen.need("review")
    tree = screen("task.show", task=task)["tree"]
    assert [node["task"]["status"] for node in tree] == ["landed", "landed"]
    assert screen("task.show", task=tree[0]["task"]["id"])["actions"] == []
    screen.take(review["actions"][-1])


def test_a_card_is_offered_only_the_moves_that_the_board_takes(screen):
    task = screen("board.create", text="A card")["id"]

    def moves():
        [card] = [card for lane in screen("board.show") for card in lane["cards"]]
        return card["moves"]

    assert list(moves()) == ["brainstorming", "spec_review"]
    with pytest.raises(OrchestrataError, match="A move cannot"):
        screen("board.move", task=task, column="ready_for_build")
    screen.take(moves()["spec_review"])
    assert moves()["ready_for_build"] == screen.need("spec")["actions"][0]
    assert screen.take(moves()["ready_for_build"], "Go")["column"] == "ready_for_build"
    assert moves()["in_dev"]["method"] == "build.start"
