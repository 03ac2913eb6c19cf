"""The laws of the fold, on any order of events: crashes leave every kind of gap."""

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.domain import events
from orchestrata.domain.records import Run, Task
from orchestrata.domain.usage import Usage
from orchestrata.export.traces.tracer import Tracer
from orchestrata.ledger.stamps import stamp_of

NAMES = ("id", "title", "branch", "agent", "driver", "base", "target", "session_id", "project")
TASK = Task(**dict.fromkeys((*NAMES, "project_root", "checkout", "created", "updated"), "x"))
PAYLOADS = [
    *(events.StageEnter(), events.StageExit(1), events.Progress("said")),
    *(events.ToolCall(name, "shell", "ls") for name in "ab"),
    *(events.ToolResult(name, name == "a", "out") for name in "ab"),
    *(events.Question("?"), events.Answer("!"), events.Verdict(True, True, None)),
    *(events.ModelCall("p", "m", Usage(1, 2), 0), events.Checked("true", 0, "", 0.5)),
    *(events.StatusChange(status) for status in ("queued", "running", "waiting", "resolved")),
]
STEP = st.tuples(
    st.sampled_from(PAYLOADS), st.sampled_from(("queue", "execute", "verify")), st.integers(0, 9)
)


def run_named(name):
    times = {"started": stamp_of(0), "ended": stamp_of(8)}
    return Run(id=name, task_id="x", attempt=1, agent="x", driver="x", **times)


def folded(steps):
    tracer, run, spans = Tracer(TASK, run_named), 0, []
    for seq, (payload, stage, roll) in enumerate(steps, 1):
        run += roll == 0
        envelope = dict.fromkeys(("project", "session_id", "task_id", "volk", "driver"), "x")
        envelope |= {"seq": seq, "ts": stamp_of(seq), "run_id": f"run_{run}", "stage": stage}
        spans += tracer.take(events.Event(kind=payload.kind, payload=payload, **envelope))
    return spans + tracer.rest()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(STEP, max_size=30))
def test_each_trace_is_one_tree_that_drops_no_call(steps):
    spans = folded(steps)
    ids = {(span.trace_id, span.span_id) for span in spans}
    assert len(ids) == len(spans)
    assert all((s.trace_id, s.parent_id) in ids for s in spans if s.parent_id)
    assert sorted(s.trace_id for s in spans if not s.parent_id) == sorted({t for t, _ in ids})
    assert all(span.start <= span.end for span in spans)
    for name, kind in (("shell", events.ToolCall), ("llm.m", events.ModelCall)):
        assert sum(s.name == name for s in spans) == sum(isinstance(s[0], kind) for s in steps)


def test_a_crash_ends_what_was_open_with_no_outcome_at_the_last_sign_of_life():
    before = [
        (events.StageEnter(), "execute", 1),
        (events.ToolCall("a", "shell", ""), "execute", 1),
    ]
    spans = folded([*before, (events.StatusChange("queued"), "queue", 1)])
    assert [(s.name, s.ok, s.end) for s in spans[:2]] == [
        ("shell", None, stamp_of(2)),
        ("stage.execute", None, stamp_of(2)),
    ]
