import asyncio
import functools
import json
import sqlite3

import pytest
from msgspec.structs import replace

from orchestrata.domain import events
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.events import PAYLOADS, Event, decode_event
from orchestrata.domain.records import STATUSES, Task
from orchestrata.domain.subagents import Output
from orchestrata.domain.teams import Message
from orchestrata.domain.usage import Usage
from orchestrata.ledger import migrations
from orchestrata.ledger.ledger import Ledger
from orchestrata.ledger.pruning import pruner_of
from orchestrata.redaction.redactor import Redactor

TS = "2027-01-02T17:05:11.204Z"
TASK = Task(
    **dict.fromkeys(("title", "branch", "agent", "driver", "base", "target", "project"), "x"),
    **dict.fromkeys(("project_root", "checkout"), "/p"),
    **dict.fromkeys(("created", "updated"), TS),
    id="tsk_1",
    session_id="ses_1",
)
EVERY_PAYLOAD = [
    events.StageEnter(),
    events.StageExit(1.5),
    events.Progress("text"),
    events.ToolCall("1", "Bash", "ls"),
    events.ToolResult("1", True, "a.txt"),
    events.ModelCall("anthropic", "model", Usage(1, 2, 3, None), 0.25),
    events.Question("Which?"),
    events.Answer("That."),
    events.ApprovalRequested("apr_1", "shell", "git push", ("A policy.",), False),
    events.ApprovalResolved("apr_1", "shell", "denied", "Not yet."),
    events.Chosen("pattern", "router", "It fits."),
    events.Posted(Message("user", "comment", "Hello")),
    events.Moved("ideas"),
    events.Relayed("msg_1", "chat", "ada", "Go on"),
    events.Delegated("tsk_2", "qa", "Add a test"),
    events.Returned("tsk_2", "landed", Output(summary="Done.")),
    events.Artifact("abc", ("a.txt",)),
    events.Proposal("Done.", None),
    events.Checked("true", 0, "", 0.1),
    events.Verdict(False, False, "abc", ("No.",)),
    events.GovernanceBlocked(("No.",)),
    events.EgressRefused("example.com", 443, "Not listed.", None),
    events.Degraded("cheap", "Not installed."),
    events.Fallback("a/large", "b/large", "Down."),
    events.Handover("claude", "codex", "Exhausted."),
    events.Delayed("Limited."),
    events.Paused(TS, "Exhausted."),
    *map(events.StatusChange, STATUSES),
]


def event(payload):
    names = dict.fromkeys(("project", "volk", "driver"), "x")
    ids = {"session_id": "ses_1", "task_id": "tsk_1", "run_id": None}
    return Event(ts=TS, stage="execute", kind=payload.kind, payload=payload, **names, **ids)


def stored(ledger):
    return [decode_event(line) for _, line in ledger.events(0, 10_000, task_id="tsk_1")]


@pytest.fixture
def redactor():
    return Redactor()


@pytest.fixture
async def ledger(tmp_path, redactor):
    ledger = Ledger(tmp_path / "ledger", redactor)
    yield ledger
    await ledger.close()


async def test_the_days_total_follows_new_calls_and_starts_again_the_next_day(ledger):
    call = event(events.ModelCall("anthropic", "model", Usage(1, 2), 0.25))
    for count in (1, 2):
        await ledger.writer.write(replace(call, ts="2027-01-01T12:00:00.000Z"), call)
        assert ledger.spent_since("2027-01-02") == (3 * count, 0.25 * count)
    assert ledger.spent_since("2027-01-03") == (0, 0)
    await ledger.writer.write(replace(call, ts="2027-01-03T00:00:01.000Z"))
    assert ledger.spent_since("2027-01-03") == (3, 0.25)


async def test_every_kind_of_event_comes_back_as_it_went_in(ledger):
    await ledger.writer.write(*map(event, EVERY_PAYLOAD))

    assert [each.payload for each in stored(ledger)] == EVERY_PAYLOAD
    assert {each.kind for each in stored(ledger)} == set(PAYLOADS)
    assert (ledger.charged_to("tsk_1"), ledger.spent_since("2027-01-03")) == (0.25, (0, 0))


async def test_a_change_and_its_event_commit_together_or_not_at_all(ledger, tmp_path):
    await ledger.writer.write(TASK)
    other = sqlite3.connect(tmp_path / "ledger")
    other.execute("CREATE TRIGGER no BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'full'); END")
    other.close()

    with pytest.raises(OrchestrataError, match="full"):
        await ledger.writer.write(replace(TASK, status="landed"), event(events.StageEnter()))

    assert ledger.task("tsk_1") == TASK


@pytest.fixture
def impatient(monkeypatch):
    """SQLite gives up on a lock after a millisecond, in place of five seconds."""
    monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, timeout=0.001))


@pytest.mark.usefixtures("impatient")
async def test_nothing_is_lost_or_reordered_while_another_writer_holds_the_lock(ledger, tmp_path):
    other = sqlite3.connect(tmp_path / "ledger", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    writes = []
    for number in range(500):
        writes.append(ledger.writer.write(event(events.Progress(str(number)))))
        await asyncio.sleep(0)
    done, _ = await asyncio.wait(writes, timeout=0.2)
    assert (done, stored(ledger)) == (set(), [])

    other.close()
    await asyncio.gather(*writes)

    assert [(e.seq, e.payload.text) for e in stored(ledger)] == [
        (n + 1, str(n)) for n in range(500)
    ]


async def test_a_held_key_is_redacted_wherever_it_appears(ledger, redactor):
    redactor.add_secret("plum-orchard")
    check = events.Checked("echo plum-orchard", 0, "plum-orchard \udcff", 0)

    await ledger.writer.write(
        replace(TASK, reasons=("plum-orchard",), checks=(check,)), event(check)
    )

    assert "plum" not in repr(ledger.task("tsk_1")) + json.dumps(
        ledger.events(0, 9, task_id="tsk_1")
    )
    assert stored(ledger)[0].payload.output == "[redacted] \\udcff"


async def test_migrations_run_in_order_and_only_once(tmp_path, redactor, monkeypatch):
    first = Ledger(tmp_path / "ledger", redactor)
    await first.writer.write(TASK)
    await first.close()
    newest = max(migrations.MIGRATIONS)
    with monkeypatch.context() as patch:
        patch.setitem(migrations.MIGRATIONS, newest + 1, "CREATE TABLE later (x);")
        for _ in range(2):
            later = Ledger(tmp_path / "ledger", redactor)
            assert later.task("tsk_1") == TASK
            await later.close()
    before = (tmp_path / "ledger").read_bytes()

    with pytest.raises(UsageError, match="newer"):
        Ledger(tmp_path / "ledger", redactor)

    assert (tmp_path / "ledger").read_bytes() == before


async def test_a_forgotten_task_leaves_only_what_counts_against_todays_limits(ledger):
    today, call = "2027-01-03", event(events.ModelCall("anthropic", "model", Usage(1, 2), 0.25))
    resumed = replace(TASK, id="tsk_2", updated=f"{today}T09:00:00.000Z")
    calls = [call, replace(call, ts=resumed.updated), replace(call, task_id="tsk_2")]
    await ledger.writer.write(TASK, resumed, *calls)
    with pruner_of(ledger.path, lambda: False) as pruner:
        pruner.forget(["tsk_1", "tsk_2"], before=today, today=today)
    assert ([task.id for task in ledger.tasks()], stored(ledger)) == (["tsk_2"], [])
    assert [ledger.charged_to(each) for each in ("tsk_1", "tsk_2")] == [0.25, 0.25]
    assert ledger.spent_since(today) == (3, 0.25)
