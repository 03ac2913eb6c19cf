"""Running one shell command in a sandbox, to its end."""

import re
import time
from collections.abc import Awaitable, Callable

from orchestrata.domain.records import CheckResult
from orchestrata.domain.text import tail
from orchestrata.egress.policy import Policy
from orchestrata.kernel.environment.access import Access
from orchestrata.sandbox.pipes import Pipes
from orchestrata.sandbox.process import Stopped
from orchestrata.sandbox.profile import Profile

OnLine = Callable[[bytes], Awaitable[None]]

STOPPED = "The command was stopped. "
_OUTPUT_CHARS = 12_000


async def run_shell(
    access: Access,
    profile: Profile,
    command: str,
    *,
    policy: Policy | None = None,
    on_line: OnLine | None = None,
    unkept: re.Pattern[bytes] | None = None,
    shell: tuple[str, ...] = ("bash", "-e", "-o", "pipefail"),
) -> CheckResult:
    """The result keeps the end of the output, less `unkept` lines. `on_line` sees all of it."""
    started, output, note = time.monotonic(), bytearray(), ""
    exit_code: int | None = None
    argv = [*shell, "-c", command]
    async with access.enter(profile, argv, policy=policy, merge_stderr=True) as sandbox:
        sandbox.pipe.close_input()
        try:
            exit_code = await sandbox.bounded(
                _read_to_the_end(sandbox.pipe, output, on_line, unkept)
            )
        except Stopped as stopped:
            note = f"{STOPPED}{stopped}"
    if len(text := output.decode(errors="replace")) > _OUTPUT_CHARS:
        access.redactor.note(text)
    text = tail(text, _OUTPUT_CHARS) + note
    return CheckResult(command, exit_code, text.rstrip(), round(time.monotonic() - started, 3))


async def _read_to_the_end(
    pipe: Pipes, output: bytearray, on_line: OnLine | None, unkept: re.Pattern[bytes] | None
) -> int:
    while (line := await pipe.read_line()) is not None:
        if not (unkept and unkept.match(line)):
            output += line + b"\n"
            del output[: -8 * _OUTPUT_CHARS]
        if on_line:
            await on_line(line)
    return await pipe.wait()
