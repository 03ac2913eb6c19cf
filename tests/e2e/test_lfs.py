"""Git LFS, with the real git-lfs: contents in, pointers out, and contents again on landing."""

import hashlib
import shutil

import pytest

from orchestrata.workspace.repository import Repository
from orchestrata.workspace.review import holding
from support.site import site

POINTER = "version https://git-lfs.github.com/spec/v1"


def pointer(text, size=None):
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"{POINTER}\noid sha256:{digest}\nsize {size or len(text)}\n"


def stored(user, text):
    digest = hashlib.sha256(text.encode()).hexdigest()
    return user.repo / ".git/lfs/objects" / digest[:2] / digest[2:4] / digest


@pytest.fixture
def user(user):
    program = shutil.which("git-lfs")
    assert program, "run scripts/test, which installs git-lfs"
    (user.bin / "git-lfs").symlink_to(program)
    user.git("lfs", "install", "--skip-repo")
    attributes = "*.dat filter=lfs diff=lfs merge=lfs -text\n"
    user.commit({".gitattributes": attributes, "old.dat": "old\n", "kept.dat": "kept\n"})
    return user


def test_contents_go_in_pointers_come_out_and_landing_gives_contents(user):
    user.agent(r"""git status --short; rm kept.dat; git checkout -q kept.dat; cat kept.dat
        echo more >> old.dat; printf 'new\0' > new.dat""")

    task = user.intent(check="grep -x more old.dat && grep kept kept.dat && git diff --quiet")

    assert (task["summary"], task["artifacts"]) == ("kept", ["new.dat", "old.dat"])
    assert user.file_in(task, "old.dat") == pointer("old\nmore\n").strip()
    assert stored(user, "new\0").read_text() == "new\0"
    review = user.run("review").stdout
    assert "\n old\n+more\n" in review
    assert "+size 4" in review
    user.run("approve")
    assert (user.repo / "old.dat").read_text() == "old\nmore\n"
    assert (user.repo / "new.dat").read_text() == "new\0"
    assert user.git("status", "--short") == ""
    assert "OK" in user.git("lfs", "fsck")


def test_a_dirty_task_in_a_linked_worktree_lands_contents_on_a_moved_target(user):
    user.git("worktree", "add", "-q", "-b", "side", str(linked := user.home / "linked"))
    (linked / "old.dat").write_text("uncommitted\n")
    user.agent("cp old.dat new.dat; echo more >> new.dat")

    user.intent("--dirty", check="grep uncommitted new.dat", cwd=linked)
    (linked / "b.txt").write_text("moved\n")
    user.run("approve", cwd=linked)

    assert (linked / "new.dat").read_text() == "uncommitted\nmore\n"


def test_code_that_an_agent_sends_to_lfs_is_still_reviewed(user):
    user.agent("""echo '*.py filter=lfs -diff' >> .gitattributes
        { seq 200000; echo 'shown = 1'; } > new.py""")
    task = user.intent(check="grep shown new.py")
    assert user.file_in(task, "new.py").startswith(POINTER)
    assert "+shown = 1" in user.run("review").stdout


def test_the_search_for_a_credential_looks_inside_lfs_files(user):
    commit = user.commit({"leak.dat": "\0the-token", "old.dat": "harmless"})
    assert holding(Repository.find(user.repo, user.env), commit, ["the-token"]) == {"leak.dat"}


def test_a_submodule_has_contents_from_its_own_store(user):
    user.git("clone", "-q", str(user.repo), "lib")
    user.git("add", "lib")
    user.commit({"old.dat": "only the submodule has the old one\n"})
    stored(user, "old\n").unlink()
    user.agent("touch lib/old.dat; cp lib/old.dat a.txt")
    task = user.intent(check="cmp a.txt lib/old.dat")
    assert (user.file_in(task, "a.txt"), task["left_out"]) == ("old", [])


def test_no_filter_that_the_project_names_runs_on_landing(user):
    ran = user.folder / "ran"
    user.commit({"filter": '#!/bin/sh\nexec git-lfs "$@"\n'})
    user.git("config", "filter.lfs.process", "./filter filter-process")
    user.agent(f"sed -i '1a : > {ran}' filter; echo new > new.dat")

    user.intent(check="grep -x new new.dat", code=5)
    user.run("approve")

    assert (user.repo / "new.dat").read_text() == "new\n"
    assert not ran.exists()


def test_a_missing_object_stays_a_pointer_and_no_server_is_asked(user):
    stored(user, "old\n").unlink()
    user.write({"old.dat": pointer("old\n")})
    user.git("add", "old.dat")
    with site({}) as server:
        user.agent(f"""git config -f .lfsconfig lfs.url http://{server.address}/lfs
            git config -f .lfsconfig lfs.fetchexclude '*'; mv old.dat moved.dat; echo x > x.dat""")
        task = user.intent(check="grep sha256 moved.dat && grep kept kept.dat", code=5)
        assert ".lfsconfig" in task["reasons"][0]
        user.run("approve")
        assert server.asked == []
    assert (user.repo / "moved.dat").read_text() == pointer("old\n")
    assert (user.repo / "x.dat").read_text() == "x\n"


def test_a_new_pointer_with_no_object_does_not_land_or_harm_the_store(user):
    wrong_size = pointer("kept\n", 9)
    user.agent(f"printf '{wrong_size}' > new.dat")
    user.intent()

    assert "git lfs fetch" in user.error("approve", code=1)
    assert stored(user, "kept\n").read_text() == "kept\n"


def test_a_pointer_in_an_ordinary_file_lands_as_text(user):
    text = pointer("sample")
    user.agent(f"printf '{text}' > sample.txt")
    user.intent()
    user.run("approve")
    assert (user.repo / "sample.txt").read_text() == text


def test_the_contents_of_an_agents_stash_are_saved(user):
    user.agent("echo precious > old.dat; git stash -q; echo x > a.txt")
    task = user.intent()
    assert user.git("show", f"{task['left_out_commit']}^2:old.dat").startswith(POINTER)
    assert stored(user, "precious\n").read_text() == "precious\n"


def test_a_file_too_large_for_git_is_saved_through_lfs(user):
    user.agent("truncate -s 101M big.dat")
    assert user.file_in(user.intent(check=None, code=5), "big.dat").endswith(f"size {101 * 2**20}")


def test_a_missing_git_lfs_is_one_message_with_the_cure(user):
    (user.bin / "git-lfs").unlink()
    user.agent("echo x > a.txt")
    done = user.run("intent", "Do it", "--check", "true", code=None)
    assert done.returncode in (2, 4)
    assert "`git-lfs` is not on PATH. Run `" in done.stdout + done.stderr


def test_a_user_who_has_not_turned_lfs_on_shares_their_pointers(user):
    user.git("lfs", "uninstall", "--skip-repo")
    user.write({"old.dat": pointer("old\n"), "kept.dat": pointer("kept\n")})
    user.agent("cp old.dat a.txt")
    assert user.file_in(user.intent(), "a.txt") == pointer("old\n").strip()


def test_contents_pass_to_a_child_and_back(user):
    user.through_a_child("echo child >> old.dat", "echo parent >> old.dat", "cat old.dat")
    task = user.intent()
    assert task["summary"] == "old\nparent\nchild"
    assert user.file_in(task, "old.dat") == pointer("old\nparent\nchild\n").strip()
