"""An issue's task in its place: the hooks in the sandbox, and what outlives the folder."""

import asyncio

import pytest

from orchestrata.domain.errors import Blocked
from orchestrata.domain.records import Trust
from orchestrata.domain.requests import Resume


def shown(site, task, name):
    return site.user.git("show", f"{task.commit}:{name}", cwd=task.checkout)


async def test_a_filled_folder_serves_a_task_whose_work_outlives_it(site):
    user, has_all = site.user, "test -f built/lib -a -f local.env -a -f notes.txt"
    site.hooks(
        after_create=f"{site.clone}; mkdir built; echo x | tee built/lib local.env notes.txt",
        before_remove='echo "goodbye to $ORCHESTRATA_ISSUE_IDENTIFIER, $ORCHESTRATA_ISSUE_TITLE."',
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
    assert not folder.exists()
    assert f"goodbye to A-1, $(false){' long' * 20}." in site.events(task)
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


async def test_hooks_run_in_the_sandbox_around_each_attempt_but_not_a_childs(site):
    user = site.user
    site.env["ANTHROPIC_API_KEY"] = "the-real-key-0123456789"
    site.hooks(
        before_run=f'echo "before$ANTHROPIC_API_KEY" >> log; touch {user.home}/out {user.repo}/in',
        after_run="echo after >> log; seq 1000; exit 7",
        before_remove="echo last >> log; exit 1",
    )
    user.through_a_child("echo child >> log", before="[ $ORCHESTRATA_ATTEMPT = 2 ] || exit 0")
    task = await site.work(check="grep child log")
    assert (task.status, task.attempts, task.artifacts) == ("resolved", 2, ("in", "log"))
    assert shown(site, task, "log").split() == ["before", "after", "before", "child", "after"]
    assert not (user.home / "out").exists() and not (user.repo / "in").exists()
    assert "800 more lines" in site.events(task) and "exit status 7" in site.events(task)

    closed = await site.remove(task)
    assert (closed.status, closed.verified) == ("rejected", False)
    assert shown(site, closed, "log").endswith("last")
    assert task.commit in user.git("for-each-ref", f"refs/orchestrata/{task.id}")


@pytest.mark.parametrize(
    ("script", "why"),
    [("echo no; false", "exit status 1. Its output ends:\nno"), ("sleep 60", "`hooks.timeout_ms`")],
)
async def test_a_failed_before_run_keeps_the_agent_from_starting(site, script, why):
    site.hooks(before_run=script, timeout_seconds=0.3 if "sleep" in script else 60)
    site.user.agent("touch agent")
    task = await site.work()
    assert (task.status, task.commit) == ("blocked", None) and why in task.reasons[0]


async def test_after_run_follows_a_failed_before_run_and_a_stopped_agent(site):
    site.hooks(before_run="test -e after", after_run="echo ran >> after")
    site.user.agent("touch agent; echo work''ing; sleep 60")
    task = await site.work()
    assert (task.status, task.artifacts) == ("blocked", ("after",))
    await site.kernel.resume(task.id, site.env, Resume())
    async with asyncio.timeout(60):
        while "working" not in site.events(task):
            await site.kernel.services.ledger.writer.committed.wait()
    task = await site.kernel.cancel(task.id)
    assert task.artifacts == ("after", "agent") and shown(site, task, "after") == "ran\nran"


async def test_a_folder_stays_while_its_work_is_wanted_or_cannot_be_saved(site):
    site.hooks(after_create=site.clone, before_remove="cat new.txt")
    site.user.agent("echo landed''-work > new.txt")
    task = await site.work()
    with pytest.raises(Blocked, match=f"{task.id} still works there"):
        await site.remove()
    await site.kernel.approve(task.id, site.env, None, lambda work: work)
    folder, obstacle = site.path(), site.user.state / "archives"
    obstacle.touch()
    with pytest.raises(Blocked, match="archives"):
        await site.remove(task)
    assert (folder / "new.txt").exists() and "landed-work" in site.events(task)
    obstacle.unlink()
    site.change(workspace_root=str(site.user.home / "elsewhere"))
    assert (await site.remove(task)).status == "landed" and not folder.exists()


async def test_a_workflow_outside_any_repository_is_one_project(site):
    user = site.user
    (folder := user.home / "flows").mkdir()
    site.change(path=str(folder / "WORKFLOW.md"))
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1")
    port = server.sockets[0].getsockname()[1]
    await site.kernel.services.ledger.writer.write(Trust(str(folder), hosts=(f"localhost:{port}",)))
    site.hooks(after_create=site.clone, before_run=f": </dev/tcp/127.0.0.1/{port}")
    user.agent_with_tools(
        "tool memory_search query=zebra > found; tool memory_upsert key=k value=zebra-$PWD"
    )
    first, second = await site.work("A-1"), await site.work("A-2")
    assert f"zebra-{site.path('A-1')}" in shown(site, second, "found")
    server.close()
    await site.close()
    assert user.json("allow", "example.org", cwd=folder) == [f"localhost:{port}", "example.org"]
    assert "zebra" in user.run("memory", "search", "zebra", "--json", cwd=folder).stdout
    told = user.run("watch", "--no-follow", "--json", cwd=folder).stdout
    assert first.id in told and second.id in told
