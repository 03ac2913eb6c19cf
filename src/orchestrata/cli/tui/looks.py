"""Text for the screen. Widgets read a `str` as markup, so all outside text passes here."""

from collections.abc import Iterable
from datetime import datetime

from textual.content import Content
from textual.style import Style
from textual.theme import Theme

from orchestrata.cli.render import money
from orchestrata.domain.text import printable
from orchestrata.domain.views import Row, Tone

MUTED = "$foreground 62%"
GOOD, BAD, WAITING, ACCENT = "$text-success", "$text-error", "$text-warning", "$text-primary"
# Each has its own sign, for terminals and eyes that do not tell colours apart.
TONES: dict[Tone, tuple[str, str]] = {
    "idle": ("○", MUTED),
    "working": ("●", ACCENT),
    "waiting": ("◆", WAITING),
    "good": ("✓", GOOD),
    "bad": ("✗", BAD),
    "done": ("✓", "$text-secondary"),
}
DARK = Theme(
    "orchestrata-dark",
    primary="#5b93f5",
    secondary="#a078f0",
    accent="#5b93f5",
    success="#3fb950",
    warning="#dba02a",
    error="#f0554d",
    foreground="#dfe4ea",
    background="#101318",
    surface="#181c23",
    panel="#272d37",
)
LIGHT = Theme(
    "orchestrata-light",
    primary="#2468d8",
    secondary="#7c4fd6",
    accent="#2468d8",
    success="#23923f",
    warning="#c98500",
    error="#d1332e",
    foreground="#20242a",
    background="#ffffff",
    surface="#f4f6f8",
    panel="#d9dee4",
    dark=False,
)


def plain(text: str, style: str = "") -> Content:
    content = Content(printable(text).expandtabs(4))
    return content.stylize(style) if style else content


def title(text: str, style: str = "") -> Content:
    return plain(" ".join(text.split()), style)


def button(label: Content, action: str) -> Content:
    """A click runs the app's action. Textual's own links would repaint the label."""
    return label.stylize(Style.from_meta({"action": action}))


def dotted(parts: Iterable[Content | str | None]) -> Content:
    """What is given as a `str` is muted."""
    shown = (title(part, MUTED) if isinstance(part, str) else part for part in parts if part)
    return plain(" · ", MUTED).join(shown)


def sign(row: Row) -> Content:
    mark, style = TONES[row.tone]
    return plain(f"{mark} ", style)


def standing(row: Row) -> Content:
    unverified = ", unverified" if row.verified is False else ""
    return plain(row.standing + unverified, TONES[row.tone][1])


def agent(row: Row) -> str:
    return row.agent.removeprefix("@")


def cost(row: Row) -> str | None:
    return money(row.usage) if row.usage.tokens else None


def clock(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%H:%M:%S}"


def when(stamp: str) -> str:
    moment = datetime.fromisoformat(stamp).astimezone()
    return f"{moment:%H:%M}" if moment.date() == datetime.now().date() else f"{moment:%d %b}"
