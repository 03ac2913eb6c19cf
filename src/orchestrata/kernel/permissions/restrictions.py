"""An agent's restrictions: which of them its kind can honour, and what keeps them in force."""

import fnmatch
from pathlib import Path

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.launch import ShellGuard
from orchestrata.config.settings import AgentKind
from orchestrata.domain.errors import OrchestrataError
from orchestrata.kernel.job import Job
from orchestrata.workspace.checkout import remove_folder

_ALL: tuple[ShellGuard, ...] = ("free", "each", "none")
HONOURED: dict[AgentKind, tuple[ShellGuard, ...]] = {
    **dict.fromkeys(HARNESSES, _ALL),
    # It has no tools.
    "direct": _ALL,
    # Its worker knows the harness, and decides.
    "fleet": _ALL,
    # These need not tell us of a command before they run it.
    "acp": ("free",),
    "command": ("free",),
    "irc": ("free",),
}


def require_honoured(
    job: Job, shell: ShellGuard, may_edit: bool, error: type[OrchestrataError]
) -> None:
    """Refuse restrictions that cannot be enforced. Without `edit`, the task must be read-only."""
    agent, name = job.choice.agent, job.choice.name
    if not may_edit and not job.brief.intent.read_only:
        raise error(
            f"The agent `{name}` may not use the tool `edit`, so it cannot change anything.",
            "Add --read-only, use another agent, or allow it `edit` in its `tools` and policies.",
        )
    if shell in HONOURED[agent.kind]:
        return
    able = f"use one of these kinds: {', '.join(HARNESSES)}"
    if shell == "none":
        raise error(
            f"The agent `{name}` may not use the tool `shell`, but nothing can keep an agent "
            f"of kind `{agent.kind}` from running commands.",
            f"Allow it `shell` in its `tools` and policies, or {able}.",
        )
    raise error(
        f"A policy restricts the commands of the agent `{name}`, but an agent of kind "
        f"`{agent.kind}` does not show its commands before it runs them.",
        f"Leave this agent out of the policy, or {able}.",
    )


def clear_home(folder: Path, kept: tuple[str, ...]) -> None:
    """Leave only what matches `kept`. Anything else may be a setting that an agent wrote."""
    for entry in list(folder.iterdir()):
        parts = [pattern.partition("/") for pattern in kept]
        below = tuple(rest for first, _, rest in parts if fnmatch.fnmatchcase(entry.name, first))
        if entry.is_symlink() or not entry.is_dir():
            if entry.is_symlink() or "" not in below:
                entry.unlink()
        elif "" not in below:
            entry.chmod(0o700)
            clear_home(entry, below) if below else remove_folder(entry)
