"""The part of the graph around a path or a task, small enough to draw. It needs no graph store."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrata.domain.graph import Neighbourhood
from orchestrata.domain.records import Task
from orchestrata.export.graph.model import Subgraph, artifact_id
from orchestrata.export.graph.paths import Viewpoint, resolved
from orchestrata.export.graph.renames import names_of
from orchestrata.ledger.history import Past, past_of

_FILES, _FILES_OF_OTHERS = 24, 3


def around_path(ledger: Path, view: Viewpoint, typed: str, limit: int) -> Neighbourhood:
    with past_of(ledger) as past:
        names = names_of(past, view, resolved(past, view, typed).path)
        total, latest = past.changes(view.project_root, names.path, limit, names.former)
        tasks = [past.task(task_id) for task_id in latest]
        changed = (each for task in tasks for each in names.among(task.artifacts))
        files = list(dict.fromkeys(changed))[:_FILES]
        centre = [artifact_id(view.project_root, each) for each in files]
        return _drawn(past, tasks, files, centre, total > limit)


def around_task(ledger: Path, task_id: str, limit: int) -> Neighbourhood:
    with past_of(ledger) as past:
        task = past.task(task_id)
        files = task.artifacts[:_FILES]
        near = [task_id, *(each.id for each in past.ancestors(task)), *past.children(task_id)]
        for path in files:
            near += past.changes(task.project_root, path, limit + 1)[1]
        near = list(dict.fromkeys(near))
        return _drawn(past, map(past.task, near[:limit]), files, [task_id], len(near) > limit)


def _drawn(
    past: Past, tasks: Iterable[Task], files: Sequence[str], centre: list[str], truncated: bool
) -> Neighbourhood:
    """Each task has those of `files` that it changed, and a few of its others."""
    graph = Subgraph()
    for task in tasks:
        others = [path for path in task.artifacts if path not in files]
        truncated |= len(others) > _FILES_OF_OTHERS
        shared = [path for path in files if path in task.artifacts]
        graph.add(past, task, [*shared, *others[:_FILES_OF_OTHERS]])
    edges = [edge for edge in graph.edges if edge.source in graph.nodes]
    return Neighbourhood(tuple(centre), tuple(graph.nodes.values()), tuple(edges), truncated)
