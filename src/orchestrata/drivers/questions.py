"""Questions from a harness's own question tool."""

import msgspec
from msgspec import Struct

ANSWER_LATER = "A person will answer your question in the next message. End your turn now."


class Option(Struct):
    label: str
    description: str = ""

    def __str__(self) -> str:
        return f"{self.label}: {self.description}" if self.description else self.label


class Question(Struct):
    question: str
    options: list[Option] | None = None
    id: str = ""

    def __str__(self) -> str:
        return "\n".join([self.question, *(f"- {option}" for option in self.options or ())])


class _Arguments(Struct):
    questions: list[Question]


def questions_in(arguments: object) -> list[Question]:
    """The questions in a call of a harness's question tool. Empty for any other arguments."""
    try:
        return msgspec.convert(arguments, _Arguments).questions
    except msgspec.ValidationError:
        return []
