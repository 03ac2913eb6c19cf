"""Others read a team's change, and ask its coder for changes, for a bounded number of rounds."""

import asyncio
from typing import Literal

from langgraph.graph import END, START
from msgspec import Struct
from msgspec.structs import replace

from orchestrata.domain.records import CheckResult, Criterion
from orchestrata.domain.teams import Message
from orchestrata.domain.text import one_line
from orchestrata.domain.threads import off_loop
from orchestrata.flows.graphs import State, follow, new_graph
from orchestrata.flows.panel import last_author, seated
from orchestrata.flows.pieces import Piece, with_criteria
from orchestrata.flows.report import summary_of
from orchestrata.flows.team import Team
from orchestrata.kernel import prompt
from orchestrata.kernel.delegation.closing import Unreadable, closing
from orchestrata.kernel.tasks.lifecycle import is_done
from orchestrata.models.compaction.cut import cut
from orchestrata.workspace.review import diff

_DIFF_TOKENS, _OUTPUT_TOKENS = 40_000, 1_000
_OPINION_CHARS = 500
_REVIEW = """Review a change that another agent made.

End with one line of JSON: {"verdict": "approve" or "request_changes", "summary": "why, and what \
must change"}"""
_EVALUATE = """Judge a change against its acceptance criteria.

{criteria}

End with JSON that has one item for each, in that order: \
{{"criteria": [{{"met": true or false, "why": "one sentence"}}]}}"""


class _Review(Struct, frozen=True):
    verdict: Literal["approve", "request_changes"]
    summary: str = ""


class _Finding(Struct, frozen=True):
    met: bool
    why: str = ""


class _Evaluation(Struct, frozen=True):
    criteria: tuple[_Finding, ...]


class _Opinion(Struct, frozen=True):
    """One that could not be read is a `failure`, and so no approval."""

    objection: str | None = None
    failure: str | None = None


async def review(team: Team) -> list[str]:
    """Returns what stands against the change at the end. `message` holds a round's objections."""
    name = await _name(team)

    async def read(state: State) -> State:
        turn = state["position"] + 1
        if (revision := team.child(f"{name}.{turn}/revise")) and is_done(revision):
            return {"position": turn, "message": "It has been revised since."}
        if team.journal.task.commit is None:
            return {"failures": ["The change was undone during its review."]}
        opinions = await _Round(team, f"{name}.{turn}").opinions()
        failures = [each.failure for each in opinions if each.failure]
        objections = [each.objection for each in opinions if each.objection]
        team.notes.unread = bool(failures)
        await team.save_notes()
        if turn >= team.job.limits.rounds:
            failures += objections
        return {"position": turn, "failures": failures, "message": "\n\n".join(objections)}

    async def revise(state: State) -> State:
        team.move_card("in_dev")
        work = Piece(
            key=f"{name}.{state['position']}/revise",
            text=f"Revise a change after its review.\n\n{state['message']}",
            agent=last_author(team),
            checks=team.job.checks,
            background=f"The change is in place. Its task: {team.goal}",
            duty="turn",
        )
        return {"failures": (await team.work(work)).failures}

    graph = new_graph()
    graph.add_node("read", read)
    graph.add_node("revise", revise)
    graph.add_edge(START, "read")
    graph.add_conditional_edges(
        "read", lambda s: END if s["failures"] or not s["message"] else "revise"
    )
    graph.add_conditional_edges("revise", lambda s: END if s["failures"] else "read")
    return (await follow(team, name, graph))["failures"]


async def _name(team: Team) -> str:
    """A review that was begun goes on. After a mend, no earlier opinion counts."""
    if team.notes.review is None:
        steps = (child.step or "" for child in team.children())
        earlier = {step.partition(".")[0] for step in steps if step.startswith("review-")}
        team.notes.review = f"review-{len(earlier) + 1}"
        await team.save_notes()
    return team.notes.review


class _Round:
    def __init__(self, team: Team, key: str) -> None:
        self._team = team
        self._key = key
        self._panel = seated(team)

    async def opinions(self) -> list[_Opinion]:
        """Nobody is asked about a change that fails a check."""
        job, task, panel = self._team.job, self._team.journal.task, self._panel
        assert task.commit
        checks = await job.checker.run(job.checks, task.base, task.commit) if job.checks else ()
        if failed := [f"The check `{c.command}` failed." for c in checks if not c.passed]:
            return [_Opinion(job.services.redactor.redact(prompt.refusal(failed, checks, ())))]
        self._team.move_card("in_review")
        seen = self._evidence(checks, await off_loop(diff, job.repository, task.commit))
        asked = [self._review(agent, seen) for agent in panel.reviewers]
        asked += [self._evaluate(panel.evaluator, seen)] if panel.evaluator else []
        return await asyncio.gather(*asked)

    def _evidence(self, checks: tuple[CheckResult, ...], changes: str) -> str:
        evidence = [f"`{c.command}` passed:\n{cut(c.output, _OUTPUT_TOKENS)}" for c in checks]
        criteria = (each.text for each in self._team.journal.task.acceptance)
        parts = (
            with_criteria(f"The task: {self._team.goal}", criteria),
            f"Its authors say: {summary_of(self._team.children())}",
            "\n".join(["The checks that were run on it:", *(evidence or ["None."])]),
            f"The change, which your files already hold:\n{cut(changes, _DIFF_TOKENS)}",
        )
        return self._team.job.services.redactor.without_held("\n\n".join(parts))

    def _piece(self, name: str, agent: str, text: str, seen: str) -> Piece:
        piece = Piece(f"{self._key}/{name}", text, agent, read_only=True, duty="advice")
        return replace(piece, background=seen, authors=self._panel.authors)

    async def _review(self, agent: str, seen: str) -> _Opinion:
        piece = self._piece(f"by-{agent}", agent, _REVIEW, seen)
        outcome = await self._team.work(piece, lambda answer: closing(answer, _Review))
        if outcome.failure:
            return _Opinion(failure=outcome.failure)
        said = closing(outcome.answer, _Review)
        words = cut(said.summary, _OUTPUT_TOKENS * 2)
        self._team.post(piece.key, Message(agent, f"review: {said.verdict}", words))
        return _Opinion(None if said.verdict == "approve" else f"{agent} asks for changes: {words}")

    async def _evaluate(self, agent: str, seen: str) -> _Opinion:
        journal = self._team.journal
        criteria = [each.text for each in journal.task.acceptance]

        def read(answer: str) -> tuple[_Finding, ...]:
            if len(findings := closing(answer, _Evaluation).criteria) != len(criteria):
                raise Unreadable(
                    f"The list must have {len(criteria)} items, one for each criterion."
                )
            return findings

        listed = "\n".join(f"{number}. {text}" for number, text in enumerate(criteria, 1))
        piece = self._piece("criteria", agent, _EVALUATE.format(criteria=listed), seen)
        outcome = await self._team.work(piece, read)
        if outcome.failure:
            return _Opinion(failure=outcome.failure)
        judged = tuple(
            Criterion(
                text, "met" if f.met else "unmet", f"{agent}: {one_line(f.why, _OPINION_CHARS)}"
            )
            for text, f in zip(criteria, read(outcome.answer), strict=True)
        )
        journal.record(acceptance=judged)
        unmet = [f"Not met: {c.text} ({c.opinion})" for c in judged if c.status == "unmet"]
        return _Opinion(self._team.job.services.redactor.redact("\n".join(unmet)) or None)
