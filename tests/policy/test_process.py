import asyncio
import os
import select
import shutil
import signal
import sys
from pathlib import Path

import pytest
from policy.samples import task

from orchestrata.domain.errors import UsageError
from orchestrata.policy.facts import Ruling
from orchestrata.policy.gates import Gates

SLOW_RULE = "deny_execute(_, _, no) :- between(1, inf, N), 7 ** (10 ** 7 + N) < 0."


class Launcher:
    """The real swipl, behind a script that notes each process id."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "swipl"
        self._log = folder / "pids"
        self._log.touch()
        self.path.write_text(f'#!/bin/sh\necho $$ >>{self._log}\nexec {shutil.which("swipl")} "$@"')
        self.path.chmod(0o755)

    def pids(self) -> list[int]:
        return [int(line) for line in self._log.read_text().split()]

    async def until_busy(self) -> int:
        async with asyncio.timeout(30):
            while not self.pids() or _cpu_ticks(self.pids()[-1]) < 15:
                await asyncio.sleep(0.01)
        return self.pids()[-1]


def _cpu_ticks(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


@pytest.fixture
def launcher(tmp_path):
    return Launcher(tmp_path)


@pytest.fixture
async def gates(launcher):
    gates = Gates(str(launcher.path))
    yield gates
    await gates.close()


async def test_one_process_serves_concurrent_calls_until_it_is_closed(gates, launcher):
    assert launcher.pids() == []
    await asyncio.gather(gates.start(), gates.start())
    calls = [gates.may_execute(task(exhausted=(str(n),)), []) for n in range(50)]
    assert await asyncio.gather(*calls) == [Ruling(refusals=(str(n),)) for n in range(50)]
    (pid,) = launcher.pids()
    await gates.close()
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize("warm", [True, False])
async def test_a_cancelled_call_never_answers_the_next(gates, warm):
    for steps in range(12):
        await (gates.start() if warm else gates.close())
        call = asyncio.create_task(gates.may_execute(task(exhausted=("cancelled",)), []))
        for _ in range(steps):
            await asyncio.sleep(0)
        call.cancel()
        await asyncio.wait([call])
        assert await gates.may_execute(task(), []) == Ruling()


async def test_a_process_lost_while_idle_is_replaced(gates, launcher):
    await gates.start()
    os.kill(launcher.pids()[0], signal.SIGKILL)
    assert await gates.may_execute(task(), []) == Ruling()
    assert len(launcher.pids()) == 2


async def test_a_process_lost_in_a_rule_is_a_refusal(gates, launcher, rules):
    call = asyncio.create_task(gates.may_execute(task(), rules(SLOW_RULE)))
    os.kill(await launcher.until_busy(), signal.SIGKILL)
    ruling = await call
    assert ruling.broken
    assert "mine.pl, line 1, was running when Prolog died" in ruling.refusals[0]


async def test_prolog_dies_with_its_parent_even_in_a_loop(launcher, rules):
    script = (
        "import asyncio, pathlib, sys\n"
        "from policy.samples import task\n"
        "from orchestrata.policy.gates import Gates\n"
        "asyncio.run(Gates(sys.argv[1]).may_execute(task(), [pathlib.Path(sys.argv[2])]))"
    )
    parent = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        script,
        launcher.path,
        *rules(SLOW_RULE),
        cwd=Path(__file__).parents[1],
    )
    prolog = os.pidfd_open(await launcher.until_busy())
    parent.kill()
    await parent.wait()
    ended, _, _ = select.select([prolog], [], [], 10)
    if not ended:
        signal.pidfd_send_signal(prolog, signal.SIGKILL)
    os.close(prolog)
    assert ended


async def test_prolog_gets_none_of_our_environment(gates, launcher, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    await gates.start()
    assert b"secret" not in Path(f"/proc/{launcher.pids()[0]}/environ").read_bytes()


@pytest.mark.parametrize(
    ("script", "cause"),
    [(None, "No such file"), ("echo no home >&2", "no home"), ("echo hello", "no answer")],
)
async def test_a_prolog_that_cannot_start_is_a_refusal_with_the_cure(
    gates, launcher, script, cause
):
    if script:
        launcher.path.write_text(f"#!/bin/sh\n{script}")
    else:
        launcher.path.unlink()
    with pytest.raises(UsageError, match=f"{cause}.*doctor --fix") as raised:
        await gates.start()
    assert await gates.may_execute(task(), []) == Ruling((str(raised.value),), broken=True)
