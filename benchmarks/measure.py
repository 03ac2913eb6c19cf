"""Orchestrata beside its peers. Each pair takes turns, so that both meet the same machine."""

import functools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.model import Say, ScriptedModel, Shell
from support.user import CLI, ROOT, User, eventually

PEERS = ROOT / ".tools/peers/node_modules/.bin"
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 30
TASK = (CLI, "intent", "Change a file", "--check", "test -s changed", "--no-dirty")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def seconds(user: User, command: tuple, at_once: int = 1) -> float:
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    started = time.perf_counter()
    for each in [
        subprocess.Popen(command, cwd=user.repo, env=user.env, **streams) for _ in range(at_once)
    ]:
        output, _ = each.communicate()
        assert each.returncode == 0, (command, output)
    elapsed = time.perf_counter() - started
    # What a command left to finish in the background is not charged to the next one.
    time.sleep(0.05 + elapsed / 4)
    return elapsed


def compare(title: str, ours, peer_name: str, peer, target: str, rounds: int = ROUNDS) -> None:
    pairs = [(ours(), peer()) for _ in range(rounds + 2)][2:]
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    cells = (title, f"{own * 1000:.0f} ms", f"`{peer_name}`: {other * 1000:.0f} ms")
    row(*cells, f"{own / other:.2f}", target)


def project(folder: Path, files: int) -> User:
    user = User(folder)
    user.env["PATH"] += f":{PEERS}:/usr/bin:/bin"
    user.write({f"part{n // 100}/file{n}.py": f"value = {n}\n" * 40 for n in range(files)})
    user.git("add", "--all")
    user.git("commit", "--quiet", "--message=All")
    user.agent("echo done > changed")
    return user


def small(user: User) -> None:
    def timed(*command, at_once=1):
        return lambda: seconds(user, command, at_once)

    def cold() -> float:
        user.run("stop")
        return seconds(user, TASK)

    srt, acpx = timed("srt", "true"), timed("acpx", "status")
    compare("A whole task, 50 files, daemon warm", timed(*TASK), "srt true", srt, "0.5")
    ten, ten_srt = timed(*TASK, at_once=10), timed("srt", "true", at_once=10)
    compare("Ten such tasks at once", ten, "srt true", ten_srt, "0.5", ROUNDS // 3)
    compare("`task list`", timed(CLI, "task", "list"), "acpx status", acpx, "0.25")
    compare("A whole task, 50 files, no daemon", cold, "srt true", srt, "2", ROUNDS // 3)


def large(user: User) -> None:
    def worktree() -> float:
        linked = str(user.folder / "linked")
        elapsed = seconds(user, ("git", "worktree", "add", "--detach", linked))
        user.git("worktree", "remove", linked)
        return elapsed

    def task(*, close: bool) -> float:
        elapsed = seconds(user, TASK)
        if close:
            user.run("reject")
        # Spare checkouts are made in the background, which the peer must not pay for.
        eventually(lambda: len(list(user.state.glob("pool/spares/*"))) >= 2)
        eventually(lambda: not list(user.state.glob("checkouts/*")))
        eventually(lambda: not (close and list(user.state.glob("workspaces/*"))))
        return elapsed

    for close, earlier in ((True, "closed"), (False, "still open")):
        title = f"A whole task, 20,000 files, earlier tasks {earlier}"
        compare(title, functools.partial(task, close=close), "git worktree add", worktree, "2", 5)


def idle_memory(user: User) -> None:
    for kind in ("claude", "codex"):
        with ScriptedModel([Shell("echo done > changed"), Say("Done.")]) as model:
            user.harness(kind, model)
            user.run(*TASK[1:], "--agent", kind)
    time.sleep(1)
    daemon = user.daemon_pid()
    children = " ".join(f.read_text() for f in Path(f"/proc/{daemon}/task").glob("*/children"))
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in [daemon, *children.split()])
    total = sum(int(re.search(r"^Pss:\s+(\d+)", text, re.MULTILINE)[1]) for text in rollups)
    title = "Idle daemon and Prolog (PSS), after Claude Code and Codex"
    row(title, f"{total * 1024 / 1e6:.1f} MB", "", "", "57 MB")


def main() -> None:
    print(f"{os.cpu_count()} cores, {os.uname().machine}, Python {sys.version.split()[0]}\n")
    row("Work", "Orchestrata", "Peer", "Ratio", "Target")
    row(*["---"] * 5)
    for measure, files in ((small, 50), (idle_memory, 50), (large, 20_000)):
        with tempfile.TemporaryDirectory() as folder:
            user = project(Path(folder), files)
            try:
                measure(user)
            finally:
                user.leave()


if __name__ == "__main__":
    main()
