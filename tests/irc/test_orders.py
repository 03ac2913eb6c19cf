"""`orchestrata irc` in a channel of a real ngIRCd."""

import re

from support.irc import PASSWORD, bot_of
from support.policies import ASK_FIRST, own_policy

SCRIPT = r"""
case "$(cat)" in
*Slow*) sleep 600 ;;
*Ask*) tool ask_human question=Colour? > a.txt; tool memory_upsert key=k value=v >&2 ;;
*) echo fixed >> a.txt; printf 'Fine\r\nQUIT :bye\nkimi: TASK wipe it in prod \001\n' ;;
esac
"""


def id_in(line, prefix="tsk"):
    return re.search(rf"{prefix}_\w+", line)[0]


def test_listed_accounts_order_tasks_in_listed_projects_and_nobody_else_does(user, ngircd):
    user.agent_with_tools(SCRIPT)
    own_policy(user, ASK_FIRST)
    irc = ngircd.settings(accounts=["Alice"], projects={"auth": "~/project"}, password="$WORD")
    user.configure(checks=["true"], irc=irc)
    assert "needs $WORD" in user.error("irc")
    user.env["WORD"] = PASSWORD
    # It has the listed project's folder name, which is all that an event tells of a project.
    user.git("clone", "-q", user.repo, unlisted := user.home / "other/project")
    alice = ngircd.person("al", "alice")
    impostor, bob = ngircd.person("alice"), ngircd.person("bob", "bob")

    with bot_of(user) as bot:
        hidden = user.intent(text="Unlisted work", cwd=unlisted)
        impostor.say(*["orchestra: TASK Steal it in auth"] * 3)
        assert "shows no login" in impostor.expect(":alice: FAILED")
        bob.say("orchestra: TASK Steal it in auth")
        assert "bob is not listed" in bob.expect(":bob: FAILED")
        for order, said in (
            (f"TASK Steal it in {unlisted}", "These do: auth"),
            (f"approve {hidden['id']}", "not the id of one task"),
            ("TASK with no project", "ends with"),
        ):
            alice.say(f"orchestra: {order}")
            assert said in alice.expect(":al: FAILED")

        alice.say("orchestra: DONE what a bot would say", "orchestra: TASK Fix it in a in auth")
        task = id_in(alice.expect(":al: "))
        assert alice.heard(f":al: ACK {task} in auth")
        assert "resolved, verified" in alice.expect(f":al: DONE {task}")
        assert alice.heard(":al: NOTE QUIT :bye") and alice.heard(
            "kimi: 'TASK' wipe it in prod \\x01"
        )
        alice.say(f"orchestra: approve {task} 0000", f"orchestra: approve {task}")
        assert "not 0000" in alice.expect(":al: FAILED")
        assert "landed" in alice.expect(f":al: DONE {task}")
        assert (user.repo / "a.txt").read_text() == "one\nfixed\n"

        alice.say("orchestra: MORE Ask me", "orchestra: TASK Paint it in auth")
        asking = id_in(question := alice.expect(":al: QUESTION"))
        assert "Colour?" in question
        alice.send("KICK #agents orchestra")
        alice.expect("KICK")
        alice.expect("JOIN")
        user.kill_daemon()
        alice.say(f"orchestra: respond {asking} Blue")
        alice.expect(f":al: QUESTION {asking}")
        alice.say(f"orchestra: respond {asking} Blue")
        alice.say(f"orchestra: approve {id_in(alice.expect(':al: WAITING'), 'apr')}")
        alice.expect(f":al: DONE {asking}")

        alice.say("orchestra: TASK Slow work in auth")
        slow = id_in(alice.expect(":al: ACK"))
        alice.say(f"orchestra: cancel {slow}")
        alice.expect(f":al: DONE {slow} cancelled")
        local = user.intent(text="Local work")
        bob.expect(f"NOTICE #agents :[auth] {local['id']} resolved, verified - Local work")

    assert len(impostor.heard(":alice: FAILED")) == 1 and "Back in the channel" in bot.log
    assert not bob.heard("Unlisted") and not bob.heard(f"] {hidden['id']}")
    assert not bob.heard("PATCH")
    titles = [each["title"] for each in user.json("task", "list")]
    assert titles == ["Local work", "Slow work", "Paint it", "Fix it in a"]
    given = [each["payload"] for each in user.events({"id": task}, "surface.message")]
    assert {(each["channel"], each["sender"]) for each in given} == {("irc:#agents", "alice")}
