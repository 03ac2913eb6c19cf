"""A workflow's hooks that run in a workspace. An agent has written there, so they are confined."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from orchestrata.config.units import format_duration
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Progress
from orchestrata.domain.issues import Hooks
from orchestrata.domain.records import CheckResult, Task
from orchestrata.domain.text import one_line, printable, tail
from orchestrata.domain.threads import to_the_end
from orchestrata.kernel.environment.shell import STOPPED, run_shell
from orchestrata.kernel.executor import Unavailable
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.sandbox.profile import Mount
from orchestrata.workspace.base import Workspace

Name = Literal["before_run", "after_run", "before_remove"]

# As in Symphony, the last command decides. A profile could put secrets back, so none is read.
SHELL = ("bash", "--noprofile", "--norc")
_OUTPUT_CHARS = 2_000
_VALUE_CHARS = 1_000
_TOLD_LINES = 200
_ITS_OUTPUT = " Its output ends:\n"


def variables(folder: Path, identifier: str, title: str) -> dict[str, str]:
    """A hook's variables. An issue's text reaches a hook only in these, and never as code."""
    values = {"ORCHESTRATA_ISSUE_IDENTIFIER": identifier, "ORCHESTRATA_ISSUE_TITLE": title}
    texts = {name: printable(one_line(value, _VALUE_CHARS)) for name, value in values.items()}
    return texts | {"ORCHESTRATA_WORKSPACE": str(folder)}


def variables_of(task: Task) -> dict[str, str]:
    identifier, title = (task.issue.identifier, task.issue.title) if task.issue else ("", "")
    return variables(Path(task.checkout), identifier, title)


def failure(name: str, hooks: Hooks, exit_code: int | None, output: str) -> str:
    """`exit_code` is None if its time ran out, and `output` has been redacted."""
    cause = f"failed with exit status {exit_code}."
    if exit_code is None:
        allowed = format_duration(hooks.timeout_seconds)
        cause = f"timed out after {allowed}. Raise `hooks.timeout_ms` if it needs longer."
    said = printable(tail(output.strip(), _OUTPUT_CHARS))
    return f"The hook `{name}` {cause}" + (_ITS_OUTPUT + said if said else "")


def without_output(failed: str) -> str:
    return failed.partition(_ITS_OUTPUT)[0]


@contextlib.asynccontextmanager
async def around_attempt(job: Job, journal: Journal, workspace: Workspace) -> AsyncIterator[None]:
    """`after_run` runs however the attempt ends, and its own failure changes nothing."""
    hooks = job.brief.hooks
    if hooks is None or job.parent:
        yield
        return

    async def run(name: Name) -> str | None:
        mounts = mounts_of(job, workspace)
        return await run_hook(job, hooks, name, mounts, variables_of(journal.task))

    try:
        if failed := await run("before_run"):
            raise Unavailable(failed)
        yield
    finally:
        await to_the_end(run("after_run"))


def mounts_of(job: Job, workspace: Workspace) -> tuple[Mount, ...]:
    job.services.lender.recall(workspace.home)
    return workspace.mounts(job.around.profile.home, writable=not job.brief.intent.read_only)


async def run_hook(
    job: Job, hooks: Hooks, name: Name, mounts: tuple[Mount, ...], env: dict[str, str]
) -> str | None:
    """Returns why it failed, if it did. What it says goes to the journal of the job's `access`."""
    if not (script := getattr(hooks, name)):
        return None
    lines = 0

    async def tell(text: str) -> None:
        if job.access.journal:
            await job.access.journal.emit(Progress(text))

    async def on_line(line: bytes) -> None:
        nonlocal lines
        if (lines := lines + 1) <= _TOLD_LINES:
            await tell(line.decode(errors="replace"))

    await tell(f"[The hook `{name}` starts.]")
    try:
        with job.around.over(mounts) as profile:
            limits = replace(profile.limits, timeout=hooks.timeout_seconds)
            profile = replace(profile, env=profile.env | env, limits=limits)
            result = await run_shell(job.access, profile, script, on_line=on_line, shell=SHELL)
    except (OrchestrataError, OSError) as error:
        failed = f"The hook `{name}` could not run. {error}"
    else:
        if lines > _TOLD_LINES:
            await tell(f"[{lines - _TOLD_LINES:,} more lines of `{name}` are not recorded.]")
        if result.passed:
            return None
        failed = _why(name, hooks, result, job.services.redactor.redact(result.output))
    await tell(f"[{failed if lines > _TOLD_LINES else without_output(failed)}]")
    return failed


def _why(name: Name, hooks: Hooks, result: CheckResult, output: str) -> str:
    if result.exit_code is None:
        output, _, limit = output.rpartition(STOPPED)
        if result.seconds < hooks.timeout_seconds:
            return f"The hook `{name}` was stopped. {limit}"
    return failure(name, hooks, result.exit_code, output)
