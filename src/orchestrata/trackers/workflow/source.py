"""A workflow file that is being served: its last good version, as far as that is trusted."""

import asyncio
import logging
import shlex
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.files import WORKFLOW_FILE
from orchestrata.config.load import Configuration, load, overlaid, user_file
from orchestrata.config.overlay import (
    OVERLAY_VARIABLE,
    Overlay,
    located,
    overlay_file,
    write_overlay,
)
from orchestrata.config.trust import Power
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Workflow
from orchestrata.domain.text import some
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.services import Services
from orchestrata.trackers.workflow.differences import dropped_limits
from orchestrata.trackers.workflow.document import read_texts
from orchestrata.trackers.workflow.draft import (
    Draft,
    draft_of,
    keep_token_out,
    overlay_of,
    tracker_of,
)
from orchestrata.trackers.workflow.errors import Untrusted, WorkflowError
from orchestrata.trackers.workflow.powers import holding_back, is_task_setting
from orchestrata.trackers.workflow.project import Project, project_of
from orchestrata.trackers.workflow.template import parsed

log = logging.getLogger(__name__)


class WorkflowSource:
    """Once it is loaded, a task that is created with `env` has the workflow's settings.

    `configuration` shows them. `problems` says why the file does not apply as it stands.
    """

    configuration: Configuration
    _project: Project
    _workflow: Workflow
    _began_empty: bool

    def __init__(
        self, services: Services, path: Path, env: Mapping[str, str], *, named: bool
    ) -> None:
        self.path = located(path)
        self.env = {name: value for name, value in env.items() if name != OVERLAY_VARIABLE}
        self.problems: tuple[str, ...] = ()
        self._services = services
        self._named = named
        self._overlay: Overlay | None = None
        self._seen: object = None
        self._good_prompt: Workflow | None = None
        self._lock = asyncio.Lock()

    async def load(self) -> Workflow:
        self._project = await off_loop(project_of, self.path, self.env)
        texts, below = await off_loop(self._read, self._trusted())
        draft = await self._checked(texts, below)
        self._began_empty = not texts[self.path].strip()
        if waiting := self._waiting(draft):
            if not self._named:
                raise Untrusted(
                    f"{self.path} sets {_keys(waiting)}, which you have not trusted.",
                    f"Review it with `{self._trusting}`, or name the file to trust it as it is.",
                )
            ledger = self._services.ledger
            known = ledger.trust(self._project.root)
            digests = (*known.digests, *(power.digest for power in waiting))
            await ledger.writer.write(replace(known, digests=digests))
        self.env[OVERLAY_VARIABLE] = str(
            overlay_file(self._services.state, self._project.root, self.path)
        )
        self._workflow = draft.workflow
        await self._apply(draft, below)
        return self._workflow

    async def current(self) -> Workflow:
        """It raises nothing, and parses the file only if something has changed."""
        async with self._lock:
            try:
                trusted = self._trusted()
                texts, below = await off_loop(self._read, trusted)
                if (texts, below, trusted) != self._seen:
                    self._refuse_emptied(texts[self.path])
                    await self._apply(await self._checked(texts, below), below)
                    self._seen = texts, below, trusted
            except (OrchestrataError, OSError) as error:
                self._seen = None
                self._report(f"{error} The last good version still applies.")
        return self._workflow

    @property
    def _trusting(self) -> str:
        """The command that finds this file."""
        checkout = self._project.checkout
        is_found = checkout and (self._overlay or self.path == checkout / WORKFLOW_FILE)
        return "orchestrata trust" + ("" if is_found else f" {shlex.quote(str(self.path))}")

    def _trusted(self) -> tuple[str, ...]:
        return self._services.ledger.trust(self._project.root).digests

    def _waiting(self, draft: Draft) -> list[Power]:
        trusted = self._trusted()
        return [power for power in draft.powers if power.digest not in trusted]

    def _read(self, trusted: tuple[str, ...]) -> tuple[dict[Path, str], Configuration]:
        return read_texts(self.path), load(user_file(self.env), self._project.checkout, trusted)

    def _refuse_emptied(self, text: str) -> None:
        """An editor that is saving the file empties it first."""
        if not text.strip() and not self._began_empty:
            raise WorkflowError("workflow_parse_error", f"{self.path}, line 1: the file is empty.")

    async def _checked(self, texts: dict[Path, str], below: Configuration) -> Draft:
        draft = await off_loop(draft_of, texts, below, self.env)
        tracker = await off_loop(tracker_of, draft, self.env)
        await tracker.close()
        keep_token_out(draft, tracker)
        return draft

    async def _apply(self, draft: Draft, below: Configuration) -> None:
        """A task's settings depend on each other, so they wait for trust together."""
        old, layer, problems = self._workflow, draft.layer, [*dropped_limits(draft)]
        waiting = self._waiting(draft)
        keys = [power.key for power in waiting]
        workflow = holding_back(draft.workflow, old, keys)
        if self._overlay and any(map(is_task_setting, keys)):
            layer = self._overlay.settings
        if waiting:
            problems.append(
                f"{self.path} has changed {_keys(waiting)}. "
                f"The trusted values apply until you run `{self._trusting}`."
            )
        try:
            await off_loop(parsed, workflow)
            self._good_prompt = workflow
        except WorkflowError as error:
            if good := self._good_prompt:
                workflow = replace(
                    workflow, template=good.template, template_line=good.template_line
                )
            problems.append(f"{error} The last good prompt still applies." if good else str(error))
        overlay = overlay_of(workflow, layer)
        configuration = overlaid(below, overlay)
        if overlay != self._overlay:
            await off_loop(write_overlay, Path(self.env[OVERLAY_VARIABLE]), overlay)
        self._workflow, self._overlay, self.configuration = workflow, overlay, configuration
        self._report(*problems)

    def _report(self, *problems: str) -> None:
        redacted = tuple(map(self._services.redactor.redact, problems))
        for problem in redacted:
            if problem not in self.problems:
                log.warning("%s", problem)
        self.problems = redacted


def _keys(powers: list[Power]) -> str:
    return some([f"`{power.key}`" for power in powers])
