"""A task, in words."""

import re
import shlex
import textwrap
from collections.abc import Iterator

from orchestrata.cli.output import say, say_json
from orchestrata.domain.records import ACTIVE, WANTED, CheckResult, Criterion, Status, Task
from orchestrata.domain.text import allow_command, counted, some, tail
from orchestrata.domain.usage import Usage

_COLOURS: dict[Status, str] = {
    "resolved": "green",
    "landed": "green",
    "waiting": "yellow",
    "needs_work": "red",
    "blocked": "red",
}
_SUMMARY_CHARS = 1_500
_OUTPUT_LINES = 15


def show_task(task: Task, as_json: bool = False) -> None:
    if as_json:
        say_json(task)
        return
    show_facts(task)
    show_next(task)


def show_facts(task: Task, *, in_full: bool = False) -> None:
    say(f"{task.id}  {standing(task)}  {task.title}".rstrip(), _COLOURS.get(task.status))
    for label, value in facts(task, in_full=in_full):
        say(f"  {label:<10}{textwrap.indent(value, ' ' * 12).lstrip()}")
    if task.waiting_for == "plan" and task.roadmap:
        from orchestrata.cli.roadmaps import show_roadmap

        show_roadmap(task, [])
    elif (task.summary and task.status not in (*ACTIVE, "landed", "rejected")) or in_full:
        whole = in_full or task.read_only
        say(f"\n{task.summary if whole else tail(task.summary, _SUMMARY_CHARS)}".rstrip())


def facts(task: Task, *, in_full: bool = False) -> list[tuple[str, str]]:
    rows = [
        *(("reason", reason) for reason in task.reasons),
        *(("check", _check(check, in_full)) for check in task.checks),
        *(("criterion", _criterion(each)) for each in task.acceptance),
        ("changed", some(task.artifacts, len(task.artifacts) if in_full else 8)),
        ("left out", some(task.left_out, len(task.left_out) if in_full else 8)),
        ("saved too", task.left_out_commit[:12] if task.left_out_commit and task.left_out else ""),
        ("parent", task.parent_id),
        ("column", task.column),
        ("assigned", ", ".join(f"{each.agent} ({each.role})" for each in task.assignments)),
        *(("obstacle", each) for each in (task.output.obstacles if task.output else ())),
        ("commit", _commit(task)),
        ("pull", _pull_request(task)),
        ("cost", _cost(task) if task.runs else ""),
        ("login", f"{task.login}; any cost is at the API's prices" if task.login else ""),
        ("pruned", task.pruned and f"`gc` removed its transcript on {task.pruned[:10]}"),
        *(("note", notice) for notice in task.notices if in_full),
        *(
            (
                "no access",
                f"{host}; `{allow_command(bool(task.login))} {shlex.quote(host)}` lifts that",
            )
            for host in task.refused_hosts
        ),
    ]
    return [(label, value) for label, value in rows if value]


def show_next(task: Task, *, reviewed: bool = False) -> None:
    if steps := next_steps(task, reviewed):
        say()
        for lead, step in zip(("Next:", "  or:", "  or:"), steps, strict=False):
            say(f"{lead} orchestrata {step}")


def standing(task: Task) -> str:
    status = task.status.replace("_", " ")
    if task.waiting_for:
        status += f" for {WANTED[task.waiting_for]}"
    if task.waiting_for in ("plan", "board"):
        return f"in {task.column}" if task.column else status
    if task.degraded:
        status += ", degraded"
    return status if task.status in ACTIVE else f"{status}, {'' if task.verified else 'un'}verified"


def spending(usage: Usage) -> str:
    return f"{usage.tokens:,} tokens, {money(usage)}"


def money(usage: Usage) -> str:
    if usage.usd is None:
        return "price unknown"
    return f"${usage.usd:.4f}" if 0 < usage.usd < 0.1 else f"${usage.usd:.2f}"


def outcome(check: CheckResult) -> str:
    if check.exit_code is None:
        return f"{check.command}: stopped"
    result = "passed" if check.passed else f"failed with exit status {check.exit_code}"
    return "; ".join([f"{check.command}: {result} ({check.seconds:.1f} s)", *_counts(check)])


def _counts(check: CheckResult) -> Iterator[str]:
    before = {each.runner: each.ran for each in check.base_tests}
    for each in check.tests:
        yield (
            f"{each.runner} ran {counted(each.ran, 'test')}"
            + (f" ({before[each.runner]:,} on the base)" if each.runner in before else "")
            + (f", skipped {each.skipped:,}" if each.skipped else "")
        )


def _check(check: CheckResult, in_full: bool) -> str:
    lines = check.output.splitlines()
    shown = lines if in_full else [] if check.passed else lines[-_OUTPUT_LINES:]
    return "\n".join([outcome(check), *(f"| {line}" for line in shown)])


def _cost(task: Task) -> str:
    """A team's own runs are no attempts: it also has one to plan, and one after each answer."""
    is_team = task.driver.startswith("flow:")
    return f"{counted(task.attempts, 'attempt')}, " * (not is_team) + spending(task.usage)


def _criterion(criterion: Criterion) -> str:
    if criterion.opinion is None:
        return f"{criterion.text} ({criterion.status})"
    return f"{criterion.text} ({criterion.status}, in a model's opinion. {criterion.opinion})"


def _commit(task: Task) -> str:
    if task.commit is None:
        return ""
    if not task.branch:
        where = "on the machine that ran it"
    elif task.off_branch:
        where = "on no branch, as it holds a token"
    elif task.status == "landed" and task.parent_id:
        where = "in its parent's work"
    elif task.status == "landed" and task.pull_request:
        where = f"merged into {task.target}" if task.commit == task.pull_request.commit else "kept"
    elif task.status == "landed":
        where = "applied to your files" if task.dirty else f"on {task.target or 'HEAD'}"
    else:
        where = (
            "kept"
            if task.status == "rejected" or (task.parent_id and not task.step)
            else f"on {task.branch}"
        )
    return f"{task.commit[:12]}, {where}"


def _pull_request(task: Task) -> str:
    if (pull := task.pull_request) is None:
        return ""
    behind = ", without this commit" if task.commit != pull.commit else ""
    return f"{pull.url}, {pull.state}{behind}\n{pull.problem or ''}".rstrip()


def _team_steps(task: Task, respond: str) -> list[str]:
    if task.waiting_for == "plan":
        return [f"approve {task.id}", f"roadmap edit {task.id}", respond]
    if not task.column:
        return []
    from orchestrata.domain.board import assignment_lacking, next_on_board

    step = next_on_board(task)
    if step and task.waiting_for == "board":
        kind = step.split()[0]
        lacking = assignment_lacking(task, kind) if kind in ("council", "build") else None
        skip = [f"board move {task.id} spec_review"] if kind == "council" else []
        return [lacking or step, *skip]
    if step and (task.status == "resolved" or task.waiting_for == "review"):
        return [f"review {task.id}", step, respond]
    return []


def next_steps(task: Task, reviewed: bool = False) -> list[str]:
    respond = f'respond --task {task.id} "..."'
    if task.status in ACTIVE:
        return [f"watch {task.id}"]
    if task.parent_id and task.status != "waiting":
        return [f"task show {task.parent_id}"]
    if steps := _team_steps(task, respond):
        return steps
    if task.status == "resolved" and task.pull_request and task.pull_request.commit == task.commit:
        return []
    if task.commit and (task.status == "resolved" or task.waiting_for == "review"):
        approve = f"approve {task.id}{' --pr' * task.needs_pr}"
        if reviewed:
            return [f"{approve} --commit {task.commit[:12]}", respond, f"reject {task.id}"]
        return [f"review {task.id}", approve]
    if task.waiting_for == "answer":
        return [respond]
    if task.waiting_for == "approval":
        # The reason names it before it quotes anything of the agent's.
        first = re.findall(r"apr_\w+", " ".join(task.reasons))[:1]
        return [f"approval {verb} {name}" for name in first for verb in ("approve", "deny")]
    if task.status == "needs_work":
        return [respond, f"resume {task.id}", f"reject {task.id}"]
    if task.status in ("blocked", "cancelled") or task.waiting_for == "key":
        return [f"resume {task.id}", f"reject {task.id}"]
    return []
