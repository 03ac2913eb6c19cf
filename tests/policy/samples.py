"""Facts that both gates accept, with whatever a test wants different."""

from orchestrata.domain.records import CheckResult
from orchestrata.policy.facts import ChangeFacts, ResultFacts, TaskFacts


def task(**different) -> TaskFacts:
    usual = {
        "id": "tsk_1",
        "text": "Fix the date parser",
        "project": "dates",
        "agent": "claude",
        "harness": "claude",
        "model": None,
        "labels": (),
        "allow": (),
        "checks": ("pytest -q",),
        "read_only": False,
        "attempt": 1,
    }
    return TaskFacts(**usual | different)


def change(path="a.txt", **different) -> ChangeFacts:
    return ChangeFacts(**{"path": path, "action": "modified", "allowed": True} | different)


def ran(command="pytest -q", exit_code=0) -> CheckResult:
    return CheckResult(command, exit_code, "the output", 0.1)


def result(**different) -> ResultFacts:
    usual = {
        "task": task(),
        "answer": "Done.",
        "changes": (change(),),
        "checks": (ran(),),
        "criteria": (),
        "questions": (),
    }
    return ResultFacts(**usual | different)
