"""A harness's `launch` function takes a `Turn`, and returns a `Launch`."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from orchestrata.config.settings import Agent
from orchestrata.config.system import which
from orchestrata.domain.usage import Api

# How often a harness may repeat a model call that met a rate limit or a server's error.
MODEL_RETRIES = 4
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
        """Without ripgrep, some harnesses' search tools try to download it, and fail."""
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
