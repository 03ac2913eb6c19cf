"""On a terminal: one line that says what a task is doing now, below what it has done."""

import time
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from orchestrata.cli.output import live_lines
from orchestrata.cli.render import spending
from orchestrata.domain import events
from orchestrata.domain.events import Event, Payload
from orchestrata.domain.text import one_line, printable
from orchestrata.domain.usage import Usage

_SILENT_STAGES = {"prepare": "making the workspace", "collect": "saving the work"}


class LiveView:
    def __init__(self, stage: str, usage: Usage | None) -> None:
        self._stage = stage
        self._usage = usage
        self._detail = ""
        self._started = time.monotonic()
        self._spinner = Spinner("dots")
        self._live = Live(
            console=Console(stderr=True),
            get_renderable=self._status,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
        )

    def __enter__(self) -> "LiveView":
        self._live.start(refresh=True)
        live_lines.append(self._live)
        return self

    def __exit__(self, *_: object) -> None:
        live_lines.remove(self._live)
        self._live.stop()

    def show(self, event: Event[Payload], line: str | None) -> None:
        self._stage = event.stage
        match event.payload:
            case events.ToolCall(_, tool, summary):
                self._detail = printable(one_line(f"{tool}: {summary}", 200))
            case events.ToolResult() | events.StageEnter():
                self._detail = _SILENT_STAGES.get(event.stage, "")
            case events.StatusChange(_, reasons):
                self._detail = printable(one_line(" ".join(reasons), 200))
            case events.ModelCall(usage=usage):
                self._usage = (self._usage or Usage()) + usage
        if line:
            text = Text(printable(line), style="dim" if line.startswith(" ") else "")
            self._live.console.print(text, soft_wrap=True)

    def _status(self) -> Table:
        elapsed = timedelta(seconds=int(time.monotonic() - self._started))
        facts = [self._stage, str(elapsed), *([spending(self._usage)] if self._usage else [])]
        row = Table.grid(padding=(0, 1), expand=True)
        row.add_column(no_wrap=True)
        row.add_column(no_wrap=True)
        row.add_column(no_wrap=True, ratio=1)
        row.add_row(self._spinner, Text(" · ".join(facts), "bold"), Text(self._detail, "cyan"))
        return row
