"""What a sandbox may reach. The outside world is a proxy of the test's own, as the user's proxy."""

import pytest

from support.site import fetch, site

DOCS = "http://docs.example.test/page"


@pytest.fixture
def outside(user):
    with site({"/page": b"from outside"}) as server:
        user.env["HTTP_PROXY"] = f"http://me:plum-orchard@{server.address}"
        yield server


def test_nothing_is_allowed_until_the_user_says_so(user, outside):
    user.agent(f"date +%N > a.txt; {fetch(DOCS)} 2>&1; env; true")

    task = user.intent()

    assert outside.asked == []
    (refusal,) = (event["payload"] for event in user.events(task, "egress.refused"))
    assert (refusal["host"], refusal["command"]) == (
        "docs.example.test",
        "orchestrata allow docs.example.test",
    )
    assert refusal["command"] in task["summary"]
    assert refusal["command"] in user.run("task", "show").stdout

    user.run(*refusal["command"].split()[1:])
    summary = user.json("respond", "Again")["summary"]
    assert summary.startswith("from outside")
    assert "https_proxy=http://127.0.0.1:" in summary
    assert outside.address not in summary

    user.run("allow", "--remove", "docs.example.test")
    assert "from outside" not in user.json("respond", "Again")["summary"]


def test_allow_reaches_a_run_that_is_under_way(user, outside):
    user.agent(f"until {fetch(DOCS)} > a.txt; do echo refused; sleep 0.1; done")
    task = user.intent("--detach", check="grep outside a.txt")
    user.wait_until_said(task, "refused")

    user.run("allow", "*.example.test")

    assert user.settle(task)["attempts"] == 1
    assert len(user.events(task, "egress.refused")) == 1


def test_a_listed_loopback_port_is_forwarded_for_the_agent_and_the_checks(user):
    with site({"/": b"listed"}) as listed, site({"/": b"other"}) as other:
        user.configure(sandbox={"egress": [listed.address]})
        both = "; ".join(fetch(f"http://{each.address}/") for each in (other, listed))
        user.agent(f"({both}) > a.txt")

        task = user.intent(check=f"set +e; {both}")

    assert user.file_in(task, "a.txt") == "listed"
    assert task["checks"][0]["output"].endswith("listed")
    assert other.asked == []


def test_a_projects_egress_needs_trust(user, outside):
    user.commit({"orchestrata.yaml": "sandbox: {egress: [docs.example.test]}\n"})
    user.agent(f"date +%N > a.txt; {fetch(DOCS)}; true")
    assert "from outside" not in user.intent()["summary"]
    user.run("trust", "--yes")
    assert "from outside" in user.intent()["summary"]


@pytest.mark.parametrize("entry", ["https://example.test/docs", "*", "example.test:http"])
def test_a_malformed_entry_is_refused(user, entry):
    user.error("allow", entry)
    user.configure(sandbox={"egress": [entry]})
    assert "sandbox.egress" in user.error("intent", "Do it")
