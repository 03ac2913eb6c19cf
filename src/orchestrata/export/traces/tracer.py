"""Folds one task's events into spans, a trace for each run.

A span comes out at the event that ends it, and nothing later changes that. So a follower that
replays a task up to its position goes on with exactly the spans that it has not sent.
"""

from collections.abc import Callable, Iterator
from datetime import datetime

from orchestrata.domain import events
from orchestrata.domain.events import Event, Payload
from orchestrata.domain.records import Run, Task
from orchestrata.export.traces import meanings
from orchestrata.export.traces.meanings import Meaning, Outcome
from orchestrata.export.traces.spans import Attributes, Span, span_id_of, trace_id_of
from orchestrata.ledger.stamps import stamp_of

_SPEECH_CHARS = 16_000
_MAX_OPEN = 256
# After one of these, the harness has what it needs for its next model call.
_BEFORE_A_CALL = (events.StageEnter, events.ToolResult, events.ModelCall, events.Answer)


class Tracer:
    def __init__(self, task: Task, run_named: Callable[[str], Run]) -> None:
        self._task = task
        self._run_named = run_named
        self._trace: _Trace | None = None

    def take(self, event: Event[Payload]) -> list[Span]:
        """The spans that the event ends. What comes before the first run is in no trace."""
        if (run_id := event.run_id) is None:
            return []
        ended: list[Span] = []
        if self._trace is None or self._trace.run_id != run_id:
            ended += self.rest()
            self._trace = _Trace(self._task, lambda: self._run_named(run_id), run_id, event)
        return [*ended, *self._trace.take(event)]

    def rest(self) -> list[Span]:
        """The spans that are still open, ended at the latest event."""
        return [*self._trace.close()] if self._trace else []


class _Trace:
    def __init__(
        self, task: Task, run: Callable[[], Run], run_id: str, first: Event[Payload]
    ) -> None:
        self.run_id = run_id
        self._task, self._run = task, run
        self._id, self._root = trace_id_of(run_id), span_id_of(run_id, 0)
        self._began: str | None = first.ts
        self._now = self._ready = first.ts
        self._open: dict[str, Span] = {}
        self._speech: Span | None = None
        self._said: list[str] = []
        self._said_chars = 0
        self._common: Attributes = {
            "inference.project_id": first.project,
            "inference.agent_name": first.volk,
            "inference.agent_id": first.volk,
            "session.id": first.session_id,
            "orchestrata.task.id": first.task_id,
            "orchestrata.run.id": run_id,
        }

    def take(self, event: Event[Payload]) -> Iterator[Span]:
        payload = event.payload
        if isinstance(payload, events.Progress):
            self._now = event.ts
            yield from self._hear(event, payload.text)
            return
        yield from self._end_speech()
        is_status = isinstance(payload, events.StatusChange)
        if is_status and event.stage == "queue":
            # Only a crash leaves a stage open at this point.
            yield from self._abandon()
        self._now = event.ts
        if event.kind != "running":
            yield from self._spans_of(event)
        if isinstance(payload, _BEFORE_A_CALL):
            self._ready = event.ts
        settles = isinstance(payload, events.Verdict) or (is_status and event.kind != "running")
        if settles and self._began and (ended := self._run().ended) and ended <= event.ts:
            yield from self.close()

    def close(self) -> Iterator[Span]:
        yield from self._end_speech()
        yield from self._abandon()
        if self._began:
            run = self._run()
            root = self._span(0, self._began, meanings.of_run(self._task, run))
            root.parent_id, self._began = "", None
            if root.ok and not run.passed:
                root.ok = None
            yield root

    def _spans_of(self, event: Event[Payload]) -> Iterator[Span]:
        key, part = meanings.pairing(event) or ("", None)
        if isinstance(part, Meaning):
            if key in self._open or len(self._open) >= _MAX_OPEN:
                yield self._end(key if key in self._open else next(reversed(self._open)), None)
            self._open[key] = self._span(event.seq, event.ts, part)
        elif key in self._open:
            yield self._end(key, part)
        elif not isinstance(event.payload, events.StageExit):
            yield self._span(event.seq, self._start_of(event), meanings.alone(event))

    def _start_of(self, event: Event[Payload]) -> str:
        payload = event.payload
        if not isinstance(payload, events.Checked | events.ModelCall):
            return event.ts
        if payload.seconds is None:
            return self._ready
        return stamp_of(datetime.fromisoformat(event.ts).timestamp() - payload.seconds)

    def _hear(self, event: Event[Payload], text: str) -> Iterator[Span]:
        """Lines that follow each other make one span."""
        if self._speech is None:
            self._speech = self._span(event.seq, event.ts, Meaning("CHAIN", "output", Outcome({})))
        self._speech.end = max(self._speech.end, event.ts)
        self._said.append(text)
        self._said_chars += len(text) + 1
        if self._said_chars >= _SPEECH_CHARS:
            yield from self._end_speech()

    def _end_speech(self) -> Iterator[Span]:
        if span := self._speech:
            span.attributes["output.value"] = "\n".join(self._said)
            self._speech, self._said, self._said_chars = None, [], 0
            yield span

    def _abandon(self) -> list[Span]:
        return [self._end(key, None) for key in [*reversed(self._open)]]

    def _end(self, key: str, outcome: Outcome | None) -> Span:
        span = self._open.pop(key)
        span.end = max(span.start, self._now)
        span.ok = outcome.problem is None if outcome else None
        if outcome:
            span.attributes |= outcome.attributes
            span.problem = outcome.problem or ""
        return span

    def _span(self, seq: int, start: str, meaning: Meaning) -> Span:
        stages = (span for key, span in reversed(self._open.items()) if key.startswith("stage "))
        outcome = meaning.outcome
        return Span(
            trace_id=self._id,
            span_id=span_id_of(self.run_id, seq),
            parent_id=next((stage.span_id for stage in stages), self._root),
            name=meaning.name,
            start=start,
            end=max(start, self._now),
            attributes={
                "openinference.span.kind": meaning.kind,
                **self._common,
                **outcome.attributes,
            },
            ok=outcome.problem is None,
            problem=outcome.problem or "",
        )
