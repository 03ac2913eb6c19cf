"""A question that a run waits on."""

from typing import Annotated

from msgspec import Meta

from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Params
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.asking import MAX_QUESTION_CHARS
from orchestrata.kernel.running.live import LiveRun


class AskHuman(Params, frozen=True):
    question: Annotated[str, Meta(max_length=MAX_QUESTION_CHARS)]


async def ask_human(kernel: Kernel, run: LiveRun, params: AskHuman) -> str:
    """Ask the user, and wait for the answer. Use it only if you cannot go on without one."""
    if not params.question.strip():
        raise UsageError("The question is empty.")
    return await run.questions.ask(params.question)
