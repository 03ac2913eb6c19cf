"""A program that forks real daemons, and makes one step of each crash or fail.

It reads an order a line, and answers with the daemon's process id once that has recovered. A step
is a ledger commit, a run of git, the start of a sandbox, or the writing of a private file. Each is
caught in the standard library, so the product has no hook for it. Whatever a dead daemon leaves
running becomes a child of this program, where a test can count it.
"""

import contextlib
import ctypes
import datetime
import errno
import gc
import importlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

from orchestrata.server import daemon, pulls
from orchestrata.server.workflows import ServedWorkflow

# Imported once here, and not by every daemon.
SLOW = ("flows.board.coding", "flows.reviews", "flows.executor", "kernel.delivery.following")
SET_CHILD_SUBREAPER = 36
FAILING = ["/bin/sh", "-c", "echo 'fatal: No space left on device' >&2; exit 128"]


class Steps:
    """Logs each step, and strikes at the `nth` whose name matches `at`, or at the one `after`."""

    def __init__(self, log, at="$^", nth=1, how=None, after=False):
        self._log = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._at, self._left, self._how = re.compile(at), nth, how
        self._after = after
        self._lock = threading.Lock()

    def fails(self, name):
        with self._lock:
            self._left -= (matches := bool(self._at.match(name)))
            strikes = matches and self._left == 0
            if strikes and self._after:
                self._at, self._left, self._after, strikes = re.compile(""), 1, False, False
            os.write(self._log, f"{'!' * strikes}{name}\n".encode())
            if strikes and self._how == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
        return strikes


def catch_commits(steps):
    class Connection(sqlite3.Connection):
        kinds = ()

        def execute(self, statement, values=()):
            if statement.startswith("INSERT INTO events"):
                self.kinds += (values[3],)
            return super().execute(statement, values)

        def __exit__(self, kind, *exception):
            kinds, self.kinds = self.kinds, ()
            if kind is None and steps.fails(" ".join(("commit", *kinds))):
                self.rollback()
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error
            return super().__exit__(kind, *exception)

    def connect(path, *arguments, real=sqlite3.connect, **options):
        ours = {"factory": Connection} if str(path).endswith("ledger.sqlite") else {}
        return real(path, *arguments, **options | ours)

    sqlite3.connect = connect


def catch_programs(steps):
    def start(self, command, *arguments, real=subprocess.Popen.__init__, **options):
        program, *words = map(str, command)
        while words[:1] in (["-C"], ["-c"]):
            del words[:2]
        name = {"git": " ".join(["git", *words[:1]]), "bwrap": "sandbox"}.get(Path(program).name)
        real(self, FAILING if name and steps.fails(name) else command, *arguments, **options)

    subprocess.Popen.__init__ = start


def catch_files(steps):
    def replace(source, target, real=os.replace):
        if steps.fails(f"file {Path(target).suffix}"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(target))
        real(source, target)

    os.replace = replace


def shift_clock(file):
    """The time of day is off by the seconds in the file, whenever it is read."""
    real = time.time
    time.time = lambda: real() + float(Path(file).read_text())

    class Shifted(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.datetime.fromtimestamp(time.time(), tz)

    for name, module in list(sys.modules.items()):
        if name.startswith("orchestrata") and vars(module).get("datetime") is datetime.datetime:
            module.datetime = Shifted


def run(order, ready):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.environ.clear()
    os.environ.update(order["env"])
    state = Path(os.environ["ORCHESTRATA_HOME"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    log = os.open(state / "daemon.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for output in (1, 2):
        os.dup2(log, output)
    steps = Steps(order["log"], **order["fault"])
    for catch in (catch_commits, catch_programs, catch_files):
        catch(steps)
    if order["clock"]:
        shift_clock(order["clock"])
    served = None
    if (workflow := Path(order["cwd"], "WORKFLOW.md")).exists():
        places = {"path": workflow, "cwd": workflow.parent}
        served = ServedWorkflow(**places, named=True, env=order["env"], port=None, issue=None)
    daemon.serve(state, None, lambda: os.close(ready), served)


def reap(*_):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main():
    for name in SLOW:
        importlib.import_module(f"orchestrata.{name}")
    # It spares GitHub, and would only make each trial wait.
    pulls._REST_SECONDS = 0.02
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGCHLD, reap)
    gc.freeze()
    for line in sys.stdin:
        waiting, ready = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                run(json.loads(line), ready)
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.close(ready)
        with open(waiting) as pipe:
            pipe.read()
        print(pid, flush=True)


if __name__ == "__main__":
    main()
