"""Which key does what, and the bars that say so."""

from collections.abc import Iterable, Mapping

from textual.binding import Binding, BindingType
from textual.content import Content

from orchestrata.cli.tui import looks

_KEY = f"bold {looks.ACCENT}"
# By the name of the daemon's offer. Any other offer is in the command palette.
OFFER_KEYS = {
    **dict.fromkeys(("approve", "allow", "approve_spec", "approve_review"), "a"),
    **dict.fromkeys(("council", "build"), "b"),
    "deny": "d",
    "respond": "r",
    "resume": "u",
    "cancel": "s",
    "reject": "x",
}
PLACES = ("inbox", "tasks", "board", "activity")
ACTIONS = {
    **{str(number): f"go('{place}')" for number, place in enumerate(PLACES, 1)},
    **{key: f"offer('{key}')" for key in OFFER_KEYS.values()},
    "left,h": "sideways(-1)",
    "right,l": "sideways(1)",
    "escape": "back",
    "slash": "search",
    "less_than_sign": "shift(-1)",
    "greater_than_sign": "shift(1)",
    "m": "move",
    "g": "assign",
    "n": "new",
    "e": "expand",
    "p": "scope",
    "t": "light",
    "question_mark": "help",
    "q,ctrl+c": "leave",
}
HELP = (
    ("1 2 3 4", "Inbox, tasks, board, and every task's events"),
    ("↑ ↓ j k", "Choose a task, or scroll"),
    ("← → h l", "Overview, stream, review; the board's columns"),
    ("enter esc", "Open the task at full width; go back"),
    ("n", "A new task; on the board, a new card"),
    ("a d", "Approve or allow; deny"),
    ("r", "Answer, or send back with feedback"),
    ("s u x", "Stop; resume; reject"),
    ("e", "Show more of a long diff"),
    ("< > m", "Move the card left, right, or to a column"),
    ("g b", "Assign an agent to it; start its council or build"),
    ("/", "Search titles, ids, agents and labels"),
    ("p", "This project, or all"),
    ("t", "Light or dark"),
    ("q", "Quit. Tasks go on."),
)


def in_order(actions: Mapping[str, str]) -> list[BindingType]:
    """Each is done before the next key is read, so words typed ahead never become commands."""
    return [Binding(key, action, show=False, priority=True) for key, action in actions.items()]


def bar(entries: Iterable[tuple[str, str, str]], style: str) -> Content:
    """Each entry is a key, its label, and the action that a click runs."""
    return Content("   ").join(
        looks.button(looks.plain(key, _KEY) + looks.plain(f" {label}", style), action)
        for key, label, action in entries
    )


def help_lines() -> list[Content]:
    return [Content.assemble((f"{keys:<11}", _KEY), what) for keys, what in HELP]
