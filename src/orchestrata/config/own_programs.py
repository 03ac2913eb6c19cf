"""Our own modules as short-lived processes, for work that could stall or swell the daemon."""

import subprocess
import sys


def command_of(module: str) -> tuple[str, ...]:
    """With `-P`, no file in the current folder can stand in for a module."""
    return (sys.executable, "-P", "-m", module)


def answer_of(module: str, query: bytes, seconds: float) -> bytes:
    """Run the module with `query` on stdin, and return its stdout.

    It blocks, and raises `OSError` or `SubprocessError`.
    """
    return subprocess.check_output(command_of(module), input=query, timeout=seconds)
