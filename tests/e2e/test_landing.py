"""Landing is exact, and never costs the user their own work."""

import signal

import pytest

from support.user import eventually, processes_with

LINES = "".join(f"{n}\n" for n in range(20))


def test_uncommitted_edits_elsewhere_are_untouched(user):
    user.agent("echo new > a.txt")
    user.intent()
    user.write({"b.txt": "mine\n", "c.txt": "staged\n"})
    user.git("add", "c.txt")

    user.run("approve")

    assert [(user.repo / n).read_text() for n in ("a.txt", "b.txt")] == ["new\n", "mine\n"]
    assert user.git("status", "--short") == "M b.txt\nA  c.txt"


@pytest.mark.parametrize("path", ["a.txt", "new.txt", "ignored", "folder"])
def test_uncommitted_work_in_the_way_is_named_and_kept(user, path):
    head = user.commit({".gitignore": "ignored\nfolder\n"})
    user.agent(
        "rm .gitignore; mkdir folder; for f in a.txt new.txt ignored folder/x; do echo x > $f; done"
    )
    user.intent()
    user.write({path: "mine\n"})

    assert f"work in {path}." in user.error("approve", code=1)

    assert ((user.repo / path).read_text(), user.git("rev-parse", "HEAD")) == ("mine\n", head)
    assert user.json("task", "show")["status"] == "resolved"


def test_another_branch_is_refused_by_name(user):
    user.agent("echo new > a.txt")
    user.intent()
    user.git("switch", "-qc", "other")
    assert "git switch main" in user.error("approve", code=1)


def test_an_approval_of_an_outdated_commit_is_refused(user):
    user.agent("echo $ORCHESTRATA_ATTEMPT > a.txt")
    first, second = user.intent(), user.json("respond", "Again")

    assert second["commit"][:12] in user.error("approve", "--commit", first["commit"], code=1)
    assert user.json("approve", "--commit", second["commit"][:8])["status"] == "landed"


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_moved_target_is_merged_and_judged_again(user, rewritten):
    user.agent("echo new > a.txt")
    user.intent(check="cat b.txt")
    head = user.commit({"b.txt": "moved\n"})
    if rewritten:
        head = user.git("commit-tree", "-m", "Squashed", "HEAD^{tree}")
        user.git("reset", "-q", head)

    task = user.json("approve")

    assert task["checks"][0]["output"] == "moved"
    assert user.git("rev-list", "HEAD").split()[:2] == [task["commit"], head]
    assert (user.repo / "a.txt").read_text() == "new\n"


def test_a_conflict_goes_back_to_the_agent(user):
    user.agent("""prompt=$(cat)
        case $ORCHESTRATA_ATTEMPT in
        1) echo "$prompt" | head -1 > a.txt;;
        2) echo "$prompt"; cat a.txt;;
        3) echo both > a.txt;;
        esac""")
    first, second = user.intent(text="First"), user.intent(text="Second")
    user.run("approve", first["id"])

    assert "a.txt" in user.json("approve", code=3)["reasons"][0]

    assert (user.git("status", "--short"), (user.repo / "a.txt").read_text()) == ("", "First\n")
    second = user.settle(second)
    assert "merge conflicts" in user.said(second)
    assert "First\n=======\nSecond" in user.said(second)
    # The attempt that left the markers in place did not pass.
    assert second["attempts"] == 3
    user.run("approve")
    assert (user.repo / "a.txt").read_text() == "both\n"


def test_two_changes_that_fail_together_do_not_both_land(user):
    user.agent("[ $ORCHESTRATA_ATTEMPT != 1 ] || touch $(head -1)")
    check = "! { test -e left && test -e right; }"
    left, right = (user.intent("--attempts", "1", text=t, check=check) for t in ("left", "right"))
    user.run("approve", left["id"])

    user.run("approve", code=3)

    assert user.git("rev-parse", "HEAD") == left["commit"]
    assert not (user.repo / "right").exists()
    assert not user.settle(right, code=3)["verified"]


def test_a_change_that_is_already_there_lands_as_nothing(user):
    user.agent("echo new > a.txt")
    task = user.intent()
    user.git("merge", "-q", task["branch"])
    head = user.commit({"b.txt": "later\n"})

    assert user.json("approve")["status"] == "landed"
    assert user.git("rev-parse", "HEAD") == head


@pytest.mark.parametrize("folder", [".husky", "tools/my-hooks"])
def test_an_edited_hook_waits_for_a_person_and_does_not_run(user, folder):
    mark, hook = user.folder / "ran", f"{folder}/post-merge"
    user.commit({hook: "#!/bin/sh\n"})
    user.git("config", "core.hooksPath", folder)
    user.agent(f"echo ': > {mark}' >> {hook}")

    task = user.intent(code=5)
    assert hook in task["reasons"][0]
    assert task["verified"]

    user.run("approve")
    assert not mark.exists()
    user.git("hook", "run", "post-merge")
    assert mark.exists()


def test_landing_runs_no_filter_that_the_agent_edited(user):
    mark = user.folder / "ran"
    user.commit({"filter.sh": "cat\n", ".gitattributes": "*.txt filter=own\n"})
    user.git("config", "filter.own.smudge", "/bin/sh ./filter.sh")
    user.agent(f"echo ': > {mark}' >> filter.sh; echo x > z.txt")

    assert "filter.sh" in user.intent(code=5)["reasons"][0]
    user.run("approve")

    assert not mark.exists()


def test_uncommitted_work_is_left_out_and_the_output_says_so(user):
    user.write({"test_new.py": "x\n"})
    user.agent("ls > a.txt")

    done = user.run("intent", "Fix the failing test", "--check", "true")

    assert "left out: test_new.py" in done.stderr
    assert "test_new.py" not in user.file_in(user.json("task", "show"), "a.txt")


def test_a_dirty_task_starts_from_and_lands_in_the_working_files(user):
    head = user.commit({".gitignore": ".env\n"})
    user.write({"a.txt": "mine\n", "new.txt": "new\n", ".env": "secret\n"})
    user.git("add", "a.txt")
    user.agent("test ! -e .env && cat new.txt >> a.txt && rm b.txt && touch made")

    task = user.intent("--dirty", check="test ! -e veto")
    assert task["artifacts"] == ["a.txt", "b.txt", "made"]
    user.write({"later.txt": "later\n"})
    user.run("approve")

    assert (user.repo / "a.txt").read_text() == "mine\nnew\n"
    assert user.git("rev-parse", "HEAD") == head
    assert user.git("status", "--short").splitlines() == [
        *("MM a.txt", " D b.txt", "?? later.txt", "?? made", "?? new.txt")
    ]


def test_a_dirty_task_refuses_a_file_that_was_edited_since(user):
    user.write({"a.txt": LINES})
    user.agent("echo end >> a.txt")
    user.intent("--dirty")
    user.write({"a.txt": f"start\n{LINES}"})

    assert "a.txt" in user.error("approve", code=1)
    assert (user.repo / "a.txt").read_text() == f"start\n{LINES}"


def test_a_dirty_task_is_judged_against_the_files_as_they_now_are(user):
    user.write({"a.txt": "mine\n"})
    user.agent("echo more >> a.txt")
    user.intent("--dirty", "--attempts", "1", check="test ! -e veto")
    user.write({"veto": ""})

    user.run("approve", code=3)

    assert (user.repo / "a.txt").read_text() == "mine\n"


def approving_a_slow_merge(user):
    """The merge's check waits until `gate/open` exists."""
    (gate := user.folder / "gate").mkdir()
    user.configure(sandbox={"read": [str(gate)]})
    user.agent("echo new > a.txt")
    user.intent(check=f"until grep -q two b.txt || [ -e {gate}/open ]; do sleep 0.05; done")
    user.commit({"b.txt": "moved\n"})
    approving = user.start("approve")
    eventually(lambda: processes_with(f"{gate}/open"))
    return approving, gate / "open"


def test_an_interrupted_approval_lands_nothing(user):
    approving, gate = approving_a_slow_merge(user)

    approving.send_signal(signal.SIGINT)
    approving.communicate()
    eventually(lambda: not processes_with(str(gate)))
    gate.touch()

    assert user.json("reject")["status"] == "rejected"
    assert (user.repo / "a.txt").read_text() == "one\n"


def test_a_commit_made_while_the_merge_is_judged_stops_the_landing(user):
    approving, gate = approving_a_slow_merge(user)

    head = user.commit({"c.txt": "meanwhile\n"})
    gate.touch()

    assert "changed while" in approving.communicate()[1]
    assert user.git("rev-parse", "HEAD") == head


def test_a_merge_that_raises_a_new_hold_needs_a_new_approval(user):
    user.agent("echo new > a.txt")
    user.intent()
    head = user.commit({"b.txt": "moved\n"})
    user.git("config", "alias.mine", "!a.txt")

    assert "a.txt" in user.json("approve", code=5)["reasons"][0]
    assert user.git("rev-parse", "HEAD") == head
    assert user.json("approve")["status"] == "landed"


def test_a_merge_whose_check_cannot_run_is_not_sent_back(user):
    (user.bin / "tool").symlink_to("/bin/true")
    user.agent("echo new > a.txt")
    user.intent(check="tool")
    user.commit({"b.txt": "moved\n"})
    (user.bin / "tool").unlink()

    assert "needs tool" in user.error("approve")
    assert user.json("task", "show")["status"] == "resolved"
