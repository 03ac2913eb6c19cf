"""What differs on a terminal: the live line, and the two questions."""

from support.model import ScriptedModel, Shell
from support.terminal import Terminal


def test_the_live_line_shows_stage_tool_and_spending_then_the_next_command(user):
    wait = f"echo x > a.txt; until [ -e {user.bin}/go ]; do sleep 0.05; done"
    with ScriptedModel([Shell(wait)]) as model:
        user.harness("claude", model)
        terminal = Terminal(user, "intent", "Do it", "--check", "true")
        terminal.expect("execute · 0:00:0")
        terminal.expect("\033[36mBash: echo x > a.txt")
        terminal.expect(f"{model.input_tokens + model.output_tokens:,} tokens")
        (user.bin / "go").touch()
        terminal.expect("resolved, verified")
        terminal.expect("Next: orchestrata review")
    assert terminal.process.wait() == 0


def test_ctrl_c_asks_whether_to_detach_or_cancel(user):
    user.agent("echo ready; sleep 600")
    for key, status, code in (("d", "running", 0), ("c", "cancelled", 130)):
        terminal = Terminal(user, "intent", "Do it", "--check", "true")
        terminal.expect("ready")
        terminal.type("\x03")
        terminal.expect("[c/d]")
        terminal.type(f"{key}\n")
        terminal.expect("Next:")
        assert terminal.process.wait() == code
        assert user.json("task", "list")[0]["status"] == status


def test_uncommitted_work_is_offered(user):
    user.write({"test_new.py": "x\n"})
    user.agent("ls > a.txt")

    terminal = Terminal(user, "intent", "Fix the failing test", "--check", "true")
    terminal.expect("test_new.py")
    terminal.type("y\n")
    terminal.expect("Next:")

    assert terminal.process.wait() == 0
    assert "test_new.py" in user.file_in(user.json("task", "show"), "a.txt")


def test_a_question_is_asked_there(user):
    user.agent_with_tools("for q in One Two; do tool ask_human question=$q? >> b.txt; done")
    terminal = Terminal(user, "intent", "Do it", "--check", "true")
    terminal.expect("It asks: One?\x1b[0m\r\nYour answer")
    terminal.type("Green\n")
    terminal.expect("It asks: Two?\x1b[0m\r\nYour answer")
    terminal.type("\n")
    terminal.expect("Next: orchestrata respond")
    assert terminal.process.wait() == 5
    assert user.file_in(user.json("respond", "Blue"), "b.txt") == "two\nGreen\nBlue"
