"""A roadmap, drawn as its graph."""

import graphlib
import textwrap
from collections.abc import Iterator, Sequence

from orchestrata.cli.output import say
from orchestrata.domain.records import Task
from orchestrata.domain.team_requests import Part
from orchestrata.domain.teams import Roadmap, Step, is_of


def show_roadmap(task: Task, parts: Sequence[Part]) -> None:
    if task.waiting_for == "plan" and task.summary != task.title:
        say(f"\n{task.summary}")
    say()
    for text, colour in roadmap_lines(task, parts):
        say(text, colour)


def roadmap_lines(task: Task, parts: Sequence[Part]) -> Iterator[tuple[str, str | None]]:
    """Each step stands to the right of those that it waits for. Nothing of it is cut short."""
    roadmap = task.roadmap or Roadmap(())
    needs, depths = roadmap.needs(), dict[str, int]()
    for name in graphlib.TopologicalSorter(needs).static_order():
        depths[name] = 1 + max((depths[each] for each in needs.get(name, ())), default=-1)
    for step in sorted(roadmap.steps, key=lambda step: depths[step.id]):
        margin = "  " + "   " * min(depths[step.id], 8)
        latest = [part for part in parts if is_of(step.id, part.step)][-1:]
        state = "".join(f"  [{p.status.replace('_', ' ')}, {p.id}]" for p in latest)
        after = f"  <- {', '.join(needs[step.id])}" if needs[step.id] else ""
        yield f"{margin}o {step.id}{after}{state}", "cyan"
        lines = [step.task, *_terms(roadmap, step), *(r for part in latest for r in part.reasons)]
        yield textwrap.indent("\n".join(lines), f"{margin}| ", lambda _: True), None


def _terms(roadmap: Roadmap, step: Step) -> Iterator[str]:
    group = step.group and f"{roadmap.pattern_of(step)} group {step.group}"
    role = step.role if step.role != step.agent else None
    about = (step.agent or "an agent that the router picks", role, group)
    yield f"by {', '.join(filter(None, about))}{', read-only' * step.read_only}"
    if step.allow:
        yield f"allow: {', '.join(step.allow)}"
    yield from (f"accept: {criterion}" for criterion in step.accept)
    yield from (f"check: {check}" for check in step.checks)
