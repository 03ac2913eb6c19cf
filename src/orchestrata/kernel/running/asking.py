"""A live run's questions. An answer is the result of the call that asked."""

import asyncio

from msgspec.structs import replace

from orchestrata.domain.events import Answer, Question
from orchestrata.domain.text import head
from orchestrata.drivers.questions import ANSWER_LATER
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal, Told
from orchestrata.kernel.running.waiting import Waits

MAX_QUESTION_CHARS = 8_000
MAX_OPEN = 20
_TOO_MANY = f"This was not asked, as {MAX_OPEN} questions wait for an answer. End your turn now."


class Questions:
    """A question that nobody answers in time stays `open`, and the task waits after the run."""

    def __init__(self, job: Job, journal: Journal, waits: Waits) -> None:
        self._job = job
        self._journal = journal
        self._waits = waits
        self._asked: dict[asyncio.Future[str], str] = {}

    @property
    def open(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._asked.values()))

    async def ask(self, text: str) -> str:
        text = head(text.strip(), MAX_QUESTION_CHARS)
        self._drop_given_up(text)
        if len(self._asked) >= MAX_OPEN:
            return _TOO_MANY
        outcome: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._asked[outcome] = text
        self._journal.amend_run(questions=self.open)
        self._waits.tell(Question(text))
        return await self._waits.for_person("answer", asks(text), outcome, lambda: ANSWER_LATER)

    async def answer(self, outcome: asyncio.Future[str], text: str, *told: Told) -> None:
        """The answer also goes in the brief, for later runs that lack this conversation."""
        question, brief = self._asked[outcome], self._job.brief
        responses = (*brief.responses, answer_to((question,), text))
        # Kept before the ledger says that it was answered, or a crash would lose it.
        self._job.services.briefs.save_now(replace(brief, responses=responses))
        brief.responses = responses
        del self._asked[outcome]
        self._drop_given_up(question)
        self._journal.amend_run(questions=self.open)
        self._waits.tell(Answer(text))
        self._waits.withdraw(outcome)
        outcome.set_result(text)
        await self._journal.record(*told)

    def _drop_given_up(self, question: str) -> None:
        """A harness may give up on a question, and ask it again."""
        waiting = [need.outcome for need in self._waits.needs]
        self._asked = {o: q for o, q in self._asked.items() if q != question or o in waiting}


def asks(question: str) -> str:
    return f"It asks: {question}"


def answer_to(questions: tuple[str, ...], text: str) -> str:
    return "".join(f"You asked: {question}\n" for question in questions) + f"The answer: {text}"
