"""CPU time at one size and at ten times that, from the real CLI: `scaling.py [WORD...]`.

It adds up the CLI, the daemon and all that they start. With words, only the rows whose titles hold
one are run. Growth leaves out the cost of the work at the least size, which would hide a curve.
It is 10 for linear work.
"""

import contextlib
import json
import os
import sqlite3
import sys
import tempfile
from pathlib import Path

from support.user import User

CASES = []
WORDS = "The parser reads a date, token = 12 of user@example.com in /srv/app. "


def case(title: str, size: int):
    """A case sets a user up, and gives the work to be measured."""
    return lambda prepare: CASES.append((title, size, prepare))


def prose(size: int) -> str:
    return (WORDS * (size // len(WORDS) + 1))[:size]


def task(user: User, script: str = "echo x > new", *flags: str, **options):
    user.agent(script)

    def work():
        done = user.intent(*flags, **options)
        user.run("watch", done["id"], "--no-follow")
        user.run("review", done["id"])
        user.run("approve", done["id"])

    return work


@case("Files changed", 1_000)
def _(user, size):
    return task(user, f"mkdir new; for n in $(seq {size}); do echo $n > new/$n.py; done")


@case("Lines of diff", 100_000)
def _(user, size):
    return task(user, f"seq -f 'value = %.0f' {size} > new.py")


@case("Lines that an agent prints", 2_000)
def _(user, size):
    return task(user, f"yes '{WORDS}' | head -{size}; echo x > new")


@case("Bytes of one line, printed and written", 800_000)
def _(user, size):
    return task(user, f"yes '{WORDS}' | tr -d '\\n' | head -c {size} | tee new")


@case("Characters of intent", 100_000)
def _(user, size):
    return task(user, text="-", stdin=prose(size))


@case("Lines that a check prints", 50_000)
def _(user, size):
    return task(user, check=f"seq -f 'test_%.0f.py: {WORDS}' {size}")


@case("Checks", 10)
def _(user, size):
    return task(user, "echo x > new", *(f"--check=test {n}" for n in range(size - 1)))


@case("Allowed patterns, with ten files for each", 100)
def _(user, size):
    user.write({f"part{n // 10}/file{n}.txt": "" for n in range(size * 10)})
    user.git("add", "--all")
    user.git("commit", "--quiet", "--message=All")
    return task(user, "echo x > part0/a.txt", *(f"--allow=part{n}/*.txt" for n in range(size)))


@case("Agents in the configuration", 500)
def _(user, size):
    user.configure(agents={f"a{n}": {"kind": "claude"} for n in range(size)})
    return task(user)


@case("Cedar policies", 100)
def _(user, size):
    rule = 'when {{ principal == User::"nobody{}" }};\n'
    layer = '@layer("user") forbid (principal, action, resource) '
    user.commit(
        {".orchestrata/policy/a.cedar": "".join(layer + rule.format(n) for n in range(size))}
    )
    return task(user)


@case("Prolog rules", 1_000)
def _(user, size):
    rule = "deny_execute(Agent, _, no) :- Agent == nobody{}.\n"
    user.commit({".orchestrata/policy/a.pl": "".join(map(rule.format, range(size)))})
    return task(user)


@case("Bytes of instructions", 100_000)
def _(user, size):
    user.commit({"AGENTS.md": (f"{WORDS} See @docs/a.md and `this`.\n" * size)[:size]})
    return task(user)


@case("Memory entries that an agent writes and finds", 100)
def _(user, size):
    def call(number, tool, **arguments):
        params = {"name": f"memory_{tool}", "arguments": arguments}
        return json.dumps({"id": number, "method": "tools/call", "params": params})

    calls = [call(n, "upsert", key=f"k{n}", value=prose(500)) for n in range(size)]
    calls += [call(n, "search", query="parser date") for n in range(size)]
    user.commit({"calls": "\n".join(calls) + "\n"})
    talk = 'echo "$line" >&${COPROC[1]}; read -r reply <&${COPROC[0]}; [[ $reply = *:false* ]]'
    loop = f"while read -r line; do {talk} || exit 1; done < calls"
    return task(user, f"coproc $ORCHESTRATA_MCP; {loop}; echo x > new")


@case("Roadmap steps", 4)
def _(user, size):
    user.agent("echo x > new$RANDOM$RANDOM")
    steps = [{"id": f"s{n}", "task": "Do it"} for n in range(size)]
    (file := user.folder / "steps.json").write_text(json.dumps({"steps": steps}))

    def work():
        planned = user.json("plan", "All", "--steps", str(file), "--check", "true", code=5)
        user.run("approve", planned["id"])
        user.settle(planned)

    return work


@case("Children of one task", 3)
def _(user, size):
    user.agent("echo x > new$RANDOM$RANDOM", "child")
    user.configure(limits={"children": size})
    user.agent_with_tools(
        f"for n in $(seq {size}); do tool delegate agent=child task=$n || exit; done"
    )
    return user.intent


def in_a_full_ledger(user: User, copies: str, size: int):
    """Copies of one real task's rows, and then everyday commands."""
    work = task(user, "echo x > new$RANDOM")
    work()
    user.run("stop")
    numbers = f"numbers(n) AS (VALUES (1) UNION SELECT n + 1 FROM numbers WHERE n < {size})"
    with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(f"WITH RECURSIVE {numbers} {copies}")
    return lambda: (work(), user.run("task", "list"), user.run("run", "list"), user.run("usage"))


@case("Tasks in the ledger", 5_000)
def _(user, size):
    copies = """INSERT INTO tasks SELECT printf('tsk_%07x', n), session_id, project_root, NULL,
        status, NULL, json_set(record, '$.id', printf('tsk_%07x', n)) FROM numbers, tasks"""
    return in_a_full_ledger(user, copies, size)


@case("Events in the ledger", 50_000)
def _(user, size):
    copies = """INSERT INTO events SELECT seq + n, session_id, task_id, kind, record FROM numbers,
        (SELECT * FROM events ORDER BY seq DESC LIMIT 1)"""
    return in_a_full_ledger(user, copies, size)


def cpu_seconds(user: User) -> float:
    """Of the daemon, its children living and dead, and the commands that have been run."""
    pid = user.daemon_pid()
    children = " ".join(f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children"))
    stats = (Path(f"/proc/{each}/stat").read_text() for each in [pid, *children.split()])
    ticks = sum(int(n) for stat in stats for n in stat.rpartition(") ")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK") + sum(os.times()[2:4])


def cost(prepare, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        user.commit({"a.txt": "one\n"})
        try:
            work = prepare(user, size)
            user.run("task", "list")
            before = cpu_seconds(user)
            work()
            return cpu_seconds(user) - before
        finally:
            user.leave()


def main() -> None:
    print("| What grows | Size | CPU | At ten times | Ratio | Growth |\n" + "| --- " * 6 + "|")
    words = [word.lower() for word in sys.argv[1:] if not word.isdigit()]
    for title, size, prepare in CASES:
        if not words or any(word in title.lower() for word in words):
            least, one, ten = (cost(prepare, each) for each in (1, size, size * 10))
            each, later = (one - least) / (size - 1), (ten - least) / (size * 10 - 1)
            # A smaller difference than this is noise.
            growth = f"{10 * later / each:.1f}" if one - least > 0.15 else ""
            cells = (title, f"{size:,}", f"{one:.2f} s", f"{ten:.2f} s", f"{ten / one:.1f}", growth)
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
