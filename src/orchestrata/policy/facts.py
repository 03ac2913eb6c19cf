"""What the gates are told, and what they answer."""

from msgspec import Struct

from orchestrata.domain.records import CheckResult, Criterion


class TaskFacts(Struct, frozen=True, kw_only=True):
    """`exhausted` holds a sentence for each limit that is used up.

    `missing_commands` pairs a check with a program of its that the sandbox lacks.
    """

    id: str
    text: str
    project: str
    agent: str
    harness: str
    model: str | None
    labels: tuple[str, ...]
    allow: tuple[str, ...]
    checks: tuple[str, ...]
    read_only: bool
    attempt: int
    exhausted: tuple[str, ...] = ()
    missing_commands: tuple[tuple[str, str], ...] = ()


class ChangeFacts(Struct, frozen=True, kw_only=True):
    """One added, modified or deleted path.

    `allowed`: it is inside the allowlist, or there is none.
    `configuration`: it is one of our own files, and the allowlist does not name it literally.
    `host_runs`: what it is, such as "a git hook", if the host or CI will execute it.
    `escapes`: it is a symlink that leads out of the project.
    `credential`: it holds a token of the agent's login.
    `secret_line`: where it adds what looks like a secret.
    `edits_tests`: it alters or deletes a file that may hold tests.
    """

    path: str
    action: str
    allowed: bool
    configuration: bool = False
    host_runs: str | None = None
    escapes: bool = False
    conflict_markers: bool = False
    credential: bool = False
    secret_line: int | None = None
    edits_tests: bool = False


class RunnerFacts(Struct, frozen=True):
    """A test runner that a check starts: `surely`, or only perhaps, as when a script names it."""

    check: str
    runner: str
    surely: bool


class ResultFacts(Struct, frozen=True, kw_only=True):
    """`children` pairs a task's id with its status. The work of `held_children` needs a person.

    `objections` are sentences from a team: a step that failed, or an answer that cannot be read.
    `props` are the agent's own edits to tests or runner files, without which the checks fail.
    """

    task: TaskFacts
    answer: str
    changes: tuple[ChangeFacts, ...]
    checks: tuple[CheckResult, ...]
    criteria: tuple[Criterion, ...]
    questions: tuple[str, ...]
    children: tuple[tuple[str, str], ...] = ()
    objections: tuple[str, ...] = ()
    held_children: tuple[str, ...] = ()
    props: tuple[str, ...] = ()
    ignored_response: bool = False
    submodule_edits: tuple[str, ...] = ()
    runners: tuple[RunnerFacts, ...] = ()


class Ruling(Struct, frozen=True):
    """`holds` say why work that was not refused must wait for a person.

    `broken` means that the refusal is a rule's own fault, so another attempt is pointless.
    """

    refusals: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    verified: bool = False
    broken: bool = False
