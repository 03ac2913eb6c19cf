"""What an open task must keep verbatim, in a private file beside the redacted ledger."""

from pathlib import Path

import msgspec
from msgspec import Struct, field

from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Hooks, IssueRef
from orchestrata.domain.requests import Intent
from orchestrata.domain.subagents import Duty
from orchestrata.domain.teams import FlowKind, Roadmap
from orchestrata.domain.threads import off_loop


class Descent(Struct, frozen=True):
    """What a child has from its parent. An agent chose `checks` and wrote `context`."""

    parent_id: str
    scope: str | None
    checks: tuple[str, ...]
    context: str
    duty: Duty


class FlowNotes(Struct):
    """What a team must remember that its children do not.

    `sitting` counts a card's councils and builds. Once it is `complete`, only `mends` are left.
    `review` names the reading of the work since the last mend, and `unread` says that a reader
    failed. `asked` is the key of the question that the user has been asked. `planned_for` counts
    the user's responses that the roadmap takes in.
    """

    kind: FlowKind
    sitting: int = 0
    complete: bool = False
    mends: tuple[str, ...] = ()
    review: str | None = None
    unread: bool = False
    asked: str | None = None
    answered: tuple[str, ...] = ()
    roadmap: Roadmap | None = None
    planned_for: int = 0
    spec: str = ""
    approved: bool = False

    @property
    def checks(self) -> tuple[str, ...]:
        """Those that an approved roadmap adds."""
        steps = self.roadmap.steps if self.roadmap and self.approved else ()
        return tuple(check for step in steps for check in step.checks)


class Brief(Struct, kw_only=True):
    """It holds no key.

    `env` is what a run needs of the user's environment, and `secret_names` the variables whose
    values it needs but may not store. `spare_keys` names, by provider, the key variables that it
    was started with, which a fallback or a child may come to need.
    `responses` is all that the user has said since the intent,
    and `responded_to` the commit that they last sent back.
    `feedback` is what the agent has yet to be told. `attempts_before` is the number of runs that
    do not count against the limit on attempts. `token` is what its parent delegated to it.
    `handover` sums up the work of the agent before this one. `withheld` names the variables with
    its tracker's token, which it never gets, whoever starts it. `crashes` counts the daemons that
    have died under it since its last verdict, and `excused` names the last run that one cut short.
    """

    task_id: str
    intent: Intent
    env: dict[str, str] = field(default_factory=dict)
    secret_names: tuple[str, ...] = ()
    spare_keys: dict[str, str] = field(default_factory=dict)
    responses: tuple[str, ...] = ()
    responded_to: str | None = None
    feedback: str = ""
    conversation: str | None = None
    conflicts: tuple[str, ...] = ()
    attempts_before: int = 0
    crashes: int = 0
    excused: str | None = None
    handover: str = ""
    descent: Descent | None = None
    token: str | None = None
    flow: FlowNotes | None = None
    issue: IssueRef | None = None
    hooks: Hooks | None = None
    withheld: tuple[str, ...] = ()

    @property
    def scope(self) -> str:
        """Where it writes in memory."""
        return (self.descent and self.descent.scope) or self.task_id


class Briefs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, task_id: str) -> Brief:
        try:
            return msgspec.json.decode(self._path(task_id).read_bytes(), type=Brief)
        except (OSError, msgspec.DecodeError) as error:
            raise OrchestrataError(
                f"The text of {task_id} cannot be read: {error}.",
                "Its commit is safe; start a new task from it.",
            ) from error

    async def save(self, brief: Brief) -> None:
        await off_loop(write_private, self._path(brief.task_id), msgspec.json.encode(brief))

    def save_now(self, brief: Brief) -> None:
        """For a caller that may not let anything else happen meanwhile."""
        write_private(self._path(brief.task_id), msgspec.json.encode(brief))

    async def keep_old(self, task_id: str, mark: str) -> Path:
        """An empty file says that the task had no brief."""
        undo = self._folder / f"{task_id}.{mark}.undo"
        if self.has(task_id):
            await off_loop(write_private, undo, self._path(task_id).read_bytes())
        else:
            undo.touch(0o600)
        return undo

    def put_back(self, undo: Path) -> None:
        task_id = undo.name.partition(".")[0]
        if undo.stat().st_size:
            undo.replace(self._path(task_id))
        else:
            self.delete(task_id)
            undo.unlink()

    def old_ones(self) -> list[tuple[str, str, Path]]:
        """Each with its task and its mark. What a crash left half written is removed."""
        for draft in self._folder.glob("tsk_*.draft"):
            draft.unlink()
        found = ((undo.name.split("."), undo) for undo in self._folder.glob("tsk_*.*.undo"))
        return [(parts[0], parts[1], undo) for parts, undo in found]

    def ids(self) -> list[str]:
        return [file.stem for file in self._folder.glob("tsk_*.json")]

    def has(self, task_id: str) -> bool:
        return self._path(task_id).exists()

    def delete(self, task_id: str) -> None:
        self._path(task_id).unlink(missing_ok=True)

    def _path(self, task_id: str) -> Path:
        return self._folder / f"{task_id}.json"
