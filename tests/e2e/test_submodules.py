"""Submodules: the agent and the checks see the user's, and an edit inside one is never lost."""

import shutil

import pytest

BOTH = "cat lib/code lib/deep/core"


def repository(user, name, files):
    folder = user.folder / name
    user.git("init", "-q", "-b", "main", str(folder))
    for path, text in files.items():
        (folder / path).write_text(text)
        (folder / path).chmod(0o755 if text.startswith("#!") else 0o644)
    user.git("add", ".", cwd=folder)
    user.git("commit", "-qm", name, cwd=folder)
    return folder


def add(user, parent, source, path):
    user.git("submodule", "-q", "add", str(source), path, cwd=parent)
    user.git("commit", "-qm", f"Add {path}", cwd=parent)


@pytest.fixture
def user(user):
    """The project has `lib`, which has `deep`. Their remotes are gone."""
    user.git("config", "--global", "protocol.file.allow", "always")
    files = {"code": "lib\n", "more": "", "run": "#!/bin/sh\n", ".gitignore": "out\n"}
    lib, deep = repository(user, "lib", files), repository(user, "deep", {"core": "deep\n"})
    add(user, lib, deep, "deep")
    add(user, user.repo, lib, "lib")
    user.git("submodule", "-q", "update", "--init", "--recursive")
    shutil.rmtree(lib)
    shutil.rmtree(deep)
    return user


def test_agent_checks_and_setup_see_them_and_landing_leaves_them_sound(user):
    user.git("config", "submodule.recurse", "true")
    before = user.git("submodule", "status", "--recursive")
    user.configure(setup=[f"mkdir lib/out; {BOTH} > lib/out/built"])
    user.agent(f"""git status --short; git submodule status | cut -c1-41; git -C lib log --format=%s
        {BOTH} > a.txt""")

    task = user.intent("--check", f"{BOTH} | cmp a.txt && cmp a.txt lib/out/built", check="lib/run")
    user.run("approve")

    assert task["summary"].split("\n") == [before[:40], "Add deep", "lib"]
    assert (task["artifacts"], task["left_out"]) == (["a.txt"], [])
    assert (user.repo / "a.txt").read_text() == "lib\ndeep\n"
    assert user.git("submodule", "status", "--recursive") == before
    assert user.git("status", "--short") == ""


def test_they_are_at_the_pinned_commit_with_nothing_else_of_the_users(user):
    lib = user.repo / "lib"
    (lib / "code").write_text("later\n")
    user.git("commit", "-qam", "Later", cwd=lib)
    (lib / "out").write_text("ignored\n")
    later = user.git("rev-parse", "HEAD", cwd=lib)
    user.agent(f"cat lib/code lib/out > a.txt; ! git -C lib cat-file -e {later}")

    task = user.intent()

    assert user.file_in(task, "a.txt") == "lib"
    assert "Uncommitted work was left out: lib" in task["notices"][0]


def test_a_dirty_task_sees_uncommitted_work_in_them(user):
    user.write({"lib/deep/core": "edited\n"})
    user.agent(f"{BOTH} > a.txt")

    user.intent("--dirty", check="grep edited lib/deep/core")
    user.commit({"b.txt": "The target moves.\n"})
    user.run("approve")

    assert (user.repo / "a.txt").read_text() == "lib\nedited\n"
    assert user.git("status", "--short", cwd=user.repo / "lib/deep") == "M core"


@pytest.mark.parametrize("place", ["linked worktree", "deinitialised"])
def test_they_are_filled_from_objects_that_the_checkout_does_not_use(user, place):
    cwd = user.repo
    if place == "linked worktree":
        user.git("worktree", "add", "-q", "-b", "side", str(cwd := user.home / "linked"))
    else:
        user.git("submodule", "-q", "deinit", "--all")
    user.agent(f"{BOTH} > a.txt")

    user.intent(check=f"{BOTH} | cmp a.txt", cwd=cwd)
    user.run("approve", cwd=cwd)

    assert (cwd / "a.txt").read_text() == "lib\ndeep\n"
    assert list((cwd / "lib").iterdir()) == []


def test_one_that_was_never_fetched_is_empty_and_what_is_written_there_is_kept(user):
    user.git("clone", "-q", str(user.repo), str(clone := user.home / "clone"))
    user.agent("ls -A lib > a.txt; echo mine > lib/code")

    task = user.intent(check="test ! -e lib/code", cwd=clone, code=5)

    assert "git submodule update --init" in task["notices"][0]
    assert task["left_out"] == ["lib/code (in a submodule)"]
    assert user.git("show", f"{task['commit']}:a.txt", cwd=clone) == ""
    assert user.git("show", f"{task['left_out_commit']}:lib/code", cwd=clone) == "mine"


def test_a_pin_that_the_user_has_not_fetched_is_an_error_with_the_cure(user):
    user.git("update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    user.git("commit", "-qm", "As after a pull")
    user.agent("echo x > a.txt")
    assert "git submodule update --init" in user.error("intent", "Do it", "--check", "true")


def test_edits_inside_are_saved_listed_unseen_by_checks_and_hold_the_task(user):
    user.agent("""cat > prompt; echo stashed > lib/code; git -C lib stash -q
        git submodule -q absorbgitdirs
        cp -p lib/deep/core /tmp; echo DEEP > lib/deep/core; touch -r /tmp/core lib/deep/core
        echo new > lib/new; echo built > lib/out; rm lib/more; touch lib/run""")

    task = user.intent(check="grep deep lib/deep/core && test -e lib/more -a ! -e lib/new", code=5)

    edits = ["lib/deep/core", "lib/new", "lib/orchestrata-commits.patch"]
    edits += ["the deletion of lib/more"]
    assert task["left_out"] == [*(f"{edit} (in a submodule)" for edit in edits), "lib/out"]
    assert task["artifacts"] == ["prompt"]
    assert "lib/deep/core" in task["reasons"][0]
    assert "no check sees it:\n- lib\n- lib/deep" in user.file_in(task, "prompt")
    review = user.run("review").stdout
    assert all(line in review for line in ("+DEEP", "+new", "++stashed", "+built"))
    user.run("approve")
    assert user.git("status", "--short") == ""


def test_an_agent_whose_fix_lies_in_one_is_told_why_it_failed(user):
    user.agent("cat > prompt; echo fixed > lib/code")
    task = user.intent("--attempts", "2", check="grep fixed lib/code", code=3)
    assert "no check saw them: lib/code (in a submodule)" in user.file_in(task, "prompt")


def test_an_edit_to_gitmodules_redirects_nothing(user):
    user.git("submodule", "-q", "deinit", "--all")
    user.agent("git config -f .gitmodules --rename-section submodule.lib submodule.other")
    assert user.intent(check="python3 lib || test -e lib/code", code=5)["verified"]


def test_landing_never_replaces_the_users_submodule_with_a_file(user):
    user.write({"lib/out": "precious\n"})
    user.agent("rm -rf lib; echo file > lib")
    user.intent(check="test -f lib")

    assert "lib/" in user.error("approve", code=1)
    assert (user.repo / "lib/out").read_text() == "precious\n"


def test_landing_the_removal_of_one_leaves_its_folder(user):
    user.git("config", "submodule.recurse", "true")
    user.write({"a.txt": "uncommitted\n"})
    user.agent("rm -rf lib")
    user.intent("--dirty", check="test ! -e lib")

    user.run("approve")

    assert (user.repo / "lib/deep/core").read_text() == "deep\n"


def test_an_install_inside_one_is_laid_over_it(user):
    lib = user.repo / "lib"
    user.write({"lib/package.json": "{}", "lib/node_modules/tool/index.js": "installed\n"})
    user.git("add", "package.json", cwd=lib)
    user.git("commit", "-qm", "A manifest", cwd=lib)
    user.git("commit", "-qam", "Move the pin")
    user.agent("cp lib/node_modules/tool/index.js a.txt")

    task = user.intent(check="cmp a.txt lib/node_modules/tool/index.js")

    assert (user.file_in(task, "a.txt"), task["left_out"]) == ("installed", [])


def test_a_child_sees_them_too(user):
    user.through_a_child(f"{BOTH} > a.txt", "echo parent > b.txt")
    task = user.intent()
    assert (task["artifacts"], user.file_in(task, "a.txt")) == (["a.txt", "b.txt"], "lib\ndeep")
