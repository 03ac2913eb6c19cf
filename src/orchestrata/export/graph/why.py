"""Which tasks changed a path, why, and with what verdict. It needs no graph store."""

import os.path
from pathlib import Path

from orchestrata.domain.graph import Change, History, Whole
from orchestrata.domain.text import head
from orchestrata.export.graph.model import outcome_of, standing_verdict
from orchestrata.export.graph.paths import Viewpoint, resolved
from orchestrata.export.graph.renames import Names, names_of
from orchestrata.ledger.history import Past, past_of

_PATHS, _SIMILAR, _RESPONSES, _REASONS, _CHECKS = 20, 5, 5, 5, 20
_TEXT_CHARS, _LINE_CHARS = 1_000, 400


def history(ledger: Path, view: Viewpoint, typed: str, limit: int) -> History:
    with past_of(ledger) as past:
        path, exists = resolved(past, view, typed)
        names = names_of(past, view, path)
        total, latest = past.changes(view.project_root, path, limit, names.former)
        changes = tuple(_change(past, task_id, names, when) for task_id, when in latest.items())
        if total or exists:
            return History(path, total, changes)
        similar = past.paths_ending(view.project_root, os.path.basename(path), _SIMILAR)
        return History(path, 0, (), tuple(similar))


def _change(past: Past, task_id: str, names: Names, when: str) -> Change:
    task = past.task(task_id)
    family = [task, *past.ancestors(task)]
    top = family[-1]
    verdict = standing_verdict(task, past.verdicts(task_id))
    reasons = (verdict.reasons or verdict.holds) if verdict else ()
    paths = names.among(task.artifacts)
    return Change(
        task=task.id,
        title=task.title,
        text=task.text,
        responses=tuple(head(each, _LINE_CHARS) for each in past.responses(task_id)[-_RESPONSES:]),
        summary=head(task.summary, _TEXT_CHARS),
        agent=task.agent,
        status=task.status,
        landed=all(each.status == "landed" and names.among(each.artifacts) for each in family),
        verdict=outcome_of(verdict) if verdict else None,
        verified=task.verified,
        reasons=tuple(head(each, _LINE_CHARS) for each in reasons[:_REASONS]),
        checks={head(each.command, _LINE_CHARS): each.passed for each in task.checks[:_CHECKS]},
        commit=task.commit,
        paths=tuple(paths[:_PATHS]),
        path_count=len(paths),
        part_of=Whole(top.id, top.title, top.status) if task.parent_id else None,
        issue=(top.issue.url or top.issue.identifier) if top.issue else None,
        pull_request=top.pull_request.url if top.pull_request else None,
        changed=when,
    )
