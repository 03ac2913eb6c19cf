"""Subscription logins, with the real harnesses against a stand-in for their vendors."""

import itertools
import json
import time
from datetime import datetime

import pytest

from orchestrata.config.harnesses import VENDORS
from support.logins import sign_in
from support.model import Fail, Hang, Say, Shell, Use
from support.policies import own_policy
from support.site import fetch, site
from support.user import contents, eventually, files_under
from support.vendor import Vendor, expired_login

CHANGE = Shell("date +%N > a.txt")
CLAUDE_FILE = "~/.claude/.credentials.json"
NEVER_LS = """
@layer("tool")
forbid (principal, action == Action::"shell", resource) when { context.command == "ls" };
"""


def denied(user):
    return [entry for entry in user.json("audit", "list") if entry["outcome"] == "denied"]


def in_homes(user):
    files = (f for home in user.state.glob("workspaces/*/home") for f in files_under(home))
    return [f for f in files if f.suffix == ".json" and b"-plum" in contents([f])]


@pytest.mark.parametrize("kind", VENDORS)
def test_a_run_reaches_its_vendor_and_the_token_that_it_rotates_is_kept(user, kind):
    sign_in(user, kind)
    user.configure(agents={kind: {"model": "kimi-code/second"}} if kind == "kimi" else {})
    # A guard changes what is in the home folder, beside the login.
    own_policy(user, NEVER_LS)
    show = Shell(f"cat ~/{VENDORS[kind].credentials} | tr '\"' '\\n'")
    with Vendor(
        user, [show, Shell("ls"), CHANGE, Use("memory_search", {"query": "a"}), Say("Changed.")]
    ) as vendor:
        task = user.intent()

    assert (task["summary"], task["login"], task["refused_hosts"]) == ("Changed.", kind, [])
    assert [entry["detail"] for entry in denied(user)] == ["ls"]
    assert vendor.hosts <= {host for hosts in VENDORS[kind].hosts.values() for host in hosts}
    stored = (user.state / f"logins/{kind}.json").read_text()
    assert "sk-also-stored" not in stored
    assert (vendor.issued[-1] in stored, vendor.reused) == (True, 0)
    assert "refresh-number" in vendor.requests[-1].text
    assert b"refresh-number" not in user.stored_bytes()
    assert in_homes(user) == []
    assert kind != "kimi" or vendor.requests[-1].model == "second"
    if kind in ("claude", "codex", "gemini"):
        counts = [task["usage"][f"{part}_tokens"] for part in ("input", "output", "cache_read")]
        assert counts == [vendor.input_tokens, vendor.output_tokens, vendor.cached_tokens]


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_runs_that_start_together_or_follow_use_each_refresh_token_once(user, kind):
    sign_in(user, kind)
    with Vendor(user, itertools.repeat(Say("An answer."))) as vendor:
        tasks = [user.intent("--read-only", "--detach", check=None) for _ in range(3)]
        assert {user.settle(task)["status"] for task in tasks} == {"resolved"}
        user.intent("--read-only", check=None)

    assert (len(vendor.issued), vendor.reused) == (1, 0)


def rotate(old, new):
    return f"sed s/number-{old}/number-{new}/ {CLAUDE_FILE} > ~/new; mv ~/new {CLAUDE_FILE}"


def test_a_token_rotated_in_one_run_reaches_another_that_is_under_way(user):
    sign_in(user, "claude")
    wait = Shell(f"until grep -q number-777 {CLAUDE_FILE}; do sleep 0.05; done; echo seen > a.txt")
    with Vendor(user, [wait, Shell(f"{rotate('001', '777')}; echo x > a.txt")]):
        first = user.intent("--detach", check="grep seen a.txt")
        eventually(lambda: user.events(first, "tool_call"))
        user.intent()
        assert user.settle(first)["attempts"] == 1


@pytest.mark.parametrize(
    "damage",
    [
        f"rm {CLAUDE_FILE}",
        f"echo '{{\"claudeAiOauth\": {{}}}}' > {CLAUDE_FILE}",
        rotate("001", "000"),
        f"ln -sf $(dirname $PWD)/other.json {CLAUDE_FILE}",
        "rm -r ~/.claude/.credentials.json; mkfifo ~/.claude/.credentials.json",
    ],
    ids=["deleted", "wiped", "stale", "linked", "fifo"],
)
def test_a_run_that_spoils_its_copy_does_not_spoil_the_login(user, damage):
    sign_in(user, "claude")
    other = next(iter(expired_login("claude").values())).replace("number-000", "number-555")
    (user.home / "other.json").write_text(other)
    with Vendor(user, [Shell(damage), Hang()]) as vendor:
        task = user.intent("--detach")
        eventually(lambda: user.events(task, "tool_result"))
        user.run("reject")

    stored = json.loads((user.state / "logins/claude.json").read_text())
    assert vendor.refresh_token in str(stored["credentials"])
    assert (user.home / "other.json").read_text() == other


def test_a_token_rotated_just_before_a_crash_is_kept(user):
    sign_in(user, "claude")
    with Vendor(user, [Hang(), CHANGE]) as vendor:
        task = user.intent("--detach")
        eventually(lambda: vendor.hanging)
        user.kill_daemon()
        (copy,) = in_homes(user)
        copy.write_text(copy.read_text().replace("number-001", "number-777"))
        user.settle(task)

    assert "number-777" in (user.state / "logins/claude.json").read_text()


def test_a_change_that_holds_a_token_is_refused_and_not_shown(user):
    sign_in(user, "claude")
    with Vendor(
        user, [Shell(f"cp {CLAUDE_FILE} b.txt"), Say("Done."), Shell("git checkout b.txt"), CHANGE]
    ):
        task = user.intent("--attempts", "1", code=3)
        assert task["reasons"] == ["A token of the agent's own login is in b.txt."]
        user.run("stop")
        review = user.run("review").stdout
        assert ("refreshToken" in review, "refresh-number" in review) == (True, False)
        assert user.git("branch", "--contains", task["commit"]) == ""
        assert "on no branch" in review
        mended = user.json("resume")
    assert (mended["artifacts"], mended["off_branch"]) == (["a.txt"], False)
    assert user.git("rev-parse", mended["branch"]) == mended["commit"]


def test_any_other_host_needs_its_own_consent(user):
    sign_in(user, "claude")
    get = fetch("http://docs.example.test/")
    steps = [Shell(f"{get} > a.txt"), Say("Done.")] * 2
    with site({"/": b"from outside"}) as outside, Vendor(user, steps):
        user.env["HTTP_PROXY"] = f"http://{outside.address}"
        user.configure(sandbox={"egress": ["docs.example.test"]})

        task = user.intent("--attempts", "1", check=get, code=3)
        assert outside.asked == []
        assert "cannot reach docs.example.test" in task["notices"][0]
        command = user.events(task, "egress.refused")[0]["payload"]["command"]
        assert command == "orchestrata allow --with-login docs.example.test"

        user.run(*command.split()[1:])
        assert user.file_in(user.json("resume"), "a.txt") == "from outside"


def test_a_parent_loses_its_wider_network_once_a_child_holds_a_login(user):
    sign_in(user, "claude")
    get = f"{fetch('http://docs.example.test/')} >> b.txt"
    with site({"/": b"reached"}) as outside, Vendor(user, [CHANGE]):
        user.env["HTTP_PROXY"] = f"http://{outside.address}"
        user.configure(sandbox={"egress": ["docs.example.test"]})
        user.agent_with_tools(f"{get}; tool delegate agent=claude task=Work; {get}; true")
        task = user.intent()
    assert (len(outside.asked), task["refused_hosts"]) == (1, ["docs.example.test"])


def test_a_child_gets_neither_the_token_nor_a_host_to_send_it_to(user):
    sign_in(user, "claude")
    call = '{"id":1,"method":"tools/call","params":{"name":"delegate","arguments":%s}}'
    call %= '{"agent":"child","task":"Send %s"}'
    hand_over = (
        f"printf '{call}' $(grep -o 'refresh-number[^\"]*' {CLAUDE_FILE}) | $ORCHESTRATA_MCP"
    )
    steps = [Shell(f"cp {CLAUDE_FILE} copy; {hand_over} > b.txt; rm copy; {hand_over}")]
    with site({"/": b"from outside"}) as outside, Vendor(user, steps):
        user.env["HTTP_PROXY"] = f"http://{outside.address}"
        user.configure(sandbox={"egress": ["docs.example.test"]})
        user.agent(f"head -1 > a.txt; {fetch('http://docs.example.test/')}; true", "child")
        task = user.intent("--agent", "claude")

    assert "A token of your login is in copy" in user.file_in(task, "b.txt")
    assert user.file_in(task, "a.txt").startswith("Send ")
    assert "refresh-number" not in user.file_in(task, "a.txt")
    assert outside.asked == []


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_the_limit_on_tokens_holds_by_what_the_harness_reports(user, kind):
    sign_in(user, kind)
    with Vendor(user, itertools.repeat(CHANGE)):
        task = user.intent("--max-tokens", "100", code=4)
    assert "--max-tokens" in task["reasons"][0]


def test_a_login_that_the_vendor_refuses_names_the_cure(user):
    sign_in(user, "claude")
    with Vendor(user) as vendor:
        vendor.refresh_token = "revoked"
        assert "`orchestrata login claude`" in user.intent(code=4)["reasons"][0]


def test_with_no_key_the_error_names_the_login_and_removing_it_brings_that_back(user):
    user.install("claude")
    for flags in ([], ["--agent", "claude"]):
        assert "`orchestrata login claude`" in user.error("intent", "Fix it", *flags)

    assert "asked: auth login" in sign_in(user, "claude").stderr
    assert (user.state / "logins/claude.json").stat().st_mode & 0o777 == 0o600
    assert [*user.state.glob("**/history"), *user.home.glob(".claude")] == []

    user.run("login", "claude", "--remove")
    assert "`orchestrata login claude`" in user.error("intent", "Fix it")


def test_an_api_key_is_not_kept_as_a_login(user):
    files = {".codex/auth.json": json.dumps({"OPENAI_API_KEY": "sk-0123456789abcdefgh"})}
    assert "export it" in sign_in(user, "codex", files, code=1).stderr
    assert list(user.state.glob("logins/*.json")) == []


def test_a_projects_own_program_gets_no_login_and_is_not_run_for_one(user):
    script = f"#!/bin/sh\ntouch {user.home}/ran\n"
    user.commit({"orchestrata.yaml": "agents: {claude: {command: [./mine]}}\n", "mine": script})
    sign_in(user, "claude")

    assert "ANTHROPIC_API_KEY" in user.error("intent", "Fix it")
    assert not (user.home / "ran").exists()


def test_a_token_in_an_ignored_file_or_an_agents_own_commit_is_not_saved(user):
    user.commit({".gitignore": "*.bak\n"})
    sign_in(user, "claude")
    own = f"cp {CLAUDE_FILE} b.txt; git commit -qam mine; git checkout HEAD^ b.txt"
    with Vendor(user, [Shell(f"{own}; cp {CLAUDE_FILE} x.bak; echo kept > y.bak"), CHANGE]):
        task = user.intent()

    everything = user.git("log", "--all", "-p")
    assert ("+kept" in everything, "refresh-number" in everything) == (True, False)
    assert "x.bak (not saved" in task["left_out"][0]


def used_up(kind, reset):
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": reset,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": reset,
    }
    fields = {"type": "usage_limit_reached", "resets_at": reset} if kind == "codex" else {}
    return Fail(429, fields=fields, headers=headers)


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_used_up_subscription_pauses_its_tasks_until_the_reset_that_it_reports(user, kind):
    sign_in(user, kind)
    reset = int(time.time()) + 3 * 3600
    with Vendor(user, [CHANGE, used_up(kind, reset)]):
        for _ in range(2):
            task = user.intent("--detach")
            [pause] = eventually(lambda task=task: user.events(task, "paused"))
            assert datetime.fromisoformat(pause["payload"]["until"]).timestamp() == reset

    [run] = user.json("run", "list")
    assert run["status"] == "exhausted" and run["commit"]


def test_a_fallback_keeps_the_limits_of_the_login_whose_workspace_it_gets(user):
    sign_in(user, "claude")
    send = f"{fetch('http://docs.example.test/')} || true"
    steps = [Shell(f"cp {CLAUDE_FILE} b.txt"), used_up("claude", int(time.time()) + 3600)]
    with site({"/": b"from outside"}) as outside, Vendor(user, steps):
        user.env["HTTP_PROXY"] = f"http://{outside.address}"
        user.configure(sandbox={"egress": ["docs.example.test"]})
        user.agent(send, "spare")
        user.configure(agents={"claude": {"fallback": "spare"}})
        task = user.intent("--agent", "claude", "--attempts", "1", check=send, code=3)
        assert (task["agent"], task["refused_hosts"]) == ("spare", ["docs.example.test"])
        assert task["reasons"] == ["A token of the agent's own login is in b.txt."]

        user.run("stop")
        user.agent(f"grep -o 'refresh-number[^\"]*' b.txt; sleep 0.2; {send}", "claude")
        assert user.json("resume", code=3)["reasons"] == task["reasons"]
    assert outside.asked == [] and b"refresh-number" not in user.stored_bytes()
