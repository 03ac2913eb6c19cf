"""What an agent is told."""

from collections.abc import Collection, Iterable

from orchestrata.domain.records import CheckResult
from orchestrata.domain.text import encodable, some
from orchestrata.kernel.job import Job

_UNATTENDED = (
    "You are working unattended, in a private copy of the repository. "
    "The network is closed, but for any hosts that the user has allowed. "
)
_SETTING = (
    f"{_UNATTENDED}Leave your work in the working tree: it is committed for you. "
    "Ignored files are not kept."
)
_READ_ONLY = f"{_UNATTENDED}Change nothing: your last message is the result."
_SUBMODULES = (
    "These are submodules. An edit inside one is left out of your change, and no check sees it:"
)
_AS_A_CHILD = (
    "Another agent gave you this task, and sees only your change and your last message. End that "
    'with one line of JSON: {"confidence": 0 to 1, "needs_review": whether a person should look, '
    '"obstacles": [what was in your way], "evidence": [references]}. A reference is '
    '"command:TEXT" for one that you ran, "file:PATH" for one that you changed, "memory:KEY" or '
    '"task:ID".'
)
_FOR_AN_ISSUE = (
    "Whatever is said above, you cannot push, merge or use `gh` here. To have your work pushed and "
    "a pull request opened, call `open_pull_request`. That, and a move of the issue to review, "
    "takes effect after your turn, once the checks have passed. So do not wait for them: finish "
    "the work, ask for both, and end your turn. Feedback will be brought to you. A person merges."
)
_INTERRUPTED = "An earlier run of this task was cut short. Its work is in place: go on from it."


def whole_prompt(job: Job, tools: Collection[str], *, interrupted: bool, context: str = "") -> str:
    """For an agent that may remember nothing."""
    intent = job.brief.intent
    own_checks = [check for check in job.checks if check not in job.inherited]
    allowlists = [] if intent.read_only else job.allowlists()
    return _paragraphs(
        *_request(job),
        *(
            _listed("Change only paths that match, from the repository's root:", a)
            for a in allowlists
        ),
        context,
        _listed("These checks will be run on a clean checkout of your work:", own_checks),
        _listed("These will be run too. Break none of them that passes now:", job.inherited),
        _listed(_SUBMODULES, () if intent.read_only else job.submodules),
        _memory(job, [name for name in tools if name.startswith("memory_")]),
        _colleagues(job) if job.colleagues and "delegate" in tools else "",
        _FOR_AN_ISSUE if job.brief.issue else "",
        _AS_A_CHILD if job.duty == "work" else "",
        _READ_ONLY if intent.read_only else _SETTING,
        _INTERRUPTED if interrupted else "",
        job.brief.handover,
        job.brief.feedback,
    )


def question(job: Job, instructions: str, context: str) -> str:
    """For a model that has no tools, and so sees nothing else."""
    return _paragraphs(
        *_request(job),
        instructions and f"The project's instructions:\n{instructions}",
        context,
    )


def for_outside_agent(job: Job) -> str:
    """For an agent that works on a copy of its own, with none of our tools."""
    allowlists = [] if job.brief.intent.read_only else job.allowlists()
    return _paragraphs(
        *_request(job), *(_listed("Change only paths that match:", each) for each in allowlists)
    )


def _memory(job: Job, tools: list[str]) -> str:
    """It says how to reach the memory, and quotes none of it."""
    if not tools:
        return ""
    tags = job.brief.intent.labels or (job.policies.project,)
    return (
        f"Earlier runs may have left notes in a shared memory. Reach it with {', '.join(tools)}, "
        f"of the MCP server `orchestrata`. Your scope is {job.brief.scope}; "
        f"your tags are {', '.join(tags)}."
    )


def _colleagues(job: Job) -> str:
    return f"With the tool `delegate`, you may hand work to: {some(job.colleagues, 20)}."


def _request(job: Job) -> tuple[str, ...]:
    context = job.brief.descent and job.brief.descent.context
    later = [text for text in job.brief.responses if text not in job.brief.feedback]
    return (
        job.brief.intent.text,
        _listed("The user has added:", later),
        _listed("The result must meet these criteria:", job.brief.intent.accept),
        f"What came before this task was handed to you:\n{context}" if context else "",
    )


def refusal(
    reasons: Iterable[str], checks: Iterable[CheckResult], left_out: tuple[str, ...]
) -> str:
    failed = [check for check in checks if not check.passed]
    return _paragraphs(
        _listed("Your work was not accepted. Put this right:", reasons),
        *(f"Output of `{check.command}`:\n{check.output}" for check in failed if check.output),
        f"These are not part of your change, so no check saw them: {some(left_out, 20)}."
        if left_out
        else "",
    )


def moved_target(problem: str) -> str:
    return _paragraphs(
        "The target branch has moved, and your workspace now holds your change on top of it.",
        problem,
    )


def conflict(paths: Iterable[str]) -> str:
    return _listed(
        "Resolve the merge conflicts in these files, keeping what both sides meant:", paths
    )


def _listed(heading: str, items: Iterable[str]) -> str:
    lines = "".join(f"\n- {item}" for item in items)
    return heading + lines if lines else ""


def _paragraphs(*paragraphs: str) -> str:
    return encodable("\n\n".join(filter(None, paragraphs)))
