"""A task's descendants, with the steps of its roadmap whether or not they have started."""

import graphlib
from collections.abc import Iterator

from orchestrata.domain.records import Task
from orchestrata.domain.teams import Roadmap, is_of, key_of
from orchestrata.domain.text import one_line
from orchestrata.domain.views import Node
from orchestrata.ledger.ledger import Ledger
from orchestrata.server.views.rows import row_of

_TITLE_CHARS = 200


def tree_of(ledger: Ledger, task: Task) -> list[Node]:
    return list(_below(ledger, task, task.id))


def _below(ledger: Ledger, task: Task, name: str) -> Iterator[Node]:
    children = ledger.tasks(parent_id=task.id)[::-1]
    roadmap = task.roadmap or Roadmap(())
    needs, ranks = roadmap.needs(), _ranks(roadmap)
    names = {step.id: f"{task.id}/{step.id}" for step in roadmap.steps}
    for child in children:
        if not any(is_of(step.id, child.step) for step in roadmap.steps):
            yield from _branch(ledger, child, name)
    for step in roadmap.steps:
        parts = [child for child in children if is_of(step.id, child.step)]
        own = next((part for part in reversed(parts) if part.step == key_of(step.id)), None)
        yield Node(
            id=names[step.id],
            parent=name,
            title=one_line(step.task, _TITLE_CHARS),
            step=step.id,
            task=row_of(own or parts[-1]) if parts else None,
            after=tuple(names[each] for each in needs[step.id]),
            rank=ranks[step.id],
        )
        for part in parts:
            yield from (_below if part is own else _branch)(ledger, part, names[step.id])


def _branch(ledger: Ledger, task: Task, parent: str) -> Iterator[Node]:
    yield Node(id=task.id, parent=parent, title=task.title, step=task.step, task=row_of(task))
    yield from _below(ledger, task, task.id)


def _ranks(roadmap: Roadmap) -> dict[str, int]:
    needs, ranks = roadmap.needs(), dict[str, int]()
    for step in graphlib.TopologicalSorter(needs).static_order():
        ranks[step] = max((ranks[each] + 1 for each in needs[step]), default=0)
    return ranks
