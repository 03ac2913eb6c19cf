"""Facts as rows of data: the name of a predicate in vocabulary.pl, then its arguments."""

from collections.abc import Iterator

from orchestrata.domain.records import CheckResult
from orchestrata.policy.facts import ChangeFacts, ResultFacts, TaskFacts

Row = tuple[str | int, ...]


def task_rows(task: TaskFacts) -> Iterator[Row]:
    yield "task_text", task.text
    yield "project", task.project
    yield "agent", task.agent
    yield "harness", task.harness
    yield "attempt", task.attempt
    if task.model is not None:
        yield "model", task.model
    if task.read_only:
        yield ("read_only",)
    yield from (("label", label) for label in task.labels)
    yield from (("allowlist", glob) for glob in task.allow)
    yield from (("check", command) for command in task.checks)
    yield from (("exhausted", sentence) for sentence in task.exhausted)
    yield from (("missing_command", *missing) for missing in task.missing_commands)


def result_rows(result: ResultFacts) -> Iterator[Row]:
    yield "answer", result.answer
    yield "change_count", len(result.changes)
    for change in result.changes:
        yield from _change_rows(change)
    for check in result.checks:
        yield from _check_rows(check)
    for each in result.runners:
        yield "starts_runner", each.check, each.runner, "surely" if each.surely else "perhaps"
    yield from (("criterion", each.text, each.status) for each in result.criteria)
    yield from (("question", text) for text in result.questions)
    yield from (("submodule_edit", path) for path in result.submodule_edits)
    yield from (("child", *child) for child in result.children)
    yield from (("held_child", child) for child in result.held_children)
    yield from (("objection", sentence) for sentence in result.objections)
    if result.ignored_response:
        yield ("ignored_response",)
    yield from (("props_up_checks", path) for path in result.props)


def sample_result(task: TaskFacts) -> ResultFacts:
    """An ordinary result, on which completion rules are tried before anything is spent."""
    changes = {"src/new.py": "added", "README.md": "modified", "tests/test_old.py": "deleted"}
    return ResultFacts(
        task=task,
        answer="Done.",
        changes=tuple(
            ChangeFacts(path=path, action=action, allowed=True) for path, action in changes.items()
        ),
        checks=tuple(CheckResult(command, 0, "", 0) for command in task.checks),
        criteria=(),
        questions=(),
    )


def _check_rows(check: CheckResult) -> Iterator[Row]:
    command = check.command
    yield "check_exit", command, "stopped" if check.exit_code is None else check.exit_code
    for side, tallies in (("", check.tests), ("base_", check.base_tests)):
        for tally in tallies:
            yield f"{side}tests_ran", command, tally.runner, tally.ran, tally.skipped
            if tally.cut_short:
                yield f"{side}tests_cut_short", command, tally.runner
    if check.base_passed is not None:
        yield "base_check", command, "passed" if check.base_passed else "failed"


def _change_rows(change: ChangeFacts) -> Iterator[Row]:
    yield "changed", change.path, change.action
    if not change.allowed:
        yield "outside_allowlist", change.path
    if change.configuration:
        yield "changed_configuration", change.path
    if change.host_runs is not None:
        yield "host_runs", change.path, change.host_runs
    if change.escapes:
        yield "escaping_link", change.path
    if change.conflict_markers:
        yield "conflict_markers", change.path
    if change.credential:
        yield "holds_credential", change.path
    if change.secret_line is not None:
        yield "adds_secret", change.path, change.secret_line
    if change.edits_tests:
        yield "edits_tests", change.path
