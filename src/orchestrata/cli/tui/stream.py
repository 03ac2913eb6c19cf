"""The event stream, in the words that `watch` uses."""

from collections.abc import Iterable

from textual.content import Content

from orchestrata.cli.narration import line_for
from orchestrata.cli.tui import looks
from orchestrata.cli.tui.lines import Line, Lines
from orchestrata.domain import events
from orchestrata.domain.events import Event, Payload

_KEPT, _KEPT_WHILE_READ = 1_000, 10_000
_REDRAW_SECONDS = 0.05


class Stream(Lines):
    """Events may come in any order, and twice: its history is fetched while new ones arrive."""

    def __init__(self, id: str, *, names_tasks: bool = False) -> None:
        super().__init__(id, follows=True)
        self._names_tasks = names_tasks
        self._by_seq: dict[int, Line | Event[Payload]] = {}
        self._is_due = False

    def clear(self) -> None:
        self._by_seq = {}
        self.show([], afresh=True)

    def add(self, new: Iterable[Event[Payload]]) -> None:
        self._by_seq |= {event.seq: event for event in new if line_for(event)}
        if not self._is_due:
            self._is_due = True
            self.set_timer(_REDRAW_SECONDS, self._redraw)

    def on_show(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        """Events are formatted only if they are kept and the stream is shown: a flood is cheap."""
        self._is_due = False
        kept = _KEPT if self.is_at_end else _KEPT_WHILE_READ
        self._by_seq = {seq: self._by_seq[seq] for seq in sorted(self._by_seq)[-kept:]}
        if self.size:
            lines = {seq: self._line(each) for seq, each in self._by_seq.items()}
            self._by_seq |= lines
            self.show(lines.values())

    def _line(self, event: Line | Event[Payload]) -> Line:
        if isinstance(event, Line):
            return event
        task = f"{event.task_id}  " * self._names_tasks
        margin = Content.assemble((f"{looks.clock(event.ts)}  ", looks.MUTED), (task, looks.ACCENT))
        text = (line_for(event) or "").replace("\n", " ")
        return Line(looks.plain(text, _style(event.payload)), margin)


def _style(payload: Payload) -> str:
    match payload:
        case events.Progress():
            return ""
        case events.Checked() | events.Verdict():
            return looks.GOOD if payload.passed else looks.BAD
        case events.Question() | events.ApprovalRequested() | events.StatusChange("waiting"):
            return looks.WAITING
        case events.EgressRefused() | events.StatusChange("needs_work" | "blocked"):
            return looks.BAD
        case events.StatusChange("resolved" | "landed"):
            return f"bold {looks.GOOD}"
        case events.ToolCall():
            return looks.ACCENT
        case _:
            return looks.MUTED
