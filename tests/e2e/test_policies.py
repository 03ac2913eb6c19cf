"""Cedar from the command line: trust, checking, explaining, and the user's own commands."""

import json
import sqlite3
from pathlib import Path

from support.model import ScriptedModel, Shell
from support.policies import code_for, enrol, own_policy
from support.terminal import Terminal
from support.user import eventually

PUSH = """// Pushing needs a person.
@layer("tool") @reason("Ask before pushing.")
forbid (principal, action == Action::"shell", resource)
when { context.command like "*git push*" } unless { context.approved };
"""


def test_a_projects_forbid_applies_at_once_and_its_permit_only_once_trusted(user):
    permit = '@layer("tool") permit (principal, action == Action::"memory_search", resource);'
    forbid = '@layer("tool") forbid (principal, action == Action::"ask_human", resource);'
    user.write({".orchestrata/policy/p.cedar": f"{permit}\n{forbid}"})
    user.agent_with_tools("tool memory_search query=x > a.txt; true", trust=2)
    user.run("init", "--no-checks")

    task = user.intent()
    assert "No policy permits it for `shell`, with trust 2" in user.file_in(task, "a.txt")
    assert "permits in p.cedar will apply only after `orchestrata trust`" in task["notices"][0]
    assert user.json("policy", "check")[0]["untrusted"] == [1]
    (rule,) = user.json("policy", "explain", "ask_human")["layers"][0]["rules"]
    assert (Path(rule["file"]).name, rule["line"]) == ("p.cedar", 2)

    assert permit in user.run("trust", "--yes").stderr
    assert "refused" not in user.file_in(user.intent(), "a.txt")
    user.write({".orchestrata/policy/p.cedar": permit.replace("search", "get")})
    assert user.json("policy", "explain", "memory_get")["decision"] == "denied"


def test_check_and_explain_name_file_and_line_and_a_broken_policy_starts_nothing(user):
    user.agent("echo x > a.txt")
    own_policy(user, PUSH)
    user.write({".orchestrata/policy/r.pl": "deny_execute(_, _, no) :- throw(ran).\n"})
    assert [each["problem"] for each in user.json("policy", "check")] == [None, None]
    said = user.run("policy", "explain", "shell", "git push -f").stdout
    assert "It needs a person's approval.\n\nLayer 1 (tool) holds it for shell." in said
    assert "Ask before pushing." in said and "own.cedar, line 2" in said
    assert user.json("policy", "explain", "shell", "ls")["decision"] == "allowed"
    deep = user.json("policy", "explain", "delegate", *["--agent", "shell"] * 5, "--to", "claude")
    assert [each["layer"] for each in deep["layers"] if not each["allowed"]] == ["delegation"]
    assert "nearest is `shell`" in user.error("policy", "explain", "shel")

    own_policy(user, PUSH.replace("when {", "when { &&"))
    user.write({".orchestrata/policy/r.pl": "\ndeny_execute(_, _, no) :- shell(ls).\n"})
    cedar, prolog = (each["problem"] for each in user.json("policy", "check", code=2))
    assert "own.cedar, line 4, does not parse" in cedar and "r.pl, line 2" in prolog
    assert "own.cedar, line 4" in user.error("intent", "Do it")
    assert user.json("task", "list") == []
    user.run("usage")


def test_a_high_risk_command_needs_a_fresh_code(user):
    user.run("memory", "put", "k", "v")
    assert "totp enrol" in user.error("memory", "clear", code=1)
    secret = enrol(user)
    assert (user.state / "totp.json").stat().st_mode & 0o077 == 0
    for command in (("memory", "clear"), ("totp", "enrol"), ("totp", "remove")):
        assert "needs a code" in user.error(*command, code=1)
    assert len(user.json("memory", "list")) == 1

    code = code_for(secret, 1)
    terminal = Terminal(user, "memory", "clear")
    terminal.expect("Code: ")
    terminal.type(code["ORCHESTRATA_TOTP"] + "\n")
    terminal.expect("Entries deleted: 1.")
    assert "has been used" in user.error("totp", "remove", code=1, env=code)
    assert user.json("totp", "show")["enrolled"]


def test_a_project_can_make_landing_high_risk_and_both_gates_are_audited_there(user):
    user.agent("echo x > a.txt")
    task = user.intent()
    maps = Path(f"/proc/{user.daemon_pid()}/maps").read_text()
    assert "msgspec" in maps and "cedarpy" not in maps

    risky = 'forbid (principal, action == Action::"task.approve", resource) unless { context.mfa };'
    user.commit({".orchestrata/policy/p.cedar": f'@layer("user") {risky}'})
    secret = enrol(user)
    assert "needs a code" in user.error("approve", task["id"], code=1, cwd=user.folder)
    assert user.json("approve", env=code_for(secret, 1))["status"] == "landed"
    gates = [e for e in user.json("audit", "list", task["id"]) if e["kind"] == "gate"]
    assert [each["action"] for each in gates] == ["may_execute", "may_complete", "may_complete"]
    assert gates[-1]["commit"] == user.git("rev-parse", "HEAD")

    with sqlite3.connect(user.state / "ledger.sqlite") as database:
        database.execute(
            "UPDATE audit SET record = replace(record, 'passed', 'held') WHERE seq = 2"
        )
    database.close()
    assert "Entry 2 is altered" in user.run("audit", "verify", code=1).stdout
    user.run("stop")
    (user.state / "audit.key").unlink()
    assert "audit.key is not the one" in user.run("audit", "verify", code=1).stdout


def test_a_real_harness_runs_only_the_commands_that_pass_or_are_approved(user):
    own_policy(user, PUSH)
    steps = [Shell(f"echo {words} >> a.txt") for words in ("plain", "git push 1", "git push 2")]
    with ScriptedModel(steps) as model:
        user.harness("claude", model)
        task = user.intent(code=5)
        for verb, number in (("deny", 1), ("approve", 2)):
            (asked,) = eventually(lambda: user.json("approval", "list", "--pending"))
            assert asked["detail"] == f"echo git push {number} >> a.txt"
            user.run("approval", verb, asked["id"])
        assert user.file_in(user.settle(task), "a.txt") == "one\nplain\ngit push 2"

    user.agent("echo x > a.txt")
    assert "A policy restricts the commands" in user.error("intent", "Do it")
    own_policy(user, '@layer("tool") forbid (principal, action == Action::"edit", resource);')
    assert "`edit`" in user.error("intent", "Do it")


def test_a_run_with_a_forged_token_never_starts(user):
    user.agent("echo started; exit 1")
    task = user.intent(code=4)
    brief = user.state / "briefs" / f"{task['id']}.json"
    brief.write_text(json.dumps(json.loads(brief.read_text()) | {"token": "e30=.0123"}))
    assert "token is forged" in user.json("resume", code=4)["reasons"][0]
    assert user.said(task) == "started"
    assert user.json("audit", "list")[-1]["outcome"] == "denied"


def test_explain_sees_arguments_as_a_call_has_them_and_check_names_a_misspelt_agent(user):
    user.agent("true")
    own_policy(
        user,
        r"""@layer("tool") forbid (principal, action == Action::"memory_get", resource)
        when { context.arguments == "{\"key\":\"é\"}" }
        unless { principal in [Agent::"shel", Agent::"claude"] };""",
    )
    explain = ("policy", "explain", "memory_get")
    assert user.json(*explain, '{ "key": "\\u00e9" }')["decision"] == "denied"
    assert user.json(*explain, '{ "key": "e" }')["decision"] == "allowed"
    assert "Give them as JSON" in user.error(*explain, "key=e")
    assert [each["unknown_agents"] for each in user.json("policy", "check")] == [["shel"]]
