"""Each step goes to the scheduler as soon as its own dependencies are done."""

import asyncio

from orchestrata.domain.teams import Roadmap, Step, is_of, key_of
from orchestrata.flows import report
from orchestrata.flows.pieces import Piece
from orchestrata.flows.team import Team, load_graphs


async def run(team: Team) -> list[str]:
    """A step that fails, or waits for the user, holds up only those that depend on it."""
    roadmap = team.notes.roadmap or Roadmap(())
    needs = roadmap.needs()
    failures: list[str] = []

    async def take(step: Step) -> bool:
        if undone := [name for name in needs[step.id] if not await steps[name]]:
            failures.append(f"`{key_of(step.id)}` did not start: it depends on `{undone[0]}`.")
            return False
        piece, pattern = _piece(team, roadmap, step), roadmap.pattern_of(step)
        if pattern in ("router", "handoff"):
            await load_graphs()
            from orchestrata.flows.patterns import carry_out

            failed = await carry_out(team, pattern, piece)
        else:
            failed = (await team.work(piece)).failures
        failures.extend(failed)
        return not failed and not any(is_of(step.id, key) for key in team.questions)

    steps = {step.id: asyncio.create_task(take(step)) for step in roadmap.steps}
    try:
        await asyncio.gather(*steps.values())
    finally:
        for each in steps.values():
            each.cancel()
        await asyncio.gather(*steps.values(), return_exceptions=True)
    return failures


def _piece(team: Team, roadmap: Roadmap, step: Step) -> Piece:
    needed = roadmap.needs()[step.id]
    before = [c for c in team.children() if any(is_of(name, c.step) for name in needed)]
    background = f"Yours is one step towards this goal: {team.job.brief.intent.text}"
    if before:
        background += f"\n\nThe steps that it builds on say:\n{report.summary_of(before)}"
    return Piece(
        key=key_of(step.id),
        text=step.task,
        agent=step.agent,
        allow=step.allow,
        accept=step.accept,
        checks=step.checks,
        read_only=step.read_only,
        background=background,
        pattern=roadmap.pattern_of(step),
    )
