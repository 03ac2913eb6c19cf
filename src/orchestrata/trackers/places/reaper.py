"""A program that runs a command on the host, and ends every process that the command started.

It does so when the command exits, and when its own input closes, as it does if the daemon dies.
Its arguments are the mode to give its folder in the end, and the command.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(mode: int, argv: list[str]) -> int:
    if sys.platform == "linux":
        # A process that leaves the command's group still becomes our child when its parent ends.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)

    def end_group() -> None:
        with contextlib.suppress(OSError):
            os.killpg(command.pid, signal.SIGKILL)

    def await_the_word() -> None:
        os.read(0, 1)
        end_group()

    threading.Thread(target=await_the_word, daemon=True).start()
    status = command.wait()
    end_group()
    while ended := [pid for pid in _children() if _killed(pid)]:
        for pid in ended:
            os.waitpid(pid, 0)
    with contextlib.suppress(OSError):
        os.chmod(".", mode)
    return status if status >= 0 else 128 - status


def _children() -> list[int]:
    found = []
    # A pattern that went on into these folders would raise if a process ended as it looked.
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(folder.name))
    return found


def _killed(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
