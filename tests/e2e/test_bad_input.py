"""Each mistake gets one message with its cause and cure, and nothing is spent or lost."""

import shutil

import pytest

INTENT = ("intent", "Do it", "--check", "true")


@pytest.fixture
def ready(user):
    """A user who could run a task. The test then takes one thing away."""
    user.agent("echo x > a.txt")
    yield user
    assert not list(user.state.glob("workspaces/*"))


def test_no_repository(ready):
    assert "git init" in ready.error(*INTENT, cwd=ready.folder)


def test_no_harness(user):
    assert "npm install" in user.error(*INTENT)
    assert "not installed" in user.error(*INTENT, "--agent", "codex", env={"OPENAI_API_KEY": "k"})


def test_no_key(user):
    (user.bin / "claude").symlink_to(shutil.which("true"))
    assert "export ANTHROPIC_API_KEY" in user.error(*INTENT)
    assert "export ANTHROPIC_API_KEY" in user.error(*INTENT, "--agent", "claude")
    assert user.json("task", "list") == []


@pytest.mark.parametrize("program", ["bwrap", "swipl", "git"])
def test_a_missing_system_package(user, program):
    user.agent("echo x > a.txt")
    hidden = (user.bin / program).rename(user.folder / program)

    assert "doctor --fix" in user.error(*INTENT)
    assert f"`{program}` is not on PATH" in user.run("doctor", code=1).stdout

    hidden.rename(user.bin / program)
    user.run("doctor")
    assert user.intent()["status"] == "resolved"


def test_a_system_package_that_is_too_old(ready):
    olds = {"git": "git version 2.34.1", "bwrap": "bubblewrap 0.6.1", "swipl": "version 8.4.2"}
    for program, said in olds.items():
        real = (ready.bin / program).rename(ready.folder / program)
        (ready.bin / program).write_text(f"#!/bin/sh\necho {said}\n")
        (ready.bin / program).chmod(0o755)
        assert f"/{program} is {said.split()[-1]}. Put a newer" in ready.error(*INTENT)
        real.replace(ready.bin / program)


def test_a_sandbox_that_cannot_start_runs_nothing(user):
    mark = user.folder / "ran"
    user.agent(f"touch {mark}; echo x > a.txt")
    real = (user.bin / "bwrap").rename(user.folder / "bwrap")
    (user.bin / "bwrap").write_text(f'#!/bin/sh\nexec {real} --ro-bind /nowhere /x "$@"\n')
    (user.bin / "bwrap").chmod(0o755)

    task = user.intent(code=4)

    (reason,) = task["reasons"]
    assert all(part in reason for part in ("sandbox could not start", "/nowhere", "doctor"))
    assert "could not start" in user.run("doctor", code=1).stdout
    assert not mark.exists()
    real.replace(user.bin / "bwrap")
    assert user.json("resume")["status"] == "resolved"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("checks: [a\nlimits: {", ["orchestrata.yaml", "line"]),
        ("cheks: [make]", ["orchestrata.yaml", "cheks", "checks"]),
        ("limits: {timeout: soon}", ["timeout", "30m"]),
        ("limits: {usd: 0}", ["usd"]),
    ],
)
def test_bad_configuration(ready, text, expected):
    ready.write({"orchestrata.yaml": text})
    message = ready.error(*INTENT)
    assert all(part in message for part in expected), message


@pytest.mark.parametrize(
    "flags",
    [
        *[(flag, "0") for flag in ("--attempts", "--timeout", "--max-tokens", "--max-usd")],
        ("--timeout", "soon"),
        ("--allow", "../elsewhere"),
        ("--check", " "),
        ("--agent", "shel"),
        ("--read-only",),
    ],
)
def test_bad_flags(ready, flags):
    assert flags[0] in ready.error(*INTENT, *flags).replace("shell", "--agent")


@pytest.mark.parametrize("text", ["", " \n", "-"])
def test_empty_text(ready, text):
    assert "empty" in ready.error("intent", text)


@pytest.mark.parametrize(
    "rule",
    [
        "deny_execute(_, _, no) :- ",
        "deny_execute(A, T, R) :- deny_execute(A, T, R).",
        "deny_complete(_, _, no) :- repeat, fail.",
    ],
)
def test_a_broken_rule_blocks_before_any_run(ready, rule):
    ready.write({".orchestrata/policy/mine.pl": rule})
    task = ready.intent(code=4)
    assert "mine.pl" in task["reasons"][0]


@pytest.mark.parametrize(
    ("check", "program"),
    [
        ("no-such-runner -q", "no-such-runner"),
        ("CI=1 true && no-such-runner", "no-such-runner"),
        ("./no-such-script.sh", "./no-such-script.sh"),
        ("python3 -m no_such_module", "no_such_module"),
    ],
)
def test_a_check_that_cannot_run_blocks_before_any_run(user, check, program):
    user.agent("echo x > a.txt")

    task = user.intent(check=check, code=4)

    assert (task["runs"], f"`{program}`" in task["reasons"][0]) == ([], True)
    assert user.json("resume", "--check", "true")["status"] == "resolved"


def test_a_check_may_run_what_the_task_is_to_write(user):
    user.agent("printf '#!/bin/sh\\n' > new.sh; chmod +x new.sh")
    assert user.intent(text="Write new.sh", check="./new.sh")["verified"]


def test_no_such_task(ready):
    assert "task list" in ready.error("review", "ffff")
    assert "orchestrata intent" in ready.error("approve", code=1)


def test_a_ledger_that_is_damaged_is_reported_and_left_alone(ready):
    ledger = ready.state / "ledger.sqlite"
    ledger.write_text("not a database, but perhaps precious\n" * 100)
    before = ledger.read_bytes()

    assert "ledger.sqlite" in ready.error("task", "list")
    assert ledger.read_bytes() == before


@pytest.mark.parametrize(("check", "cause"), [("# pytest", "comment"), ("echo 'a", "not valid")])
def test_a_check_that_is_no_command(user, check, cause):
    user.agent("echo x > a.txt")
    assert cause in user.error("intent", "Do it", "--check", check)


@pytest.mark.parametrize("check", ["cd . && absent", "python3 absent.py"])
def test_a_check_that_lacks_its_program_starts_no_run(user, check):
    user.agent("echo x > a.txt")
    task = user.intent(check=check, code=4)
    assert ("absent" in task["reasons"][0], task["runs"]) == (True, [])


def test_what_a_check_lacks_on_the_base_too_costs_one_run(user):
    user.commit({"Makefile": "all:\n\tabsent\n"})
    user.agent("echo x > a.txt")
    assert "needs `absent`" in user.intent(check="make all", code=4)["reasons"][0]

    (user.bin / "absent").symlink_to("/bin/true")
    task = user.json("resume")
    assert (task["status"], task["attempts"]) == ("resolved", 1)


def test_a_mistyped_allowlist_is_pointed_out_and_can_be_corrected(user):
    user.commit({"src/c.txt": ""})
    user.agent("echo x > src/c.txt")
    task = user.intent("--allow", "c.txt", "--attempts", "1", code=3)
    assert "No file matches c.txt" in task["notices"][0]
    assert user.json("resume", "--allow", "./c.txt", cwd=user.repo / "src")["verified"]


@pytest.mark.parametrize("entry", ["~", "/"])
def test_the_whole_home_folder_cannot_be_shown(user, entry):
    user.agent("true")
    user.configure(sandbox={"read": [entry]})
    assert "whole home folder" in user.error(*INTENT)
