"""Keeping a service's workflow and tracker up to date with the file."""

import msgspec

from orchestrata.domain.issues import TrackerError, Workflow
from orchestrata.domain.text import some
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.places import Places
from orchestrata.trackers.registry import tracker_for
from orchestrata.trackers.service.case import Case
from orchestrata.trackers.service.cases import Cases
from orchestrata.trackers.service.context import Context
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.service.slots import Slots
from orchestrata.trackers.workflow.source import WorkflowSource


class Reloader:
    """`context` is from the latest version of the file that could be applied.

    It starts by filling `cases` with the claims that the ledger has for this file.
    """

    def __init__(
        self,
        kernel: Kernel,
        source: WorkflowSource,
        workflow: Workflow,
        places: Places,
        cases: Cases,
        *,
        once: bool,
    ) -> None:
        self._services, self._source, self._cases = kernel.services, source, cases
        self._trackers: dict[bytes, Tracker] = {}
        self._problems: tuple[str, ...] = ()
        tracker, slots = self._tracker_for(workflow), Slots(cases.at_work)
        self.context = Context(kernel, source, workflow, tracker, places, slots, {}, once)
        for claim in kernel.services.ledger.claims(workflow.path):
            cases[claim.issue.id] = Case(self.context, claim)
        self._apply(self.context)

    async def reload(self) -> bool:
        """Whether the workflow has changed. What keeps a change from applying is logged once."""
        before = self.context
        workflow, problems = await self._source.current(), self._source.problems
        try:
            if workflow != before.workflow:
                self._apply(before._replace(workflow=workflow, tracker=self._tracker_for(workflow)))
                tell("reloaded", path=workflow.path)
        except TrackerError as error:
            problems += (str(error),)
        for problem in set(problems) - set(self._problems):
            tell("reload_incomplete", error=problem)
        self._problems = problems
        return self.context is not before

    async def close(self) -> None:
        for tracker in self._trackers.values():
            await tracker.close()

    def _apply(self, context: Context) -> None:
        """Issue 1 of another repository must not get the task and the folder of this one's."""
        source = context.issue_source
        if others := [c.claim for c in self._cases.values() if c.claim.issue_source != source]:
            raise TrackerError(
                "invalid_tracker_config",
                f"This file still has open issues in {others[0].issue_source}: "
                f"{some([claim.issue.identifier for claim in others])}.",
                "Go back to that tracker and close them, or give the file another name.",
            )
        self.context = context
        for case in self._cases.values():
            case.release_hold()

    def _tracker_for(self, workflow: Workflow) -> Tracker:
        """Each is kept to the end, as a live run may be using it."""
        key = msgspec.json.encode(workflow.tracker)
        if key not in self._trackers:
            self._trackers[key] = tracker_for(workflow.tracker, self._source.env)
            for secret in self._trackers[key].secrets.values():
                self._services.redactor.add_secret(secret)
        return self._trackers[key]
