"""An issue's task in its place: the hooks in the sandbox, and what outlives the folder."""


def shown(site, task, name):
    return site.user.git("show", f"{task.commit}:{name}", cwd=task.checkout)


async def test_a_filled_folder_serves_a_task_whose_work_outlives_it(site):
    user, has_all = site.user, "test -f built/lib -a -f local.env -a -f notes.txt"
    site.hooks(
        after_create=f"{site.clone}; mkdir built; echo x | tee built/lib local.env notes.txt",
        before_remove="echo goodbye; cat new.txt",
    )
    user.agent(f"{has_all} && pwd > new.txt; echo agent | tee built/lib local.env")
    task = await site.work(check=f"{has_all} && grep x built/lib && grep x local.env")
    folder = site.path()
    assert (task.status, task.verified, task.artifacts) == ("resolved", True, ("new.txt",))
    assert task.project_root == str(user.repo) and task.dirty
    assert shown(site, task, "new.txt") == str(folder)
    assert not (folder / "new.txt").exists() and (folder / "built/lib").read_text() == "x\n"
    (folder / "mine.txt").write_text("by hand\n")

    closed = await site.remove(task)
    assert (closed.status, closed.commit, closed.verified) == ("rejected", task.commit, True)
    assert not folder.exists() and "goodbye" in site.events(task)
    (archive,) = user.state.glob("archives/*")
    assert str(archive) in closed.notices[-1]
    user.git("fsck", "--full", cwd=archive)
    files = user.git("for-each-ref", "--format=%(refname)", "refs/folders/*/files", cwd=archive)
    assert user.git("show", f"{files}:mine.txt", cwd=archive) == "by hand"
    user.git("fetch", "-q", str(archive), task.commit)
    assert user.git("show", f"{task.commit}:new.txt") == str(folder)

    await site.open()
    await site.close()
    assert f"+{folder}" in user.run("review", task.id).stdout
    assert [each["id"] for each in user.json("task", "list")] == [task.id]
    assert user.json("task", "show")["id"] == task.id
