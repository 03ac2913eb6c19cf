"""The board's rules: where a card may move, and its next step. Only a person approves one."""

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import ACTIVE, CLOSED, Task
from orchestrata.domain.teams import CardRole, Column

BEFORE_APPROVAL: tuple[Column, ...] = ("ideas", "brainstorming", "spec_review")
BUILDABLE: tuple[Column, ...] = ("ready_for_build", "in_dev", "in_review")


def require_card(card: Task) -> None:
    if card.column is None:
        raise UsageError(f"{card.id} is not a card.", "`orchestrata board list` shows them.")


def require_assignment(card: Task, kind: str) -> None:
    if step := assignment_lacking(card, kind):
        raise OrchestrataError(f"{card.id} has nobody for a {kind}.", f"Run `orchestrata {step}`.")


def require_idle(card: Task, verb: str, *, is_live: bool) -> None:
    require_card(card)
    if card.status in CLOSED:
        raise OrchestrataError(
            f"Cannot {verb} {card.id}: it is {card.status}.",
            "Add a new card with `orchestrata board create`.",
        )
    if card.status in ACTIVE or is_live:
        raise OrchestrataError(
            f"Cannot {verb} {card.id}: its agents are at work.",
            f"Wait with `orchestrata watch {card.id}`, or run `orchestrata cancel {card.id}`.",
        )


def require_column(card: Task, verb: str, columns: tuple[Column, ...]) -> None:
    if card.column not in columns:
        raise OrchestrataError(
            f"Cannot {verb} {card.id}: it is in {card.column}, and not in {' or '.join(columns)}.",
            f"Its next step is `orchestrata {next_on_board(card)}`.",
        )


def may_move(card: Task, to: Column) -> bool:
    """Any card may go to a column before approval, and an approved one to `ready_for_build`."""
    return to in BEFORE_APPROVAL or (to == "ready_for_build" and card.column not in BEFORE_APPROVAL)


def require_move(card: Task, to: Column) -> None:
    if may_move(card, to):
        return
    needed = []
    if card.column in BEFORE_APPROVAL:
        needed += [f"board move {card.id} spec_review"] * (card.column != "spec_review")
        needed.append(f"board approve-spec {card.id}")
    if to != "ready_for_build" and (card.column != "human_review" or to != "done"):
        needed.append(f"build start {card.id}")
    if to == "done":
        needed.append(f"board approve-review {card.id}")
    if card.column == "human_review" and to != "done":
        needed = [f'respond --task {card.id} "..."']
    raise OrchestrataError(
        f"A move cannot take {card.id} from {card.column} to {to}.",
        "Run " + ", then ".join(f"`orchestrata {command}`" for command in needed) + ".",
    )


def next_on_board(card: Task) -> str | None:
    """The command that takes a card further."""
    if card.status in CLOSED:
        return None
    if card.column in ("ideas", "brainstorming"):
        return f"council start {card.id}"
    if card.column in ("spec_review", "human_review"):
        return f"board approve-{'spec' if card.column == 'spec_review' else 'review'} {card.id}"
    return f"build start {card.id}"


def assigned(card: Task, role: CardRole) -> list[str]:
    return [each.agent for each in card.assignments if each.role == role]


def assignment_lacking(card: Task, kind: str) -> str | None:
    """The command that must come before a `council` or a `build`."""
    able = ("brainstormer", "coder", "reviewer") if kind == "council" else ("coder",)
    if any(each.role in able for each in card.assignments):
        return None
    return f"board assign {card.id} AGENT --role {able[0]}"
