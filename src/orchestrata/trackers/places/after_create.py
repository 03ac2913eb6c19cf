"""The one hook that runs on the host. No agent has written in its folder."""

import asyncio
import logging
import subprocess
from collections.abc import Mapping
from pathlib import Path

from orchestrata.config.system import which
from orchestrata.domain.errors import Blocked
from orchestrata.domain.issues import Hooks, Issue
from orchestrata.domain.text import printable, tail
from orchestrata.domain.threads import to_the_end
from orchestrata.kernel.running.hooks import SHELL, failure, variables
from orchestrata.redaction.names import looks_secret
from orchestrata.redaction.redactor import Redactor
from orchestrata.sandbox.profile import PYTHON
from orchestrata.trackers.places.folders import UNFINISHED

_REAPER = Path(__file__).with_name("reaper.py")
_KEPT_BYTES = 2**16
_LOGGED_CHARS = 2_000
# These would have bash read a profile, or git work on another repository.
_DROPPED = ("BASH_ENV", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# A script that goes on after its `git clone` has failed must not leave an agent an empty folder.
_PRELUDE = (
    "trap '__failed=$?' ERR; "
    """trap '[ -z "${__failed-}" ] || [ -n "$(ls -A "$ORCHESTRATA_WORKSPACE")" ]"""
    """ || exit $__failed' EXIT; """
)

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)


async def run_after_create(
    hooks: Hooks, folder: Path, issue: Issue, env: Mapping[str, str], redactor: Redactor
) -> None:
    """However it ends, so has every process that it started."""
    if not which(SHELL[0], env.get("PATH")):
        raise Blocked(
            "The hook `after_create` needs `bash`, which is not on PATH.",
            "Install it, or put its folder on the PATH of `serve`.",
        )
    own = {name: value for name, value in env.items() if name not in _DROPPED}
    own |= variables(folder, issue.identifier, issue.title)
    # Git must not find a repository that the root lies in, nor ask for a password.
    own |= {"GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_TERMINAL_PROMPT": "0"}
    log.info("hook=after_create outcome=started workspace=%s", folder)
    exit_code, said = await _run(
        f"{_PRELUDE}{hooks.after_create}", folder, own, hooks.timeout_seconds
    )
    # The hook has all of the user's variables, so here even one that is a plain word is removed.
    of_the_user = Redactor()
    for name in filter(looks_secret, env):
        of_the_user.add_secret(env[name])
    output = redactor.redact(of_the_user.without_held(said))
    if exit_code != 0:
        cause = failure("after_create", hooks, exit_code, output)
        log.warning("hook=after_create outcome=failed workspace=%s reason=%r", folder, cause)
        raise Blocked(cause)
    shown = printable(tail(output.strip(), _LOGGED_CHARS))
    log.info("hook=after_create outcome=completed workspace=%s output=%r", folder, shown)


async def _run(
    script: str, folder: Path, env: dict[str, str], seconds: float
) -> tuple[int | None, str]:
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(
            *(PYTHON, "-I", "-S", _REAPER, str(UNFINISHED), *SHELL, "-c", script),
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    )
    output = bytearray()

    async def read() -> int:
        process = await starting
        while process.stdout and (chunk := await process.stdout.read(_KEPT_BYTES)):
            output.extend(chunk)
            del output[:-_KEPT_BYTES]
        return await process.wait()

    async def end() -> None:
        if lifeline := (await starting).stdin:
            lifeline.close()
        await asyncio.wait([reading], timeout=10)
        reading.cancel()

    reading = asyncio.create_task(read())
    try:
        in_time, _ = await asyncio.wait([reading], timeout=seconds)
    finally:
        await to_the_end(end())
    return reading.result() if in_time else None, output.decode(errors="replace")
