import os
import shutil
import stat
import tarfile

from orchestrata.kernel.storage.backup import back_up
from orchestrata.workspace.archive import Archive
from orchestrata.workspace.repository import Repository
from support.team import OBEY, reached, release, until


def test_a_backup_of_a_busy_daemon_restores_here_and_on_a_new_machine(user):
    user.agent(OBEY)
    remote, backup = user.folder / "remote.git", user.folder / "copies/first.tar.gz"
    user.git("clone", "-q", "--bare", user.repo, remote)
    done = user.intent(text="echo done > a.txt")
    busy = user.intent("--detach", text=f"echo x > c.txt; {until(user, 'go')}")
    reached(user, "go")
    archive = Archive(user.state / "archives", str(user.repo), done["base"])
    archive.take(Repository.find(user.repo, user.env), {"refs/folders/a/files": done["base"]})
    user.git("pack-refs", "--all", cwd=archive.folder)

    assert "no folder" in user.error("backup", backup)
    backup.parent.mkdir()
    user.run("token", "create", "revoked")
    assert user.json("backup", backup)["tasks"] == 2
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "exists already" in user.error("backup", backup)
    assert "orchestrata stop" in user.error("restore", backup, code=1)
    user.run("token", "revoke", "revoked")
    user.git("update-ref", moved := f"refs/orchestrata/{done['id']}/base", done["commit"])
    release(user, "go")
    used = user.events(user.settle(busy))[-1]["seq"]

    (cut := user.folder / "cut.tar.gz").write_bytes(backup.read_bytes()[:-4])
    assert "not a whole backup" in user.error("restore", cut)
    assert user.json("restore", backup)["blocked"] == [busy["id"]]
    assert user.json("token", "list") == [] and user.git("rev-parse", moved) == done["commit"]
    blocked = user.events(busy)[-1]
    assert blocked["kind"] == "blocked" and blocked["seq"] > used
    assert user.file_in(user.json("resume", busy["id"]), "c.txt") == "x"
    assert user.json("audit", "verify")["intact"]

    assert "Traceback" not in user.leave()
    for folder in (user.state, user.repo):
        shutil.rmtree(folder)
    assert "Clone or fetch" in user.run("restore", backup, cwd=user.home).stderr
    user.git("clone", "-q", remote, user.repo, cwd=user.home)
    assert user.json("restore", backup)["problems"] == []
    assert user.json("approve", done["id"])["status"] == "landed"
    assert (user.repo / "a.txt").read_text() == "done\n"
    assert user.events(done)[-1]["seq"] > used
    assert user.git("show", "refs/folders/a/files:a.txt", cwd=archive.folder) == "one"
    assert user.json("audit", "verify")["intact"]


def test_a_backup_passes_over_what_git_has_in_hand_in_an_archive(user, monkeypatch):
    user.run("task", "list")
    archive = user.state / "archives/one.git"
    kept = ["objects/pack/pack-1.pack", "refs/kept/a"]
    for name in (*kept, "objects/pack/tmp_pack_1", "refs/kept/b.lock", "refs/dropped/a"):
        (archive / name).parent.mkdir(parents=True, exist_ok=True)
        (archive / name).touch()

    def scandir(path, real=os.scandir):
        if str(path).endswith("refs/dropped"):
            with monkeypatch.context() as undone:
                undone.setattr(os, "scandir", real)
                shutil.rmtree(path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with tarfile.open(back_up(user.env, None).path) as backup:
        names = [name.partition("one.git/")[2] for name in backup.getnames()]
    assert sorted(filter(None, names)) == kept


def test_work_that_is_newer_than_a_restored_backup_outlives_gc_and_is_not_taken_for_landed(user):
    waiting = until(user, "never")
    user.agent(OBEY)
    saved = user.intent(text="echo $ORCHESTRATA_ATTEMPT >> a.txt")
    unsaved = user.intent(text=f"echo x >> c.txt; [ $ORCHESTRATA_ATTEMPT = 1 ] || {{ {waiting}; }}")
    backup = user.json("backup")["path"]
    user.run("respond", "Again", "--task", saved["id"])
    user.run("respond", "Again", "--task", unsaved["id"], "--detach")
    reached(user, "never")
    user.kill_daemon()

    assert user.json("restore", backup)["blocked"] == [unsaved["id"]]
    user.run("gc", "--older-than", "1ms")
    assert user.workspace(saved).exists() and user.workspace(unsaved).exists()
