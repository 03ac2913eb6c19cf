"""The terminal interface, driven by its keys against a real daemon."""

import asyncio

import pytest

from support.console import add_copies, viewing
from support.policies import code_for, enrol, own_policy
from support.terminal import Terminal
from support.user import User, eventually

MARKUP = "[bold red]x[/] [/oops] [@click=app.quit]y"
ASKER = rf"""
printf '%s \033]0;owned\007\n' '{MARKUP}'
if [ ! -e greet.py ]; then
    answer=$(tool ask_human 'question=Which word? [/b]')
    printf 'def greet():\n    return "%s"\n' "$answer" > greet.py
    seq -f 'row %g.' 1200 > long.txt
else
    printf '# reviewed {MARKUP} \033[2J\n' >> greet.py
fi
"""
RISKY = """@layer("tool")
forbid (principal, action == Action::"memory_upsert", resource) unless { context.mfa };
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("tui"))
    user.commit({"a.txt": "one\n"})
    user.configure(checks=["true"])
    yield user
    assert "Traceback" not in user.leave()


async def test_a_task_from_its_intent_to_its_landing(user):
    user.agent_with_tools(ASKER)
    async with viewing(user) as viewer:
        await viewer.sees("Nothing waits for you")
        viewer.press("n")
        await viewer.sees("New task")
        viewer.press("enter")
        await viewer.sees("empty")
        viewer.paste("Greet [/i] people")
        await viewer.sees("Greet [/i] people")
        viewer.press("tab", "tab", *"*.py, long.txt", "tab", *"Hi", "ctrl+j", *"Brief", "tab")
        viewer.press(*"attempts", "enter")
        await viewer.sees("needs a name and a value", "Brief")
        viewer.press("=", "2", "enter")
        await viewer.sees("Needs an answer", "r Answer", "Greet [/i] people")
        brief = next(user.state.glob("briefs/*.json")).read_text()
        for kept in '["*.py","long.txt"]', '["Hi","Brief"]', '"attempts":"2"':
            assert kept in brief
        await viewer.click("Stream")
        await viewer.sees(rf"{MARKUP} \x1b]0;owned\x07", "question: Which word? [/b]")

        viewer.press("r")
        await viewer.sees("The agent asks", "Which word? [/b]")
        viewer.press(*"hi", "enter")
        await viewer.sees("answer: hi", "the gate passed it", "a Approve and land")

        # The first press only shows the change, and the second names the commit that is shown.
        viewer.press("a")
        first = user.json("task", "show")["commit"][:12]
        await viewer.sees("Verified", "true: passed", '+     return "hi"', first, no=["Land "])
        viewer.press("end")
        await viewer.sees("201 more lines")
        viewer.press("e")
        await viewer.sees("row 1000.")
        viewer.press("end")
        await viewer.sees("row 1200.")
        viewer.press("a")
        await viewer.sees(f"Land commit {first} on main?")
        second = (await asyncio.to_thread(user.json, "respond", "Add a comment"))["commit"]
        viewer.press("enter")
        await viewer.sees(f"is now commit {second[:12]}")
        assert not (user.repo / "greet.py").exists()

        viewer.press("escape")
        await viewer.sees(rf"# reviewed {MARKUP} \x1b[2J", second[:12], no=["Land "])
        viewer.press("a")
        await viewer.sees(f"Land commit {second[:12]}")
        viewer.press("enter")
        await viewer.sees("Landed")
    assert user.git("rev-parse", "HEAD") == second


async def test_a_card_through_both_gates_in_a_small_terminal(user):
    user.agent("echo built > card.txt", "builder")
    async with viewing(user, (80, 24)) as viewer:
        viewer.press(*"3nTidy quux", "enter")
        await viewer.sees("Ideas 1", "Tidy quux", "m Move")
        viewer.press("g")
        await viewer.sees("Role", "coder")
        viewer.press("tab", "tab", "tab", "enter")
        await viewer.sees("builder", no=["Role"])
        viewer.press(">")
        await viewer.sees("Brainstorm", no=["Working", "Ideas 1"])
        viewer.press("m")
        await viewer.sees("Move to Spec review", no=["Move to Done"])
        viewer.press("down", "enter")
        await viewer.sees("Spec review 1", "a Approve the spec")

        viewer.press(">")
        await viewer.sees("Approve this spec?")
        assert user.json("board", "list")[0]["column"] == "spec_review"
        viewer.press("enter")
        await viewer.sees("b Start the build")
        viewer.press("b")
        await viewer.sees("Start its agents?")
        viewer.press("enter")
        await viewer.sees("Human review 1", "a Approve and land")
        viewer.press("a")
        await viewer.sees("+ built")
        viewer.press("a")
        await viewer.sees("Land commit")
        viewer.press("enter")
        await viewer.sees("Landed")
    assert (user.repo / "card.txt").read_text() == "built\n"


async def test_approvals_a_crash_and_the_brakes(user):
    secret = enrol(user)
    own_policy(user, RISKY)
    user.agent_with_tools(
        '[ "$ORCHESTRATA_ATTEMPT" = 1 ] && for key in first second; do\n'
        "tool memory_upsert key=$key value=v; done\n"
        'seq -f "line $ORCHESTRATA_ATTEMPT-%g." 3; sleep 600'
    )
    async with viewing(user, (120, 60)) as viewer:
        task = user.intent("--detach", text="Remember")
        await viewer.sees("Inbox 1", "needs approval and a code", '"first"', "d Deny")
        viewer.press("d")
        await viewer.sees("A note")
        viewer.press("enter")
        await viewer.sees('"second"', "a Allow", no=["A note"])
        viewer.press("a")
        await viewer.sees("esc goes back")
        viewer.press("enter")
        await viewer.sees("authenticator")
        viewer.press(*code_for(secret, 1)["ORCHESTRATA_TOTP"], "enter")
        await viewer.sees("Nothing waits for you", no=["authenticator"])

        viewer.press("4")
        await viewer.sees("line 1-3.")
        assert [entry["key"] for entry in user.json("memory", "search", "first second")] == [
            "second"
        ]
        user.kill_daemon()
        screen = await viewer.sees("line 2-3.", "● live")
        assert [screen.count(f"line {run}-{n}.") for run in (1, 2) for n in (1, 2, 3)] == [1] * 6

        viewer.press("2")
        for key, offered, asked in (("s", "Stop", "Stop it?"), ("u", "Resume", None)):
            await viewer.sees(f"{key} {offered}", no=["esc goes back"])
            viewer.press(key)
            if asked:
                await viewer.sees(asked)
                viewer.press("enter")
        await viewer.sees("s Stop", no=["esc goes back"])
        viewer.press("x")
        await viewer.sees("Reject it for good?")
        viewer.press("enter")
        await viewer.sees("Rejected")
        assert user.json("task", "show", task["id"])["status"] == "rejected"

        # A daemon that the user stops stays stopped.
        await asyncio.to_thread(user.run, "stop")
        await viewer.sees("waiting for the daemon")
        viewer.press("1", "2", "down")
        await asyncio.sleep(0.3)
        assert not (user.state / "daemon.sock").exists()


async def test_many_tasks_come_a_page_at_a_time(user):
    if not user.json("task", "list"):
        user.run("reject", user.json("board", "create", "A card")["id"])
    add_copies(user, 250)
    async with viewing(user) as viewer:
        viewer.press("2")
        await viewer.sees("1 to 100 of 25", "tsk_n250")
        viewer.press("end", "down")
        await viewer.sees("101 to 200 of 25", "tsk_n150")
        viewer.press("up")
        await viewer.sees("1 to 100 of 25", "tsk_n151")
        viewer.press(*"/chore n117", "enter")
        await viewer.sees("tsk_n117", no=["Chore 118"])


def test_the_command_needs_a_terminal_and_gives_it_back(user):
    assert "draws on a terminal" in user.error("tui")
    terminal = Terminal(user, "tui")
    terminal.expect("live")
    terminal.type("q")
    terminal.expect("\x1b[?1049l")
    assert eventually(lambda: terminal.process.poll() is not None)
    assert terminal.process.returncode == 0
