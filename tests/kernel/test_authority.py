"""A live run's token, and the bound on what it can add to the audit chain."""

import asyncio
import base64
import itertools
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from orchestrata.config.settings import Limits
from orchestrata.config.tools import TOOLS
from orchestrata.domain.audit import AuditEntry
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.memory import Get, Put
from orchestrata.domain.requests import Intent
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions import run_audit
from orchestrata.kernel.permissions.authority import Denied
from orchestrata.kernel.permissions.tokens import BadToken, Hop, Signer, Token
from orchestrata.kernel.running import recall, waiting
from orchestrata.kernel.tools import toolbox
from orchestrata.ledger.writer import Writer
from orchestrata.server import guard
from orchestrata.server.activity import Activity
from orchestrata.server.caller import Caller
from orchestrata.workspace.repository import Repository
from support.user import User

SIGNER = Signer()
ROOT = Hop("tsk_0", "a", TOOLS, (), Limits(), 100)
laws = settings(max_examples=50, derandomize=True, deadline=None, database=None)


@laws
@given(st.lists(st.sets(st.sampled_from(TOOLS[:3])), min_size=1, max_size=3))
def test_a_token_is_good_only_if_no_hop_widens_the_last(tool_sets):
    hops = (ROOT, *(replace(ROOT, task="tsk_1", tools=tuple(each)) for each in tool_sets))
    token = Token("ada", "admin", "run_1", hops)
    if all(child <= parent for parent, child in itertools.pairwise(tool_sets)):
        assert SIGNER.verify(SIGNER.sign(token), "tsk_1") == token
    else:
        with pytest.raises(BadToken, match="grants more"):
            SIGNER.verify(SIGNER.sign(token), "tsk_1")


@laws
@given(st.data())
def test_any_change_to_a_token_is_found(data):
    text = SIGNER.sign(Token("ada", "admin", "run_1", (ROOT, ROOT)))
    start = data.draw(st.integers(0, len(text)))
    changed = text[:start] + data.draw(st.text()) + text[data.draw(st.integers(start, len(text))) :]
    if changed != text:
        with pytest.raises(BadToken, match="forged"):
            SIGNER.verify(changed, "tsk_0")


@pytest.fixture
async def run(tmp_path, monkeypatch):
    monkeypatch.setattr(run_audit, "RUN_AUDIT_BYTES", 40_000)
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    user.agent("sleep 600", tools=["shell", "edit", "memory_get", "delegate"])
    kernel, repository = Kernel(user.state), Repository.find(user.repo, user.env)
    session = await kernel.session_in(repository)
    intent = Intent("Do it", checks=("true",))
    task = await kernel.create(session, repository, user.env, intent, lambda work: work)
    async with asyncio.timeout(60):
        while not (live := kernel.services.live.get(task.id)) or not live.waits.clock:
            await asyncio.sleep(0.01)
    yield live
    await kernel.dispatcher.suspend()
    await kernel.services.close()


async def refusal(run, tool="memory_get"):
    """What the agent is told, which the audit chain must hold too."""
    with pytest.raises(Denied) as denied:
        await run.authority.require(tool, "{}")
    await run.journal.record()
    (entry,) = run.job.services.ledger.audit.newest(run.journal.task.id, 1)
    assert (entry.action, entry.outcome) == (tool, "denied")
    assert entry.reasons[0] in str(denied.value)
    return entry.reasons[0]


async def test_a_forged_widened_borrowed_or_expired_token_is_refused_and_audited(run, monkeypatch):
    signer, good = run.job.services.signer, run.authority.token
    token = signer.verify(good, run.journal.task.id)
    origin, hop, signature = good.split(".")
    hop = base64.urlsafe_b64decode(hop).replace(b"memory_get", b"ask_human")
    childs = await run.authority.delegate(
        run.job.choice, "tsk_child", tools=None, allow=(), limits=run.job.limits
    )
    for text, problem in (
        (Signer().sign(token), "forged"),
        (f"{origin}.{base64.urlsafe_b64encode(hop).decode()}.{signature}", "forged"),
        (
            signer.sign(replace(token, hops=(*token.hops, replace(token.hops[0], tools=TOOLS)))),
            "more",
        ),
        (childs, "another task's"),
        (signer.sign(replace(token, run="run_earlier")), "expired"),
    ):
        run.authority.token = text
        assert problem in await refusal(run)
    run.authority.token = good

    class Later:
        days = 0

        def monotonic(self):
            return time.monotonic() + self.days * 86_400

    monkeypatch.setattr(waiting, "time", later := Later())
    async with run.waits.aside():
        later.days = 30
        await run.authority.require("memory_get", "{}")
    await asyncio.sleep(0)
    await run.authority.require("memory_get", "{}")
    later.days += 1
    assert "expired" in await refusal(run)


async def test_a_child_gets_no_more_than_its_parent_and_a_loop_cannot_fill_the_disk(run):
    async def delegate(tools=None, limits=run.job.limits):
        target = replace(
            run.job.choice, name="claude", agent=replace(run.job.choice.agent, tools=None)
        )
        text = await run.authority.delegate(target, "tsk_c", tools=tools, allow=(), limits=limits)
        return run.job.services.signer.verify(text, "tsk_c").hops[-1].tools

    assert await delegate() == ("shell", "edit", "delegate", "memory_get")
    with pytest.raises(Denied, match="only tools that both"):
        await delegate(("ask_human",))
    with pytest.raises(Denied, match="budget"):
        await delegate(limits=replace(run.job.limits, usd=11))

    told = set()
    for _ in range(300):
        try:
            await run.authority.require("memory_get", "{}")
        except Denied as denied:
            told.add(str(denied))
    entries = run.job.services.ledger.audit.newest(None, 1000)
    assert len(entries) < 60 and entries[0].action == "every further call"
    assert ["more calls than can be audited" in each for each in told] == [True]


async def test_a_call_is_bounded_in_time_and_a_task_in_entries(run, monkeypatch):
    @run.job.services.tools.add("memory_get")
    async def endless(_, params: Get):
        await asyncio.sleep(10)

    monkeypatch.setattr(toolbox, "CALL_SECONDS", 0.01)
    with pytest.raises(OrchestrataError, match="did not finish"):
        await toolbox.RunToolbox(run).call("memory_get", {"key": "k"})

    monkeypatch.setattr(recall, "MAX_ENTRIES", 1)
    memory = recall.Recall(run)
    await memory.put(Put("k", "old"))
    await memory.put(Put("k", "new"))
    with pytest.raises(OrchestrataError, match="Rewrite one"):
        await memory.put(Put("other", "v"))
    assert (await memory.get("k")).value == "new"


async def test_a_plain_task_commits_each_entry_with_what_it_records(tmp_path, monkeypatch):
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    user.agent("echo two > a.txt")
    kernel, beside, commit = Kernel(user.state), {}, Writer._commit
    kernel.services.rulebooks.methods = guard.governed_methods()

    def noting(writer, batch):
        kinds = {each.kind for each in batch if hasattr(each, "payload")}
        beside.update({each.action: kinds for each in batch if isinstance(each, AuditEntry)})
        commit(writer, batch)

    monkeypatch.setattr(Writer, "_commit", noting)
    caller = Caller(kernel, Activity(), lambda *_: asyncio.sleep(0))
    await guard.call("session.open", caller, {"cwd": str(user.repo), "env": user.env})
    task = await guard.call("task.create", caller, {"text": "Do it", "checks": ["true"]})
    await guard.call("events.watch", caller, {"task": task.id})
    await guard.call("task.approve", caller, {})
    await kernel.services.close()

    expected = {"task.create": "queued", "may_execute": "running", "may_complete": "verdict"}
    expected |= {"shell": "stage_enter", "edit": "stage_enter", "task.approve": "stage_enter"}
    expected |= {"land": "landed"}
    assert beside.keys() == expected.keys()
    assert all(kind in beside[action] for action, kind in expected.items()), beside
