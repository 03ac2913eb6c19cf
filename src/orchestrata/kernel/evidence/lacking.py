"""Telling a check that cannot run in the sandbox from one that the agent's work fails."""

import re
from collections.abc import Sequence

from orchestrata.domain.errors import Blocked
from orchestrata.domain.records import CheckResult
from orchestrata.kernel.job import Job

_ABSENT = re.compile(
    r": ([\w.+-]+): (?:command )?not found$|^make(?:\[\d+\])?: ([\w.+-]+): No such file"
    r"|No module named '?(\w+)'?$|Cannot find (?:module|package) '([@\w][\w/.-]*)'"
)
_HARMLESS = re.compile(r"(?i)skip|warn|optional")


async def block_if_lacking(job: Job, base: str, results: Sequence[CheckResult]) -> None:
    """The agent cannot install what the base lacks too, so more attempts would be wasted."""
    for position, result in enumerate(results):
        # The task may be to write the very thing.
        if absent := {name for name in _absent(result) if name not in job.brief.intent.text}:
            on_base = await job.checker.run(job.checks[: position + 1], base, base)
            if both := sorted(absent & _absent(on_base[-1])):
                raise Blocked(
                    f"The check `{result.command}` needs `{both[0]}`, which the sandbox does not "
                    "have, and fails for that on your own commit too.",
                    "Install it or add `setup`, then run `orchestrata resume`, which judges the "
                    "same work again.",
                )


def _absent(result: CheckResult) -> set[str]:
    """The programs and modules that a failed check says are missing, unless any test ran."""
    if result.passed or any(each.ran for each in result.tests):
        return set()
    lines = (line for line in result.output.splitlines() if not _HARMLESS.search(line))
    return {"".join(found) for line in lines for found in _ABSENT.findall(line)}
