"""Each reason for `gc` to keep something, alone, beside a task that has none."""

import os

import pytest

from orchestrata.config.settings import Storage
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Progress
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Intent
from orchestrata.fleet.worker.main import serve
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.server.feeds import feeds_of
from orchestrata.server.upkeep import Upkeep
from orchestrata.workspace import refs
from orchestrata.workspace.repository import Repository

LONG_AGO = "2001-01-01T00:00:00.000Z"


async def test_each_reason_to_keep_work_is_enough(newcomer):
    user = newcomer
    user.commit({"a.txt": ""})
    repository, base = Repository.find(user.repo, user.env), user.git("rev-parse", "HEAD")
    user.state.mkdir(parents=True, exist_ok=True)
    kernel, names = Kernel(user.state), {}
    services, root = kernel.services, str(user.repo)

    async def old(name, status, brief=True, **fields):
        names[task_id := f"tsk_{len(names):06}"] = name
        fields |= dict.fromkeys(
            ("title", "branch", "agent", "driver", "session_id", "project"), "x"
        )
        fields |= {"project_root": root, "checkout": root, "created": LONG_AGO, "updated": LONG_AGO}
        task = Task(id=task_id, status=status, base=base, target=None, **fields)
        await services.ledger.writer.write(task)
        await Journal(services.ledger, task).record(Progress("Said"), Progress("Said"))
        refs.pin(repository, task_id, {refs.BASE: base})
        if brief:
            services.briefs.save_now(Brief(task_id=task_id, intent=Intent("x"), env=user.env))
        if brief and status != "landed":
            (services.workspaces / task_id / "clone").mkdir(parents=True)
        return task_id

    async def removed():
        done = await Upkeep(kernel).collect(user.env, Storage(), dry_run=True)
        assert not done.problems
        return sorted((e.kind, names[i]) for e in done.removed for i in names if i in e.name)

    await old("over", "landed", brief=False)
    await old("not cleared away", "landed")
    await old("open with no text", "blocked", brief=False)
    await old("too large to save", "resolved", left_out=("big.bin",))
    (services.workspaces / await old("unsaved", "blocked") / "unsaved").touch()
    await old("child of one at work", "resolved", parent_id=await old("at work", "running"))
    await old("idle", "resolved")
    try:
        async with services.lock(await old("in use", "resolved")):
            rest = [("ref", "over"), ("workspace", "idle")]
            transcripts = [("transcript", "not cleared away"), ("transcript", "over")]
            assert await removed() == sorted(rest + transcripts)
            user.configure(redis={"url": "$NOT_SET"})
            feeds_of(services).offer(user.env)
            assert await removed() == rest
    finally:
        await services.close()


def test_a_worker_whose_ledger_is_gone_names_its_own_folder_in_the_cure(tmp_path):
    (state := tmp_path / "workers/one").mkdir(parents=True)
    (state / "audit.key").touch()
    with pytest.raises(UsageError, match=f"is gone.*ORCHESTRATA_HOME={state} orchestrata repair"):
        serve("one", None, 0, {"ORCHESTRATA_HOME": str(tmp_path), "PATH": os.defpath}, print)
