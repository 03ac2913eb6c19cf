"""What the workflow's tasks have been doing, as the ledger's events tell it."""

from collections.abc import Callable

from orchestrata.domain.events import Event, ModelCall, Payload, StageExit, StatusChange
from orchestrata.domain.usage import Usage
from orchestrata.kernel.services import Services
from orchestrata.ledger.rows import Record


class Activity:
    """`changed` is called with the id of a watched task whose status has changed."""

    def __init__(
        self, services: Services, watched: Callable[[], set[str]], changed: Callable[[str], None]
    ) -> None:
        self._watched = watched
        self.usage = Usage()
        self.seconds = 0.0
        self._services = services
        self._changed = changed
        self._heard: dict[str, float] = {}
        self._open_calls: dict[str, int] = {}
        services.ledger.writer.followers.append(self._committed)

    def silence(self, task_id: str) -> float:
        """For how long its harness has said nothing. A wait, or a tool at work, does not count."""
        live = self._services.live.get(task_id)
        if live is None or self._open_calls.get(task_id, 0) > 0:
            return 0
        return live.waits.time() - self._heard.setdefault(task_id, live.waits.time())

    def forget(self, task_id: str) -> None:
        self._heard.pop(task_id, None)
        self._open_calls.pop(task_id, None)

    def _committed(self, batch: list[Record]) -> None:
        watched = self._watched()
        for record in batch:
            if isinstance(record, Event) and record.task_id in watched:
                self._take(record)

    def _take(self, event: Event[Payload]) -> None:
        task_id, live = event.task_id, self._services.live.get(event.task_id)
        self._heard.pop(task_id, None)
        if live:
            self._heard[task_id] = live.waits.time()
        opened = {"tool_call": 1, "tool_result": -1}.get(event.kind, 0)
        self._open_calls[task_id] = max(0, self._open_calls.get(task_id, 0) + opened)
        match event.payload:
            case ModelCall(usage=usage):
                self.usage += usage
            case StageExit(seconds) if event.stage == "execute":
                self.seconds += seconds
                self._open_calls[task_id] = 0
            case StatusChange():
                self._changed(task_id)
