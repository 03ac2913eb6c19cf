"""Ask the gates. They decide in prolog/gates.pl; whatever goes wrong on the way is a refusal."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError
from orchestrata.policy.facts import ResultFacts, Ruling, TaskFacts
from orchestrata.policy.process import Prolog
from orchestrata.policy.rows import Row, result_rows, sample_result, task_rows
from orchestrata.policy.sources import BrokenRule, files_in, read_rules

# Prolog keeps the memory that a large query took, and starts again in a few milliseconds.
_ROWS_BEFORE_RESTART = 5000


class Gates:
    def __init__(self, swipl: str, *, deadline_seconds: float = 10) -> None:
        self._prolog = Prolog(swipl)
        self._deadline_seconds = deadline_seconds
        self._turn = asyncio.Lock()

    async def start(self) -> None:
        """Warm up. Raises UsageError if Prolog cannot start."""
        async with self._turn:
            await self._prolog.start()

    async def may_execute(self, facts: TaskFacts, rule_files: Sequence[Path]) -> Ruling:
        """Also tries the completion rules on a sample, so that a broken one costs nothing."""
        sample = result_rows(sample_result(facts)) if rule_files else ()
        return await self._judge("execute", facts, sample, rule_files)

    async def may_complete(self, facts: ResultFacts, rule_files: Sequence[Path]) -> Ruling:
        return await self._judge("complete", facts.task, result_rows(facts), rule_files)

    async def check(self, rule_files: Sequence[Path]) -> tuple[str, ...]:
        """What is wrong with the rules. They are compiled, and not run."""
        return (await self._judge("check", None, (), rule_files)).refusals

    async def close(self) -> None:
        async with self._turn:
            await self._prolog.close()

    async def _judge(
        self, gate: str, task: TaskFacts | None, result: Iterable[Row], files: Sequence[Path]
    ) -> Ruling:
        async with self._turn:
            try:
                rows = list(result)
                name, facts = (task.id, list(task_rows(task))) if task else ("", [])
                request = (gate, name, facts, rows, read_rules(files))
                ruling = await self._ask(request) or await self._ask(request)
            except OrchestrataError as error:
                return Ruling(refusals=(str(error),), broken=True)
            if len(rows) > _ROWS_BEFORE_RESTART:
                self._prolog.kill()
        return ruling or Ruling(
            refusals=("SWI-Prolog stopped without a ruling. Run `orchestrata doctor`.",),
            broken=True,
        )

    async def _ask(self, request: object) -> Ruling | None:
        """None if Prolog was lost through no rule's fault, which is worth a second try.

        Only a process that gave its ruling is kept. So a cancelled call leaves no late reply
        behind, and a broken rule no damage.
        """
        await self._prolog.start()
        ruling = None
        try:
            self._prolog.send(request)
            ruling = await self._await_ruling()
        finally:
            if ruling is None:
                self._prolog.kill()
        return ruling

    async def _await_ruling(self) -> Ruling | None:
        running: tuple[str, int] | None = None
        try:
            async with asyncio.timeout(self._deadline_seconds):
                while True:
                    match await self._prolog.receive():
                        case ["running", file, line]:
                            running = file, line
                        case ["broken", file, line, problem, cure]:
                            raise BrokenRule(file, line, problem, cure)
                        case ["ruling", refusals, holds, verified]:
                            return Ruling(tuple(refusals), tuple(holds), verified == "verified")
        except TimeoutError:
            problem = f"did not finish within {self._deadline_seconds:g} seconds"
        except EOFError:
            problem = "was running when Prolog died, perhaps for lack of memory"
        if running is None:
            return None
        raise BrokenRule(*running, problem, "Look for endless recursion or a huge value.")


def rule_files(*folders: Path) -> list[Path]:
    return files_in(".pl", *folders)
