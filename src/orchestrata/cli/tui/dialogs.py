"""Dialogs and menus. A dialog shows a form and makes its call. If that fails, it stays open."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from orchestrata.cli.tui import looks
from orchestrata.cli.tui.forms import Form, OfferForm, Words
from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded

# It takes a method, its parameters and a code from the second factor.
Call = Callable[[str, Mapping[str, Any], str | None], Awaitable[None]]


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "dismiss"),
        # Otherwise what is typed ahead would reach the old field before the focus has moved.
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
    ]

    def __init__(self, call: Call, form: Form) -> None:
        super().__init__()
        self._call, self._form = call, form
        self._send = Button(looks.title(form.verb), "primary", id="send", compact=True)
        self._code = Input(placeholder="The code from your authenticator app", max_length=12)
        self._code.display = False
        self._problem = Static(id="problem")

    def compose(self) -> ComposeResult:
        fields = list(self._form.fields())
        with Vertical(classes="dialog") as box:
            box.border_title = looks.title(self._form.heading)
            yield from (*fields, self._problem, self._code)
            with Horizontal(id="buttons"):
                more = " · ctrl+j new line" * any(isinstance(each, Words) for each in fields)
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
        """The call runs in the app's worker, so closing the dialog does not cancel a landing."""
        if not self._send.disabled:
            self._send.disabled = True
            self._say("Working…", looks.MUTED)
            self.app.run_worker(self._submit())

    async def _submit(self) -> None:
        try:
            await self._call(*self._form.request(), self._code.value.strip() or None)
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
        self._problem.update(looks.plain(text, style))
        self._problem.display = True


class OfferDialog(Dialog):
    """Its text scrolls. With nothing to show or ask, it makes its call at once."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pagedown", "scroll(1)", priority=True),
        Binding("pageup", "scroll(-1)", priority=True),
    ]

    def __init__(self, call: Call, form: OfferForm) -> None:
        super().__init__(call, form)
        self._page, self._is_empty = form.page, form.is_empty

    def on_mount(self) -> None:
        self.watch(self._page, "virtual_size", self._fit)
        if self._is_empty:
            self.submit()

    def action_scroll(self, pages: int) -> None:
        self._page.scroll_relative(y=pages * (self._page.size.height - 1), animate=False)

    def _fit(self) -> None:
        rows, room = self._page.virtual_size.height, max(self.app.size.height - 16, 4)
        self._page.styles.height = max(min(rows, room), 1) + (rows > room)
        self._page.set_class(rows > room, "-long")
        self._page.border_subtitle = f"{rows:,} lines: PgDn shows the rest"


class Menu(ModalScreen[int]):
    """Its result is the index of the choice."""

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
