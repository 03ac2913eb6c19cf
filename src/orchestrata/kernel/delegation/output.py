"""A child's output: what it claims, beside what the ledger holds."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from orchestrata.domain.events import (
    Artifact,
    Checked,
    Event,
    Payload,
    Returned,
    ToolCall,
    ToolResult,
    Verdict,
)
from orchestrata.domain.records import Task
from orchestrata.domain.subagents import EvidenceRef, Output
from orchestrata.domain.text import one_line
from orchestrata.kernel.delegation.closing import Unreadable, split
from orchestrata.kernel.tasks.summaries import tags_of
from orchestrata.ledger.ledger import Ledger
from orchestrata.ledger.memory import Reader
from orchestrata.models.compaction.cut import cut

SUMMARY_TOKENS = 2_000
_ITEMS, _ITEM_CHARS, _ARTIFACTS = 20, 300, 200
_EVENTS = 1_000
_KINDS = [each.kind for each in (ToolCall, ToolResult, Checked, Artifact, Returned)]
_CLAIMS: dict[str, Any] = {
    "confidence": Annotated[float, Meta(ge=0, le=1)],
    "needs_review": bool,
    "obstacles": list[str],
    "evidence": list[str],
}


def output_of(ledger: Ledger, child: Task) -> Output:
    summary, claims = _split(child.summary)
    events = ledger.latest_events(child.id, _KINDS, _EVENTS)
    named = [*(f"check:{check.command}" for check in child.checks), *claims.get("evidence", ())]
    obstacles = claims.get("obstacles", [])[:_ITEMS]
    return Output(
        summary=cut(summary, SUMMARY_TOKENS),
        evidence=tuple(
            _resolve(ledger, child, events, ref) for ref in [*dict.fromkeys(named)][:_ITEMS]
        ),
        artifacts=child.artifacts[:_ARTIFACTS],
        confidence=claims.get("confidence"),
        needs_review=claims.get("needs_review", False) or _is_held(ledger, child),
        obstacles=tuple(one_line(each, _ITEM_CHARS) for each in obstacles),
    )


def _is_held(ledger: Ledger, child: Task) -> bool:
    """Whether its last verdict holds it for a person, for any cause but that no check ran."""
    match ledger.latest_events(child.id, [Verdict.kind], 1):
        case [Event(payload=Verdict(holds=holds))]:
            return len(holds) > (not child.checks)
    return False


def _split(message: str) -> tuple[str, dict[str, Any]]:
    """The message without its closing JSON, and those of its claims that have the right shape."""
    try:
        words, given = split(message)
    except Unreadable:
        return message, {}
    claims = {}
    for name in given.keys() & _CLAIMS.keys():
        with contextlib.suppress(msgspec.ValidationError):
            claims[name] = msgspec.convert(given[name], _CLAIMS[name], strict=False)
    return (words if given and given.keys() <= _CLAIMS.keys() else message), claims


def _resolve(ledger: Ledger, child: Task, events: list[Event[Payload]], ref: str) -> EvidenceRef:
    """What the ledger has for evidence that the child cites, such as `check:pytest -q`."""
    kind, _, name = (part.strip() for part in ref.partition(":"))
    ref = one_line(ref, _ITEM_CHARS)
    if kind == "memory":
        reader = Reader(child.project_root, child.id, tags_of(child))
        for entry in ledger.memory.newest(reader, 1, name):
            return EvidenceRef(ref, one_line(entry.value, _ITEM_CHARS))
    for seq, found in _matches(events, kind, name) if name else ():
        return EvidenceRef(ref, one_line(found, _ITEM_CHARS), seq)
    return EvidenceRef(ref, None)


def _matches(events: list[Event[Payload]], kind: str, name: str) -> Iterator[tuple[int, str]]:
    results: dict[str, str] = {}
    for event in events:
        match kind, event.payload:
            case "check", Checked() as check if check.command == name:
                yield event.seq, "It passed." if check.passed else "It failed."
            case "file", Artifact(commit, paths) if name.removeprefix("./") in paths:
                yield event.seq, f"It is changed in {commit}."
            case "task", Returned(task_id, status) if task_id == name:
                yield event.seq, f"It returned as {status}."
            case "command", ToolResult(call_id, ok, output):
                results[call_id] = f"{'ok' if ok else 'failed'}: {output}"
            case "command", ToolCall(call_id, _, summary) if name in summary:
                yield event.seq, f"{one_line(summary, 100)} -> {results.get(call_id, 'no result')}"
