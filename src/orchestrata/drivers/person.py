"""What a harness must wait for: an answer to a question, or permission to run a command."""

from collections.abc import Sequence

from orchestrata.config.launch import Turn
from orchestrata.drivers.base import Listener
from orchestrata.drivers.questions import ANSWER_LATER, Option, Question

_TRIES = 3


async def refusal(turn: Turn, listener: Listener, command: str) -> str | None:
    """Why the command may not run, or None if it may."""
    if turn.shell == "each":
        return await listener.permit(command)
    return None if turn.shell == "free" else "This agent may run no command."


async def choice(listener: Listener, text: str, labels: Sequence[str]) -> int | None:
    """For a harness that takes nothing but one of its options. None if none is chosen."""
    question = Question(text, [Option(label) for label in labels])
    folded = [label.strip().casefold() for label in labels]
    for _ in range(_TRIES):
        answer = await listener.ask(f"{question}\nOnly one of these will do.")
        if answer == ANSWER_LATER:
            break
        if answer.strip().casefold() in folded:
            return folded.index(answer.strip().casefold())
    return None
