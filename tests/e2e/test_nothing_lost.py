"""However a run ends, and whatever the agent did to hide it, its work is in the repository."""

import shutil
import sqlite3

from support.serving import Serving
from support.user import eventually, long_sleep, processes_with

ONCE = ("--attempts", "1")
HALF_WAY = """
    echo $ORCHESTRATA_ATTEMPT >> launches
    if [ $ORCHESTRATA_ATTEMPT = 1 ]; then echo half > draft; echo ready; sleep 600; fi"""


def test_a_killed_daemon_saves_the_work_and_goes_on_once(user):
    (temporary := user.folder / "tmp").mkdir()
    user.env["TMPDIR"] = str(temporary)
    user.agent(HALF_WAY)
    # Only a daemon in the foreground takes its caller's temporary folder.
    with Serving(user) as serving:
        task = user.intent("--detach", *ONCE, check="test -f draft")
        user.wait_until_said(task, "ready")
        serving.kill()

    shutil.rmtree(temporary)
    temporary.mkdir()
    task = user.settle(task, cwd=user.folder)

    assert (user.file_in(task, "draft"), user.file_in(task, "launches")) == ("half", "1\n2")
    first, second = user.json("run", "list")
    assert (first["status"], second["status"]) == ("interrupted", "finished")
    assert user.git("show", f"{first['commit']}:draft") == "half"
    assert user.git("fsck", "--no-dangling") == ""


def test_a_stopped_daemon_saves_the_work_first(user):
    user.agent(HALF_WAY)
    task = user.intent("--detach", *ONCE)
    user.wait_until_said(task, "ready")

    assert user.json("stop")["interrupted"] == [task["id"]]

    assert user.git("show", f"{task['branch']}:draft") == "half"
    assert user.file_in(user.settle(task), "launches") == "1\n2"


def test_a_follower_brings_the_daemon_back(user):
    user.agent(HALF_WAY)
    process = user.start("intent", "Do it", "--check", "true")
    while "ready" not in process.stderr.readline():
        assert process.poll() is None

    user.kill_daemon()

    assert "resolved" in process.communicate()[0]


def test_a_run_that_had_finished_is_judged_and_not_repeated(user):
    gate = user.folder / "gate"
    gate.mkdir()
    user.configure(sandbox={"read": [str(gate)]})
    user.agent("echo x >> launches")
    task = user.intent("--detach", check=f"until [ -e {gate}/open ]; do sleep 0.05; done")
    eventually(lambda: user.events(task, "proposal"))

    user.kill_daemon()
    (gate / "open").touch()
    task = user.settle(task)

    assert (task["attempts"], user.file_in(task, "launches")) == (1, "x")


def test_a_task_whose_runs_keep_being_interrupted_is_blocked(user):
    user.agent("echo ready-$ORCHESTRATA_ATTEMPT; sleep 600")
    task = user.intent("--detach")
    for attempt in range(1, 6):
        user.wait_until_said(task, f"ready-{attempt}")
        user.kill_daemon()
    assert user.settle(task, code=4)["attempts"] == 5


def test_a_workspace_with_no_record_is_saved_before_it_is_removed(user):
    user.agent("""git switch -qc aside; echo c > committed; git add .; git commit -qm Unmerged
        git switch -q -; echo u > untracked; echo ready; sleep 600""")
    task = user.intent("--detach")
    user.wait_until_said(task, "ready")
    user.kill_daemon()
    for file in user.state.glob("ledger.sqlite*"):
        file.unlink()

    for command in (("task", "list"), ("backup",), ("trace", "export")):
        assert "ledger.sqlite is gone" in user.error(*command)
    assert "There was no backup" in user.run("repair").stdout
    assert user.json("task", "list") == []
    eventually(lambda: not user.workspace(task).exists())

    ref = f"refs/orchestrata/{task['id']}/recovered"
    assert user.git("show", f"{ref}:untracked") == "u"
    assert user.git("show", f"{ref}^2:committed") == "c"


def test_a_failing_agent_is_blocked_with_its_stderr_and_its_work(user):
    user.agent("echo half > a.txt; seq 5000 >&2; exit 7")

    task = user.intent(code=4)

    cause, _, stderr = task["reasons"][0].partition("Its stderr ends:\n")
    assert "7" in cause
    assert stderr.endswith("4999\n5000")
    assert 1990 < len(stderr) <= 2000
    assert (task["attempts"], user.file_in(task, "a.txt")) == (1, "half")


def test_a_stash_is_saved_and_listed(user):
    user.agent("echo precious > a.txt; git stash -q; echo other > b.txt")
    task = user.intent()
    assert task["left_out"] == ["the agent's refs/stash"]
    assert user.git("show", f"{task['left_out_commit']}^2:a.txt") == "precious"


def test_what_an_agents_ignore_rules_hide_is_listed_shown_and_saved(user):
    user.agent("echo '*' > .gitignore; echo 'hidden = 1' > new.py; echo x > a.txt")

    task = user.intent()

    assert (task["artifacts"], task["left_out"]) == (["a.txt"], [".gitignore", "new.py"])
    assert "+hidden = 1" in user.run("review").stdout
    user.run("approve")
    user.git("gc", "-q", "--prune=now")
    assert user.git("show", f"{task['left_out_commit']}:new.py") == "hidden = 1"


def test_attributes_hide_nothing_from_the_review(user):
    user.agent("""printf '*.py -diff\\n*.c working-tree-encoding=UTF-16\\n' > .gitattributes
        echo 'shown = 1' > new.py""")
    user.intent()
    user.run("approve")
    assert "+shown = 1" in user.run("review").stdout


def test_a_nested_repositorys_files_are_part_of_the_change(user):
    user.agent("""git init -q sub; git init -q sub/deeper; echo inner > sub/deeper/x; cd sub
        echo outer > y; git add y; git -c user.name=a -c user.email=a@a commit -qm y""")

    task = user.intent()

    assert task["artifacts"] == ["sub/deeper/x", "sub/y"]
    assert task["left_out"] == ["sub/.git/ (not saved)", "sub/deeper/.git/ (not saved)"]


def test_caches_and_the_users_own_excludes_stay_out_of_the_diff(user):
    (user.home / ".config/git").mkdir(parents=True)
    (user.home / ".config/git/ignore").write_text("*.swp\n")
    user.agent("echo 'x = 1' > mod.py; python3 -c 'import mod'; ls __pycache__; touch mod.swp")

    task = user.intent()

    assert ".pyc" in task["summary"]
    assert (task["artifacts"], task["left_out"]) == (["mod.py"], ["mod.swp"])


def test_a_file_too_large_to_save_is_listed(user):
    user.agent("truncate -s 101M big; echo x > a.txt")
    task = user.intent()
    assert (task["artifacts"], task["left_out"]) == (["a.txt"], ["big (not saved: too large)"])


def test_line_endings_follow_the_users_setting(user):
    user.git("config", "core.autocrlf", "true")
    user.agent("grep -c $'\\r' a.txt; printf 'more\\r\\n' >> a.txt")
    task = user.intent()
    assert task["summary"] == "1"
    assert user.git("diff", "--numstat", "HEAD", task["commit"]) == "1\t0\ta.txt"


def test_a_branch_that_the_user_took_over_is_left_alone(user):
    user.agent("echo $ORCHESTRATA_ATTEMPT > a.txt")
    first = user.intent()
    user.git("switch", "-q", first["branch"])

    second = user.json("respond", "Again")

    assert user.file_in(second, "a.txt") == "2"
    assert (user.git("rev-parse", "HEAD"), user.git("status", "--short")) == (first["commit"], "")


def test_a_cancel_takes_effect_while_the_ledger_is_locked(user):
    marker = long_sleep()
    user.agent(f"echo half > a.txt; echo ready; sleep {marker[:4]}$(echo {marker[4:]})")
    task = user.intent("--detach")
    eventually(lambda: processes_with(marker))
    intruder = sqlite3.connect(user.state / "ledger.sqlite", isolation_level=None)
    intruder.execute("BEGIN IMMEDIATE")

    cancel = user.start("cancel")
    eventually(lambda: not processes_with(marker))
    intruder.close()

    assert "cancelled" in cancel.communicate()[0]
    assert user.said(task) == "ready"


def test_a_state_folder_keeps_what_the_user_has_in_it(user):
    theirs = [user.state / name / "thesis" for name in ("workspaces", "checkouts")]
    for folder in theirs:
        folder.mkdir(parents=True)
    user.run("task", "list")
    user.run("stop")
    assert all(folder.exists() for folder in theirs)


def test_an_answer_keeps_no_clone_and_can_be_followed_up(user):
    user.agent("cat a.txt")
    task = user.intent("--read-only", check=None)
    assert not user.workspace(task).exists()
    assert user.json("respond", "Again")["summary"] == "one"
