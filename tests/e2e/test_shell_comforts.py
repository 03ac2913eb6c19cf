"""Completion in the real shells, the help page, and signs of life on a terminal."""

import os
import shutil
import signal
import subprocess
import threading
from types import SimpleNamespace

from orchestrata.cli import progress
from orchestrata.cli.output import without_live_line
from support.terminal import Terminal

BASH = r"""
eval "$(orchestrata completion bash)"
for line; do
    read -ra COMP_WORDS <<<"$line"
    [[ $line != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
    _orchestrata_completion orchestrata
    echo "${COMPREPLY[*]}"
done
"""
FISH = "orchestrata completion fish | source; complete -C $argv[1]"
# Zsh completes only in its line editor, which needs a terminal.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell 'autoload compinit; compinit -uD; eval "$(orchestrata completion zsh)"'
zpty -w shell "echo got: \$((1+1)); orchestrata() { echo ran \$@ done }"
zpty -r shell seen '*got: 2*'
zpty -w shell "$1"$'\t'
zpty -r shell seen '*ran review*done*'
print -r -- $seen
"""


def in_shell(user, shell, script, *lines):
    program = shutil.which(shell)
    assert program, "run scripts/test, which installs the shells"
    name = [] if shell == "fish" else [shell]
    done = subprocess.run(
        [program, "-c", script, *name, *(f"orchestrata {line}" for line in lines)],
        cwd=user.repo,
        env=user.env | {"PATH": f"{user.env['PATH']}:/usr/bin:/bin", "TERM": "dumb"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_each_shell_completes_and_no_daemon_starts(user):
    assert in_shell(user, "bash", BASH, "review ") == [""]
    assert list(user.state.iterdir()) == []

    user.agent("echo x > a.txt")
    dropped = user.intent()["id"]
    user.run("reject")
    task = user.intent(text="Mend $(it)\x1b[2J")["id"]
    user.run("stop")
    user.write({"orchestrata.yaml": "agents: {shy: {kind: command, command: [sh]}}"})
    offers = {
        "appr": "approve approval",
        "intent --ch": "--check",
        "intent x --agent sh": "shell shy",
        "task show ": f"{task} {dropped}",
        "approve ": task,
        f"respond --task {task[4:9]}": task[4:],
    }
    assert in_shell(user, "bash", BASH, *offers) == list(offers.values())
    [offer] = in_shell(user, "fish", FISH, "approve ")
    assert offer.startswith(f"{task}\tresolved: Mend $(it)") and "\x1b" not in offer
    assert f"ran review {task} done" in in_shell(user, "zsh", ZSH, f"review {task[:9]}")[-1]
    assert not (user.state / "daemon.sock").exists()


def test_help_leads_with_the_everyday_commands_and_cuts_no_line_short(newcomer):
    _, _, _, everyday, *rest = newcomer.run("--help").stdout.split("\n\n")
    names = [line.split()[0] for line in everyday.splitlines()[1:]]
    assert names == ["intent", "review", "approve", "respond", "watch"]
    assert "..." not in "".join(rest)
    assert "mean `orchestrata approve`?" in newcomer.error("aprove")
    assert "mean `orchestrata task list`?" in newcomer.error("status")


def test_a_reader_that_leaves_is_no_failure_of_the_command(newcomer):
    reading, writing = os.pipe()
    os.close(reading)
    process = newcomer.start("completion", "fish", stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == ("", 141)


def test_long_work_shows_that_it_goes_on(user):
    assert user.run("gc").stderr == ""
    os.kill(daemon := user.daemon_pid(), signal.SIGSTOP)
    try:
        terminal = Terminal(user, "gc")
        terminal.expect("removing what is old · 0:00:0")
    finally:
        os.kill(daemon, signal.SIGCONT)
    terminal.expect("Nothing is old enough")
    assert terminal.process.wait() == 0


def test_no_spinner_can_appear_over_a_prompt(monkeypatch):
    def timers():
        return sum(isinstance(each, threading.Timer) for each in threading.enumerate())

    monkeypatch.setattr(progress, "_DELAY_SECONDS", 3600)
    monkeypatch.setattr(progress, "sys", SimpleNamespace(stderr=SimpleNamespace(isatty=lambda: 1)))
    others = timers()
    with progress.working("waiting"):
        with without_live_line():
            assert timers() == others
        assert timers() == others + 1
    assert timers() == others
