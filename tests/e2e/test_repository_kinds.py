"""From intent to landing in each kind of repository that git has."""

import shutil

import pytest

COMMITTING = "echo new > new.txt; git add new.txt && git commit -qm Mine && git log --format=%s"


def clone(user, *options):
    """Make the user's repository a clone, whose remote is then gone."""
    user.commit({"in/x": "x\n", "out/y": "old\n", "out/z": "z\n"})
    user.commit({"out/y": "y\n"})
    user.git("config", "uploadpack.allowFilter", "true")
    origin = user.repo.rename(user.folder / "origin")
    user.git("clone", "-q", *options, f"file://{origin}", str(user.repo), cwd=user.folder)
    if "--sparse" in options:
        user.git("sparse-checkout", "set", "in")
    shutil.rmtree(origin)


def lands_on_a_moved_target(user, seen="."):
    user.through_a_child(
        f"test -e {seen} && echo new > new.txt", after=COMMITTING.partition(";")[2]
    )
    task = user.intent(check=f"test -f new.txt -a -e {seen}")
    assert task["summary"].startswith("Mine\n")
    assert task["left_out"] == []
    assert "+new" in user.run("review").stdout
    user.commit({"b.txt": "moved\n"})
    user.run("approve")
    assert (user.repo / "new.txt").read_text() == "new\n"
    assert user.git("status", "--short") == ""
    user.git("fsck")


def test_sha256(newcomer):
    shutil.rmtree(newcomer.repo / ".git")
    newcomer.git("init", "-q", "-b", "main", "--object-format=sha256")
    assert len(newcomer.commit({"b.txt": "two\n"})) == 64
    lands_on_a_moved_target(newcomer)


@pytest.mark.parametrize(
    "options",
    ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--filter=blob:none --sparse"],
)
def test_shallow_and_partial_clones(user, options):
    clone(user, *options.split())
    lands_on_a_moved_target(user)


def test_a_file_that_a_partial_clone_never_fetched_can_be_replaced(user):
    clone(user, "--filter=blob:none", "--sparse")
    user.agent("mkdir out; echo edited > out/y; git add --sparse out && git commit -qm Mine")
    user.intent(check="grep edited out/y")
    assert "+edited" in user.run("review").stdout
    user.run("approve")
    assert user.git("show", "HEAD:out/y") == "edited"


@pytest.mark.parametrize("bare", [False, True])
def test_a_linked_worktree(user, bare):
    parent = user.repo
    if bare:
        user.git("clone", "-q", "--bare", str(parent), str(parent := user.home / "project.git"))
    user.git("worktree", "add", "-q", "-b", "side", str(user.home / "linked"), cwd=parent)
    before = user.git("rev-parse", "main")
    user.repo = user.home / "linked"
    user.commit({"side.txt": "only here\n"})

    lands_on_a_moved_target(user, seen="side.txt")

    assert user.json("task", "show")["project"] == "project"
    assert user.git("rev-parse", "main") == before


def test_a_task_can_be_reviewed_and_rejected_once_its_worktree_is_removed(user):
    user.git("worktree", "add", "-q", "-b", "side", str(linked := user.home / "linked"))
    user.agent("echo new > new.txt")
    task = user.intent(cwd=linked)
    user.git("worktree", "remove", str(linked))

    assert "+new" in user.run("review", task["id"]).stdout
    assert "is gone" in user.error("approve", task["id"], code=1)
    user.run("reject", task["id"])
    assert user.git("branch", "--list", "orchestrata/*") == ""


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_childs_change_outside_a_sparse_checkout_reaches_its_parent(user, index):
    user.commit({"in/x": "x\n", "out/y": "y\n", "out/z": "z\n"})
    user.git("sparse-checkout", "set", index, "in")
    user.through_a_child("mkdir out new; echo edited > out/y; echo n > new/n")
    assert user.intent()["artifacts"] == ["new/n", "out/y"]


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_shows_the_users_files_and_the_whole_change(user, index):
    user.commit({"in/x": "x\n", "out/y": "y\n", "out/z": "z\n"})
    user.git("sparse-checkout", "set", index, "in")
    user.write({"a.txt": "uncommitted\n"})
    user.agent("ls; mkdir out new; echo edited > out/y; echo n > new/n")

    task = user.intent("--dirty", check="grep edited out/y && test -f new/n -a ! -e out/z")
    user.run("approve")

    assert task["summary"].split() == ["a.txt", "b.txt", "in"]
    assert task["artifacts"] == ["new/n", "out/y"]
    assert [(user.repo / name).read_text() for name in task["artifacts"]] == ["n\n", "edited\n"]


def test_a_branch_named_orchestrata(user):
    user.git("switch", "-qc", "orchestrata")
    user.agent("echo new > a.txt")

    task = user.intent()

    assert user.git("rev-parse", task["branch"]) == task["commit"]
    user.run("approve")
    assert user.git("show", "orchestrata:a.txt") == "new"


def test_a_branch_named_orchestrata_that_is_made_during_a_task(user):
    user.agent("[ $ORCHESTRATA_ATTEMPT = 1 ] || echo new > a.txt")
    user.intent("--attempts", "1", code=3)
    user.git("branch", "orchestrata")

    user.run("resume")
    user.run("approve")

    assert user.git("show", "main:a.txt") == "new"
