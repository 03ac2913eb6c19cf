"""A card from `ideas` to `done`, through a council, a build and two human gates."""

import itertools

import pytest
from e2e.test_terminal import Terminal

from orchestrata.domain.board import require_move
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.teams import COLUMNS
from support.team import APPROVE, TOKEN, finished_runs, hire, parts, reached, release, says, until

MINUTES = says({"consensus": "Write heron.", "dissent": ["bob prefers otter"], "done": False})
ALICE = f"if grep -q ^Moderate; then {MINUTES}; else touch b.txt || echo Use {TOKEN}; fi"
CODER = "grep -o 'Write heron\\|In capitals' | sort -u > a.txt"


def card_with(user, **roles):
    card = user.json(
        "board", "create", "Name a bird", "--label", "birds", "--check", "test -s a.txt"
    )
    for agent, role in roles.items():
        user.run("board", "assign", card["id"], agent, "--role", role)
    return card["id"]


def refused(user, *command):
    return user.error(*command, code=1)


def test_a_card_goes_from_ideas_to_done_and_every_shortcut_is_refused(user):
    user.configure(limits={"rounds": 2})
    hire(user, alice=ALICE, bob="exit 1", coder=CODER, checker=says(APPROVE))
    card = card_with(user, alice="brainstormer", bob="brainstormer")
    assert user.json("board", "move", card, "brainstorming")["column"] == "brainstorming"
    assert user.json("run", "list") == []
    assert "only a card" in user.error("reject")
    assert "board approve-spec" in refused(user, "board", "move", card, "ready_for_build")
    for command in (
        "board approve-spec",
        "build start",
        "board approve-review",
        "approve",
        "resume",
    ):
        assert "council start" in refused(user, *command.split(), card)
    assert "council start" in refused(user, "respond", "Go", "--task", card)

    assert user.json("council", "start", card)["column"] == "spec_review"
    shown = user.json("board", "show", card)
    assert shown["card_spec"] == "Write heron.\n\nDissent:\n- bob prefers otter"
    said = sorted((each["author"], each["about"]) for each in shown["messages"])
    assert (
        said
        == [("alice", about) for about in ("consensus", "round 1", "round 2")]
        + [("bob", "skipped")] * 2
    )
    assert user.json("memory", "get", f"council:{card}:consensus")["tags"] == ["birds"]
    assert user.json("memory", "get", f"council:{card}:round-1:alice")["value"].startswith("Use ")
    assert TOKEN.encode() not in user.stored_bytes()
    assert "approve-spec" in refused(user, "build", "start", card)

    user.run("board", "approve-spec", card, "-m", "In capitals")
    assert "--role coder" in refused(user, "build", "start", card)
    user.run("board", "assign", card, "coder", "--role", "coder")
    assert "its own work" in user.error("board", "assign", card, "coder", "--role", "reviewer")
    user.run("board", "assign", card, "checker", "--role", "reviewer")
    user.commit({"b.txt": "since the card was made\n"})
    built = user.json("build", "start", card)
    assert (built["column"], built["verified"], built["base"]) == (
        "human_review",
        True,
        user.git("rev-parse", "HEAD"),
    )
    assert built["commit"] in user.json("memory", "get", f"build:{card}:handoff")["value"]
    assert "board approve-review" in refused(user, "approve", card)
    assert "board approve-review" in refused(user, "board", "move", card, "done")
    (policy := user.repo / ".orchestrata/policy/own.cedar").parent.mkdir(parents=True)
    policy.write_text(
        '@layer("user") forbid (principal, action == Action::"task.approve", resource);'
    )
    assert "`task.approve` was refused" in refused(user, "board", "approve-review", card)
    policy.unlink()
    assert (user.repo / "a.txt").read_text() == "one\n"

    done = user.json("board", "approve-review", card, "--message", "Good")
    assert (done["column"], done["status"]) == ("done", "landed")
    assert done["messages"][-1] == {"author": "user", "about": "review approved", "text": "Good"}
    assert (user.repo / "a.txt").read_text() == "In capitals\nWrite heron\n"
    assert [e["payload"]["column"] for e in user.events(done, "moved")] == list(COLUMNS)
    approvals = user.json("review", card)["approvals"]
    assert [(each["action"], each["note"]) for each in approvals] == [
        ("spec", "In capitals"),
        ("land", "Good"),
    ]
    assert "landed" in refused(user, "board", "move", card, "ideas")


def test_no_move_passes_a_gate():
    class Card:
        id = "tsk_1"

    for source, target in itertools.permutations(COLUMNS[:-1], 2):
        Card.column, (start, end) = source, map(COLUMNS.index, (source, target))
        if end <= 2 or end == 3 < start:
            require_move(Card, target)
        else:
            with pytest.raises(OrchestrataError, match="`orchestrata "):
                require_move(Card, target)
        with pytest.raises(OrchestrataError, match="approve-review"):
            require_move(Card, "done")


def test_changing_an_approved_spec_withdraws_its_approval_even_after_a_build(user):
    hire(user, coder=CODER)
    card = card_with(user, coder="coder")
    user.run("board", "move", card, "spec_review")
    user.run("board", "edit", card, "--spec", "Write heron")
    user.run("board", "approve-spec", card)
    assert user.json("board", "edit", card, "--spec", "Write heron")["column"] == "ready_for_build"
    user.run("build", "start", card)

    changed = user.json("board", "edit", card, "--spec", "In capitals")
    assert (changed["column"], changed["messages"][-1]["about"]) == (
        "spec_review",
        "approval withdrawn",
    )
    for command in ("build start", "board approve-review", "approve", "resume"):
        assert "approve-spec" in refused(user, *command.split(), card)
    user.run("board", "approve-spec", card)
    assert user.file_in(user.json("build", "start", card), "a.txt") == "In capitals"
    other = user.json("board", "create", "Bell \x1b[31m鳥")
    assert user.json("respond", "Write heron too")["column"] == "human_review"
    user.run("board", "assign", card, "coder", "--role", "coder", "--remove")
    assert "--role coder" in refused(user, "respond", "More")

    # A terminal gets the columns side by side, with titles as text.
    assert [each["id"] for each in user.json("board", "list")] == [card, other["id"]]
    terminal = Terminal(user, "board", "list")
    terminal.expect("Bell \\x1b[31m鳥")
    assert all(column.encode() in terminal.screen.splitlines()[0] for column in COLUMNS)


def test_after_a_crash_a_council_and_a_build_repeat_no_finished_run(user):
    hire(
        user,
        alice="echo My view",
        moderator=f"{until(user, 'council')}; echo Write heron",
        coder=CODER,
        checker=f"{until(user, 'build')}; {says(APPROVE)}",
    )
    card = {"id": card_with(user, alice="brainstormer")}
    for flow, column in (("council", "spec_review"), ("build", "human_review")):
        user.run(flow, "start", card["id"], "--detach")
        reached(user, flow)
        assert "at work" in refused(user, "board", "move", card["id"], "ideas")
        user.kill_daemon()
        release(user, flow)
        assert user.settle(card)["column"] == column
        if flow == "council":
            user.run("board", "approve-spec", card["id"])
            user.run("board", "assign", card["id"], "coder", "--role", "coder")
            user.run("board", "assign", card["id"], "checker", "--role", "reviewer")
    assert list(finished_runs(user, card).values()) == [1] * 4
    assert [part["agent"] for part in parts(user, card).values()][1] == "moderator"
    assert len(user.json("board", "show", card["id"])["messages"]) == 4
