"""Dialogs that each end in one call. A refusal leaves it open, with all that was typed."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, OptionList, Static, TextArea

from orchestrata.cli.tui import looks
from orchestrata.cli.tui.lines import Line, Lines
from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded
from orchestrata.domain.views import Offer

# It takes a method, its parameters and a code from the second factor.
Call = Callable[[str, Mapping[str, Any], str | None], Awaitable[None]]


class Words(TextArea):
    """Enter sends, and Ctrl+J starts a new line. A paste keeps its lines."""

    class Submitted(Message):
        pass

    def __init__(self, placeholder: str, *, compact: bool = False) -> None:
        super().__init__(placeholder=placeholder, highlight_cursor_line=False, compact=compact)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.prevent_default()
            event.stop()
            if event.key == "enter":
                self.post_message(self.Submitted())
            else:
                self.insert("\n")


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "dismiss"),
        # Otherwise what is typed ahead would reach the old field before the focus has moved.
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
    ]

    def __init__(self, call: Call, heading: str, verb: str) -> None:
        super().__init__()
        self._call, self._heading = call, heading
        self._send = Button(looks.title(verb), "primary", id="send", compact=True)
        self._code = Input(placeholder="The code from your authenticator app", max_length=12)
        self._code.display = False
        self.problem = Static(id="problem")

    def fields(self) -> Iterable[Widget]:
        raise NotImplementedError

    def request(self) -> tuple[str, Mapping[str, Any]]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = looks.title(self._heading)
            yield from (*self.fields(), self.problem, self._code)
            with Horizontal(id="buttons"):
                more = " · ctrl+j new line" * hasattr(self, "words")
                yield Static(looks.plain(f"enter confirms · esc goes back{more}", looks.MUTED))
                yield self._send

    def on_mount(self) -> None:
        self.set_focus(self.query("Words, Select, #send").first())

    def on_button_pressed(self) -> None:
        self.submit()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.submit()

    def on_words_submitted(self) -> None:
        self.submit()

    def submit(self) -> None:
        """The call is the app's, so closing this does not cut a long landing short."""
        if not self._send.disabled:
            self._send.disabled = True
            self._say("Working…", looks.MUTED)
            self.app.run_worker(self._submit())

    async def _submit(self) -> None:
        try:
            await self._call(*self.request(), self._code.value.strip() or None)
        except OrchestrataError as error:
            if not self.is_current:
                self.app.notify(looks.plain(str(error)).plain, severity="error", markup=False)
                return
            wants_code = isinstance(error, SecondFactorNeeded)
            self._say(str(error), looks.WAITING if wants_code else looks.BAD)
            self._send.disabled, self._code.value = False, ""
            self._code.display |= wants_code
            (self._code if self._code.display else self.focused or self._send).focus()
        else:
            if self.is_current:
                self.dismiss()

    def _say(self, text: str, style: str) -> None:
        self.problem.update(looks.plain(text, style))
        self.problem.display = True


class OfferDialog(Dialog):
    """The offer is the one that was on the screen, whatever has happened to the task since."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pagedown", "scroll(1)", priority=True),
        Binding("pageup", "scroll(-1)", priority=True),
    ]

    def __init__(self, call: Call, offer: Offer, title: str, about: Sequence[Line]) -> None:
        super().__init__(call, title, offer.label)
        self._offer, self._about, self._page = offer, about, Lines("about")
        if offer.text:
            self.words = Words("Your words" if offer.needs_text else "A note, if you like")

    def fields(self) -> Iterable[Widget]:
        if self._about:
            self._page.show(self._about)
            yield self._page
        if self._offer.confirm or not self._about:
            yield Static(looks.plain(self._offer.confirm or self._offer.label, "bold"), id="sure")
        if self._offer.text:
            yield self.words

    def request(self) -> tuple[str, Mapping[str, Any]]:
        offer = self._offer
        return offer.method, offer.params | ({offer.text: self.words.text} if offer.text else {})

    def on_mount(self) -> None:
        self.watch(self._page, "virtual_size", self._fit)
        if not (self._about or self._offer.confirm or self._offer.text):
            self.submit()

    def action_scroll(self, pages: int) -> None:
        self._page.scroll_relative(y=pages * (self._page.size.height - 1), animate=False)

    def _fit(self) -> None:
        rows, room = self._page.virtual_size.height, max(self.app.size.height - 16, 4)
        self._page.styles.height = max(min(rows, room), 1) + (rows > room)
        self._page.set_class(rows > room, "-long")
        self._page.border_subtitle = f"{rows:,} lines: PgDn shows the rest"


class Menu(ModalScreen[int]):
    """Gives the place of what was picked."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape,question_mark", "dismiss")]

    def __init__(self, heading: str, choices: Iterable[Content]) -> None:
        super().__init__()
        self._list = OptionList(*choices, classes="dialog")
        self._list.border_title = heading

    def compose(self) -> ComposeResult:
        yield self._list

    def on_mount(self) -> None:
        self.set_focus(self._list)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(event.option_index)
