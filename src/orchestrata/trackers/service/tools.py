"""The tools that only an issue's agent gets. A handler's docstring is what its model is told."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue
from orchestrata.domain.requests import Params
from orchestrata.domain.text import each_text
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tools.registry import Registry
from orchestrata.trackers.service import rules
from orchestrata.trackers.service.case import Case


class Graphql(Params, frozen=True):
    query: str
    variables: dict[str, Any] = field(default_factory=dict)


class Rest(Params, frozen=True):
    method: str
    path: str
    params: dict[str, Any] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=dict)


class PullRequest(Params, frozen=True):
    title: Annotated[str, Meta(min_length=1, max_length=200)]
    body: Annotated[str, Meta(max_length=30_000)] = ""


class _Scope:
    def __init__(self, case: Case) -> None:
        self._case = case

    @property
    def issue(self) -> Issue:
        if self._case.issue is None:
            raise OrchestrataError("The tracker no longer has this task's issue.")
        return self._case.issue

    @property
    def pull_request(self) -> int | None:
        task = self._case.task
        return task.pull_request.number if task and task.pull_request else None

    async def move(self, state: str) -> str:
        case, tracker = self._case, self._case.context.tracker
        is_closing = rules.is_in(state, tracker.terminal_states)
        if rules.says_approved(state) and not is_closing:
            raise OrchestrataError(f"Only a person moves an issue to {state}.", "Ask for a review.")
        if rules.is_for_work(state, tracker.active_states, tracker.review_state) and not is_closing:
            if (await case.move(self.issue, state)).state != state:
                raise OrchestrataError("A person has closed the issue or set it aside.", "Stop.")
            case.claim.wanted_state = None
            await case.save()
            return f"The issue is now in {state}."
        case.claim.wanted_state = state
        await case.save()
        when = "has landed" if is_closing else "passes its checks"
        return f"The issue will be moved to {state} once your work {when}. End your turn when done."


def register(tools: Registry[LiveRun], case_of: Callable[[str], Case | None]) -> None:
    def own_case(run: LiveRun) -> Case:
        case = case_of(run.journal.task.id)
        if case is None:
            raise OrchestrataError("This task's issue is no longer claimed.")
        return case

    def serves(name: str) -> Callable[[LiveRun], bool]:
        def has(run: LiveRun) -> bool:
            case = case_of(run.journal.task.id)
            return case is not None and name in ("open_pull_request", case.context.tracker.tool)

        return has

    async def use(run: LiveRun, params: Params) -> object:
        case, given = own_case(run), msgspec.to_builtins(params)
        stated = each_text({name: value for name, value in given.items() if value}, case.for_public)
        return await case.context.tracker.use_tool(stated, _Scope(case))

    @tools.add("linear_graphql", serves("linear_graphql"))
    async def linear_graphql(run: LiveRun, params: Graphql) -> object:
        """Run one GraphQL operation on Linear.

        It reads this project, and writes only comments and the state of your own issue.
        """
        return await use(run, params)

    @tools.add("github_api", serves("github_api"))
    async def github_api(run: LiveRun, params: Rest) -> object:
        """Call GitHub's REST API.

        It reads this repository, and writes only to your own issue and pull request: comments, the
        pull request's title and body, and the issue's state.
        """
        return await use(run, params)

    @tools.add("open_pull_request", serves("open_pull_request"))
    async def open_pull_request(run: LiveRun, params: PullRequest) -> str:
        """Have your work pushed and its pull request opened or updated, once the checks pass."""
        case = own_case(run)
        if case.context.workflow.pull_requests is False:
            raise OrchestrataError("This workflow opens no pull requests. A person takes the work.")
        redact = run.job.services.redactor.redact
        case.claim.wanted_pull_request = redact(params.title), redact(params.body)
        await case.save()
        return "It will be pushed and opened after your turn, if the checks pass."
