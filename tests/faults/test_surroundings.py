"""The disk, the clock and the repository change under a run."""

import os
import signal
import subprocess
import sys
import time

from faults.trial import WORK

from support.caller import CALL, provide
from support.model import Fail, ScriptedModel
from support.serving import comments_on, file_issue, write_workflow
from support.team import reached, release, until
from support.user import CLI, ROOT, User, eventually

DAY = 24 * 3600
WHOLE_MACHINE = ("bwrap", "--dev-bind", "/", "/")


def set_clock(trial, seconds):
    """Only the daemon's own idea of the time changes."""
    (draft := trial.user.folder / "draft-clock").write_text(str(seconds))
    trial.clock = draft.rename(trial.user.folder / "clock")


def test_a_full_disk_stops_everything_and_loses_nothing(tmp_path):
    small = (*WHOLE_MACHINE, "--size", str(16 * 2**20), "--tmpfs", tmp_path)
    program = (sys.executable, "-m", "faults.small_disk", tmp_path)
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([*small, *program], env=env, check=True, timeout=300)


def test_a_read_only_state_folder_is_named_with_the_cure(tmp_path):
    user = User(tmp_path)
    for command in (("task", "list"), ("serve",)):
        read_only = (*WHOLE_MACHINE, "--ro-bind", user.state, user.state)
        done = subprocess.run(
            [*read_only, CLI, *command], cwd=user.repo, env=user.env, capture_output=True, text=True
        )
        assert done.returncode == 2, done.stderr
        assert all(part in done.stderr for part in ("Read-only file system", "ORCHESTRATA_HOME"))


def test_a_night_asleep_times_nothing_out(trial):
    set_clock(trial, 0)
    trial.user.agent(f"{WORK}; {until(trial.user, 'go')}")
    trial.call("task.create", text="Go", checks=["true"], limits={"timeout": "5m"})
    reached(trial.user, "go")

    os.kill(trial.pid, signal.SIGSTOP)
    set_clock(trial, DAY)
    os.kill(trial.pid, signal.SIGCONT)
    time.sleep(0.3)
    release(trial.user, "go")

    task = trial.settled()
    assert (task["status"], task["attempts"]) == ("resolved", 1)
    assert task["updated"][:10] > task["created"][:10]


def test_a_clock_that_is_set_back_delays_no_poll_and_no_provider(trial):
    user = trial.user
    set_clock(trial, 0)
    with ScriptedModel([Fail(429, retry_after=2, times=1)]) as model:
        provide(user, own=model)
        user.agent(f"{CALL}; call && {WORK}", provider="own")
        write_workflow(user)
        file_issue(user, "one", "Go")
        eventually(lambda: any(trial.events(task, "route.wait") for task in trial.tasks()))

        set_clock(trial, -DAY)
        file_issue(user, "two", "Go")

        eventually(lambda: all("is resolved" in comments_on(user, each) for each in ("one", "two")))


def test_a_repository_that_is_rebased_collected_and_moved_during_a_run(trial):
    user = trial.user
    base = user.commit({"b.txt": "dropped\n"})
    user.agent(f"echo kept >> new.txt; {until(user, 'go')}; git log --stat >/dev/null")
    trial.call("task.create", text="Go", checks=["test -s new.txt"])
    reached(user, "go")

    user.git("reset", "-q", "--hard", "HEAD~")
    user.commit({"c.txt": "instead\n"})
    user.git("reflog", "expire", "--expire=now", "--all")
    user.git("gc", "-q", "--prune=now")
    moved = user.repo.rename(user.home / "elsewhere")
    release(user, "go")

    task = trial.settled()
    assert task["status"] == "blocked"
    assert f"{user.repo} is gone" in " ".join(task["reasons"])
    user.repo.symlink_to(moved)
    trial.call("task.resume", task=task["id"])
    assert trial.settled()["base"] == base
    user.git("gc", "-q", "--prune=now")
    assert trial.call("task.approve", task=task["id"])["status"] == "landed"
    assert (moved / "new.txt").read_text() == "kept\nkept\n"
    assert user.git("ls-files").split() == ["a.txt", "c.txt", "new.txt"]
    assert user.git("fsck", "--no-dangling") == ""
