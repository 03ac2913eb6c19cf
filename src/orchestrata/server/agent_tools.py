"""The tools that agents get. A handler's docstring is what the model is told of it."""

from typing import Annotated

from msgspec import Meta

from orchestrata.domain.requests import Params
from orchestrata.kernel.asking import MAX_QUESTION_CHARS
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.live import LiveRun


class AskHuman(Params, frozen=True):
    question: Annotated[str, Meta(pattern=r"\S", max_length=MAX_QUESTION_CHARS)]


def register(kernel: Kernel) -> None:
    tools = kernel.services.tools

    @tools.add("ask_human")
    async def ask_human(run: LiveRun, params: AskHuman) -> str:
        """Ask the user, and wait for the answer. Use it only if you cannot go on without one."""
        return await run.questions.ask(params.question)
