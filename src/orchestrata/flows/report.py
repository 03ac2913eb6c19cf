"""The children's outputs, merged into the team's own."""

import contextlib

from orchestrata.domain.records import Task
from orchestrata.domain.subagents import Output
from orchestrata.kernel.delegation.closing import Unreadable, split
from orchestrata.kernel.tasks.lifecycle import is_done
from orchestrata.models.compaction.cut import cut

_SUMMARY_TOKENS = 8_000
_ITEMS = 100


def summary_of(children: list[Task]) -> str:
    said = [(child, _words(output)) for child, output in _outputs(children) if is_done(child)]
    said = [(child, words) for child, words in said if words]
    if len(said) == 1:
        return said[0][1]
    share = _SUMMARY_TOKENS // max(len(said), 1)
    return "\n\n".join(f"{c.step} ({c.agent}): {cut(words, share)}".strip() for c, words in said)


def output_of(children: list[Task], task: Task) -> Output:
    """The team is as confident as its least confident member."""
    outputs = [output for _, output in _outputs(children)]
    confidences = [each.confidence for each in outputs if each.confidence is not None]
    return Output(
        summary=summary_of(children),
        evidence=tuple(ref for each in outputs for ref in each.evidence)[-_ITEMS:],
        artifacts=task.artifacts[:_ITEMS],
        confidence=min(confidences, default=None),
        needs_review=any(each.needs_review for each in outputs),
        obstacles=tuple(dict.fromkeys(text for each in outputs for text in each.obstacles))[
            :_ITEMS
        ],
    )


def _outputs(children: list[Task]) -> list[tuple[Task, Output]]:
    return [(c, c.output) for c in children if c.output and c.spec and c.spec.duty != "advice"]


def _words(output: Output) -> str:
    with contextlib.suppress(Unreadable):
        words, closing = split(output.summary)
        if "handoff" in closing:
            return words
    return output.summary
