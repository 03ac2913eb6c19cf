"""The seam between the kernel and a harness: how to launch it, and how to talk to it."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct, field

from orchestrata.config.settings import Agent
from orchestrata.config.system import which
from orchestrata.domain.events import AgentActivity
from orchestrata.domain.usage import Api
from orchestrata.models.rates import Tokens
from orchestrata.models.trouble import UsedUp

PLACEHOLDER_KEY = "orchestrata-placeholder"
MCP_NAME = "orchestrata"
# How long a harness waits for one of our tools: the most that a JavaScript timer takes, 24 days.
MCP_TIMEOUT_MS = 2**31 - 1
# Keeps a harness's own calls of git from running what an agent has put in git's settings.
NO_GIT = {"GIT_DIR": "/dev/null"}

# Whether commands run freely, only after `Listener.permit`, or not at all.
ShellGuard = Literal["free", "each", "none"]


class Turn(Struct, frozen=True, kw_only=True):
    """One run, as a driver sees it.

    `cwd`, `home` and `model_url` are as seen inside the sandbox. `api` is what that URL serves.
    A harness with no `model_url` has a login in its home, and goes to its vendor by itself.
    `login_entries` are the keys of that login's file, and `login_settings` its other files.
    `mcp` is a program that takes no arguments, and serves our tools over MCP on stdio.
    `prompt` stands by itself. `follow_up` is what to say instead if `conversation` can be resumed.

    `project_file` gives the text of a file of the workspace, or None; it follows no link that
    leads out. `user_home` and `user_env` locate the user's own instruction files on the host.
    """

    agent: Agent
    prompt: str
    follow_up: str = ""
    conversation: str | None = None
    cwd: Path
    home: Path
    model_url: str | None
    api: Api | None = None
    login_entries: tuple[str, ...] = ()
    login_settings: dict[str, str] = field(default_factory=dict)
    mcp: str | None = None
    shell: ShellGuard = "free"
    project_file: Callable[[str], str | None]
    user_home: Path
    user_env: dict[str, str] = field(default_factory=dict)

    @property
    def message(self) -> str:
        """What to say to a harness that keeps conversations."""
        return self.follow_up if self.conversation else self.prompt

    @property
    def has_ripgrep(self) -> bool:
        """Without it, some harnesses' search tools try to download it, and fail."""
        return which("rg", self.user_env.get("PATH", "")) is not None


class Launch(Struct, frozen=True):
    """`files` appear read-only in the sandbox, at the absolute paths that are their keys.

    The workspace's files that match a pattern in `hidden` appear read-only, with its content.
    If commands are guarded, the home folder is first cleared of all but the patterns in `kept`.
    """

    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[Path, bytes] = field(default_factory=dict)
    hidden: dict[str, bytes] = field(default_factory=dict)
    kept: tuple[str, ...] = ()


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
