"""`trace export` and the daemon's feed, on real runs."""

import json
import subprocess
import sys
from datetime import datetime

import pytest

from support.collector import HANG_UP, PROTOBUF, Collector
from support.model import Say, ScriptedModel, Shell
from support.user import ROOT, User, eventually

LATER_SECRET = "plain-words-that-became-a-secret"
HALO = """
import asyncio, json, pathlib, sys
sys.path.insert(0, sys.argv[1])
from engine.traces.models.trace_index_config import TraceIndexConfig
from engine.traces.trace_index_builder import TraceIndexBuilder
from engine.traces.trace_store import TraceStore

path = pathlib.Path(sys.argv[2])
index = asyncio.run(TraceIndexBuilder.ensure_index_exists(path, TraceIndexConfig()))
store = TraceStore.load(path, index)
rows = [json.loads(line) for line in index.read_text().splitlines()]
print(json.dumps([row | {"viewed": len(store.view_trace(row["trace_id"]).spans)} for row in rows]))
"""


def exported(user, *arguments, **options):
    lines = user.run("trace", "export", *arguments, **options).stdout.split("\n")[:-1]
    return [json.loads(line) for line in lines]


def of_kind(spans, kind):
    return [span for span in spans if span["attributes"]["openinference.span.kind"] == kind]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """Claude Code has failed a check and then passed it, for a collector that was down."""
    user = User(tmp_path_factory.mktemp("traces"))
    user.commit({"a.txt": "one\n"})
    steps = [
        *(Shell(f"echo {LATER_SECRET}; echo half > a.txt; exit 3"), Say("Half of it.")),
        *(Shell("echo whole > a.txt"), Say("All of it.")),
    ]
    with Collector() as user.collector, ScriptedModel(steps) as model:
        user.collector.usual = HANG_UP
        user.env["TRACE_TOKEN"] = "a-token-for-the-collector"
        headers = {"Authorization": "Bearer $TRACE_TOKEN"}
        user.configure(traces={"otlp": user.collector.url, "headers": headers})
        user.harness("claude", model)
        user.task = user.intent(check="grep whole a.txt", text=f"Use {LATER_SECRET}")
        user.spans = exported(user)
        yield user
        assert "Traceback" not in user.leave()


def test_halo_reads_a_trace_for_each_run(user, tmp_path):
    (file := tmp_path / "traces.jsonl").write_text("\n".join(map(json.dumps, user.spans)))
    command = [sys.executable, "-c", HALO, ROOT / ".tools/halo", file]
    rows = json.loads(subprocess.check_output(command))

    assert [row["viewed"] for row in rows] == [row["span_count"] for row in rows]
    assert [(row["has_errors"], row["tool_error_span_count"]) for row in rows] == [(1, 1), (0, 0)]
    for row in rows:
        assert (row["project_id"], row["agent_names"]) == ("project", ["claude"])
        assert row["missing_parent_count"] == row["missing_agent_identity_count"] == 0
    usage = user.task["usage"]
    assert [sum(row[f"total_{side}_tokens"] for row in rows) for side in ("input", "output")] == [
        usage["input_tokens"] + usage["cache_read_tokens"],
        usage["output_tokens"],
    ]

    roots, by_id = of_kind(user.spans, "AGENT"), {span["span_id"]: span for span in user.spans}
    assert [span for span in user.spans if not span["parent_span_id"]] == roots
    assert [root["attributes"]["orchestrata.run.id"] for root in roots] == user.task["runs"]
    assert [root["status"]["code"] for root in roots] == ["STATUS_CODE_ERROR", "STATUS_CODE_OK"]
    under = {(s["name"], by_id[s["parent_span_id"]]["name"]) for s in user.spans if s not in roots}
    assert under >= {("Bash", "stage.execute"), ("check", "stage.verify")}
    assert [span["name"] for span in of_kind(user.spans, "GUARDRAIL")][-1] == "may_complete"
    assert of_kind(user.spans, "TOOL")[1]["attributes"]["input.value"] == "echo whole > a.txt"

    calls = [event["payload"]["seconds"] for event in user.events(user.task, "usage")]
    lengths = [
        datetime.fromisoformat(span["end_time"]) - datetime.fromisoformat(span["start_time"])
        for span in of_kind(user.spans, "LLM")
    ]
    assert calls and [each.total_seconds() for each in lengths] == pytest.approx(calls, abs=0.002)


def test_a_collector_that_was_down_gets_every_span_once_and_then_new_ones(user):
    collector = user.collector
    eventually(lambda: collector.requests)
    assert not collector.spans
    user.leave()
    before = (user.state / "ledger.sqlite").read_bytes()
    again = user.run("trace", "export", user.task["id"][4:8], env={"NEW_TOKEN": LATER_SECRET})
    assert LATER_SECRET in json.dumps(user.spans)
    assert again.stdout.count("\n") == len(user.spans) and LATER_SECRET not in again.stdout
    assert (user.state / "ledger.sqlite").read_bytes() == before
    assert not (user.state / "daemon.sock").exists()

    collector.usual = 401, {}, b""
    user.configure(agents={"claude": {"kind": "command", "command": ["true"]}})

    def refused():
        [feed] = [each for each in user.json("doctor", "--no-checks") if "feed" in each["subject"]]
        return "answered 401" in feed["detail"] and feed

    feed = eventually(refused)
    assert (feed["subject"], feed["status"]) == ("traces feed", "note")
    assert "events behind" in feed["detail"]
    collector.usual = 200, PROTOBUF, b""
    user.run("approve")
    spans = exported(user)
    assert "task.landed" in [span["name"] for span in spans]
    eventually(lambda: len(collector.spans) >= len(spans))
    assert collector.ids() == sorted(span["span_id"] for span in spans)

    _, path, headers, group = collector.requests[-1]
    assert (path, headers["Authorization"]) == ("/v1/traces", "Bearer a-token-for-the-collector")
    assert group.resource.attributes[0].value.string_value == "orchestrata"
    for sent, line in zip(collector.spans, spans, strict=True):
        values = {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in sent.attributes}
        assert values == line["attributes"]
        assert (sent.trace_id.hex(), sent.name) == (line["trace_id"], line["name"])
        end = datetime.fromisoformat(line["end_time"]).timestamp()
        assert sent.end_time_unix_nano / 1e9 == pytest.approx(end, abs=1e-4)


def test_sending_by_hand_and_bad_input(user):
    with Collector() as collector:
        sent = user.json("trace", "export", "--otlp", collector.url, "--since", "1h")
    assert sent == {"accepted": len(collector.spans), "rejected": 0} and collector.spans
    assert "no such runs" in user.run("trace", "export", "--since", "0.001s").stderr
    assert "No task has the id" in user.error("trace", "export", "zz")
    header = ("--otlp", collector.url, "--header", "X-Key: $UNSET")
    assert "needs $UNSET" in user.error("trace", "export", *header)

    user.write({"orchestrata.yaml": f"traces: {{otlp: '{collector.url}'}}"})
    refusal = user.error("intent", "Anything")
    (user.repo / "orchestrata.yaml").unlink()
    assert "one project cannot set it" in refusal
