"""From an intent to a landed commit, with a `command` agent."""

import json
import signal

from orchestrata.domain.events import decode_event
from support.user import eventually

FIXED = "grep -q fixed a.txt"


def test_a_task_is_proven_reviewed_and_landed(user):
    base = user.git("rev-parse", "HEAD")
    user.agent("echo fixed > a.txt; echo I fixed it")

    task = user.intent(text="Fix the date parser", check=FIXED)

    assert (task["status"], task["verified"], task["attempts"]) == ("resolved", True, 1)
    assert (task["artifacts"], task["summary"], task["reasons"]) == (["a.txt"], "I fixed it", [])
    assert task["branch"] == f"orchestrata/fix-the-date-parser-{task['id'][4:]}"
    assert user.git("rev-parse", task["branch"]) == task["commit"]
    assert (user.repo / "a.txt").read_text() == "one\n"
    assert user.git("rev-parse", "HEAD") == base

    review = user.run("review").stdout
    assert all(part in review for part in ("-one", "+fixed", f"{FIXED}: passed", "$0.00"))

    assert user.json("approve")["status"] == "landed"
    assert (user.repo / "a.txt").read_text() == "fixed\n"
    assert user.git("rev-parse", "HEAD") == task["commit"]
    assert user.git("status", "--porcelain", "--ignored") == ""
    assert user.git("branch", "--format=%(refname:short)") == "main"
    assert user.json("review")["approvals"][0]["commit"] == task["commit"]
    eventually(lambda: not list(user.state.glob("workspaces/*")))
    assert not list(user.state.glob("briefs/*"))


def test_a_failing_check_goes_back_to_the_agent_in_the_same_workspace(user):
    user.agent("""
        if grep -q 'only the check says: .ne'; then test -f ~/note && cp draft a.txt; rm draft
        else echo fixed > draft; touch ~/note; fi""")

    task = user.intent(check=f"echo only the check says: $(cat a.txt); {FIXED}")

    assert (task["status"], task["attempts"], task["artifacts"]) == ("resolved", 2, ["a.txt"])
    runs = user.json("run", "list")
    assert [(run["attempt"], run["passed"]) for run in runs] == [(1, False), (2, True)]
    assert user.git("show", f"{runs[0]['commit']}:draft") == "fixed"
    assert user.json("run", "show")["id"] == task["runs"][1]


def test_attempts_run_out_and_a_response_gives_more(user):
    user.agent("if grep -q 'the word'; then echo fixed > a.txt; else date +%N > a.txt; fi")

    task = user.intent("--attempts", "2", check=FIXED, code=3)
    assert (task["status"], task["attempts"], task["verified"]) == ("needs_work", 2, False)
    assert FIXED in task["reasons"][0]
    assert "resume" in user.error("approve", code=1)

    task = user.json("respond", "Use the word")
    assert (task["status"], task["attempts"]) == ("resolved", 3)


def test_the_stream_is_typed_ordered_and_ends_with_the_status(user):
    user.agent("echo fixed > a.txt; echo hello")
    task = user.intent(check=FIXED)

    lines = user.run("watch", "--json").stdout.splitlines()
    events = list(map(decode_event, lines))

    told = [event.kind for event in events if event.kind not in ("stage_enter", "stage_exit")]
    assert told == [
        *("queued", "running", "stage_progress", "artifact"),
        *("proposal", "check", "verdict", "resolved"),
    ]
    stages = [event.stage for event in events if event.kind == "stage_enter"]
    assert stages == ["prepare", "execute", "collect", "verify"]
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert json.loads(lines[-2]) | {"seq": 0, "ts": "", "payload": {}} == {
        "schema": "orchestrata.event/1",
        "seq": 0,
        "ts": "",
        "project": "project",
        "session_id": task["session_id"],
        "task_id": task["id"],
        "run_id": task["runs"][0],
        "volk": "shell",
        "driver": "command",
        "stage": "verify",
        "kind": "verdict",
        "payload": {},
    }
    assert user.run("watch", "--json", "--from", "5").stdout.splitlines() == lines[4:]


def test_the_agent_gets_its_prompt_and_variables(user):
    user.agent("{ cat; env; } > a.txt")

    task = user.intent("--allow", "./a.txt", "--accept", "Is tidy", text="-", stdin="\ufeffA\r\nB")

    seen = user.file_in(task, "a.txt")
    assert seen.startswith("A\nB\n")
    assert "- Is tidy" in seen
    for line in ("VOLK=shell", "ALLOWLIST=a.txt", "ATTEMPT=1", f"SESSION_ID={task['session_id']}"):
        assert f"ORCHESTRATA_{line}" in seen.splitlines()
    assert task["acceptance"] == [{"text": "Is tidy", "status": "unverified", "opinion": None}]
    assert "Is tidy (unverified)" in user.run("review").stdout


def test_a_read_only_task_gives_an_answer_and_cannot_write(user):
    user.agent("echo x > a.txt; echo It says $(cat a.txt)")

    task = user.intent("--read-only", check=None)

    assert (task["status"], task["summary"], task["commit"]) == ("resolved", "It says one", None)
    assert not task["verified"]
    assert "has no change" in user.error("approve", code=1)


def test_checks_are_proposed_when_none_are_given(user):
    user.commit({"test_a.py": "def test_a():\n    assert open('a.txt').read() == 'fixed\\n'\n"})
    user.commit({"requirements.txt": "pytest\n", "package.json": '{"scripts": {"test": "x"}}'})
    user.commit({"pnpm-lock.yaml": ""})
    user.agent("echo fixed > a.txt")

    task = user.intent(check=None)

    assert task["verified"]
    assert [check["command"] for check in task["checks"]] == ["pytest -q"]
    assert "pnpm" in task["notices"][0]


def test_init_writes_the_checks_once(user):
    user.commit({"test_a.py": "def test_a():\n    pass\n"})

    assert "pytest" in user.run("init").stdout
    assert "pytest" in (user.repo / "orchestrata.yaml").read_text()
    user.write({"orchestrata.yaml": "checks: [make]\n"})
    assert user.json("init")["written"] is False
    assert (user.repo / "orchestrata.yaml").read_text() == "checks: [make]\n"


def test_commands_find_their_task_or_list_the_rivals(user):
    user.agent("cat > new-$RANDOM$RANDOM")
    first, second = user.intent(text="First"), user.intent(text="Second")

    message = user.error("approve")
    assert first["id"] in message
    assert second["id"] in message

    assert user.json("reject", first["id"][4:9])["status"] == "rejected"
    assert user.json("approve")["id"] == second["id"]
    assert [task["title"] for task in user.json("task", "list")] == ["Second", "First"]
    user.git("gc", "-q", "--prune=now")
    assert user.git("cat-file", "-t", first["commit"]) == "commit"


def test_tasks_wait_for_a_slot_and_can_be_cancelled_and_resumed(user):
    user.configure(limits={"concurrency": 1})
    user.agent("echo $ORCHESTRATA_ATTEMPT >> a.txt; echo ready; grep -q Quick || sleep 600")
    slow = user.intent("--detach")
    user.wait_until_said(slow, "ready")
    quick = user.intent("--detach", text="Quick")
    assert user.json("task", "show", quick["id"])["status"] == "queued"

    slow = user.json("cancel", slow["id"])

    assert (slow["status"], user.file_in(slow, "a.txt")) == ("cancelled", "one\n1")
    assert user.settle(slow, code=130)["status"] == "cancelled"
    assert user.settle(quick)["status"] == "resolved"
    user.agent("echo again >> a.txt")
    assert user.file_in(user.json("resume"), "a.txt") == "one\n1\nagain"


def test_an_interrupt_off_a_terminal_cancels_and_keeps_the_work(user):
    user.agent("echo half > a.txt; echo ready; sleep 600")
    process = user.start("intent", "Do it", "--check", "true")
    while "ready" not in process.stderr.readline():
        assert process.poll() is None

    process.send_signal(signal.SIGINT)

    assert "cancelled" in process.communicate()[0]
    assert process.returncode == 130
    assert user.file_in(user.json("task", "show"), "a.txt") == "half"


def test_a_linked_worktree_is_a_session_of_its_parents_project(user):
    linked = user.home / "linked"
    user.git("worktree", "add", "-q", "-b", "side", str(linked))
    user.agent("pwd > a.txt")

    task = user.intent(cwd=linked)
    user.run("approve", cwd=linked)

    assert (task["project"], task["target"]) == ("project", "side")
    assert (linked / "a.txt").read_text() == f"{linked}\n"
    assert (user.repo / "a.txt").read_text() == "one\n"


def test_an_agents_words_stay_text_on_the_terminal(user):
    user.agent(r"printf 'a\033]0;title\007\033[2Jb\0\n' | tee $'n\033[1m' a.txt; exit 0")

    outputs = [user.run("intent", "Do \033[31mit", "--check", "cat n*")]
    outputs += [user.run(*command) for command in (["review"], ["watch"], ["task", "list"])]

    for output in outputs:
        assert "\033" not in output.stdout + output.stderr
        assert "\\x1b[" in output.stdout


def test_the_demo_catches_a_false_claim_and_lands_the_second_attempt(newcomer):
    task = newcomer.json("demo")
    assert (task["status"], task["verified"], task["attempts"]) == ("landed", True, 2)
    assert task["usage"]["output_tokens"] > 0
    assert list(newcomer.state.iterdir()) == []
