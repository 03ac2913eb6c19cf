"""The seam between the kernel and a harness: how to launch it, and how to talk to it."""

from typing import Protocol

from msgspec import Struct

from orchestrata.config.launch import Launch, Turn
from orchestrata.domain.events import AgentActivity
from orchestrata.models.rates import Tokens
from orchestrata.models.trouble import UsedUp


class Pipe(Protocol):
    """The harness's standard input and output."""

    async def read_line(self) -> bytes | None:
        """The next line without its line feed, cut short if it is huge. None at the end."""

    def write(self, data: bytes) -> None:
        """Queue data for the harness. A harness that has gone away raises nothing."""

    def close_input(self) -> None:
        """End the input, once what is queued has been sent."""

    async def wait(self) -> int:
        """The exit status."""


class Listener(Protocol):
    """Where a driver reports as the run goes."""

    async def emit(self, activity: AgentActivity) -> None:
        """Record something that the agent did. The kernel redacts and shortens it."""

    async def remember(self, conversation: str) -> None:
        """Keep the conversation's id, as soon as it is known."""

    async def spent(self, model: str, tokens: Tokens) -> None:
        """What the harness says it has used since it last said. It counts only with a login."""

    async def ask(self, question: str) -> str:
        """Wait for a person. The answer, or else `ANSWER_LATER`, is the result of the tool call."""

    async def permit(self, command: str) -> str | None:
        """Why the command may not run, or None if it may. This can wait for a person."""


class Breach(Struct, frozen=True):
    """A harness did not keep to its protocol. `version` is empty if it never gave one."""

    harness: str
    version: str
    what_it_did: str
    cure: str

    def reply(self) -> "Reply":
        name = f"{self.harness} {self.version or '(version unknown)'}"
        return Reply(failure=f"{name} {self.what_it_did.rstrip('.')}. {self.cure}", breach=self)


class Reply(Struct, frozen=True):
    """How a turn ended. `failure` is None if the agent claims to be done."""

    summary: str = ""
    failure: str | None = None
    breach: Breach | None = None
    used_up: UsedUp | None = None


class ConversationLost(Exception):
    """The harness cannot resume `Turn.conversation`. It has called no model."""


class Driver(Protocol):
    name: str

    def launch(self, turn: Turn) -> Launch: ...

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        """Run the turn to its end. The kernel then ends whatever is left in the sandbox."""
